package lint

import (
	"encoding/csv"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// oddities maps the words of the corpus's index to the code that each calls for.
var oddities = map[string]Code{
	"cluster-scoped-owned": ClusterScopedOwner,
	"empty-selector":       EmptySelector,
	"group-core":           GroupSpelling,
	"group-versioned":      GroupSpelling,
	"group-wrong":          GroupSpelling,
	"kustomize-var":        UnexpandedVariable,
	"no-selector":          EmptySelector,
	"null-value":           NullValue,
	"unknown-fields":       UnknownField,
	"var-in-name":          UnexpandedVariable,
}

func TestCorpusGetsExactlyItsOddities(t *testing.T) {
	if os.Getenv("TRIMTAB_CORPUS") == "" {
		t.Skip("set TRIMTAB_CORPUS to the folder that holds sig-apps/")
	}
	read := func(name string) string {
		data, err := os.ReadFile(filepath.Join(os.Getenv("TRIMTAB_CORPUS"), "sig-apps", name))
		if err != nil {
			t.Fatal(err)
		}
		return string(data)
	}
	index := csv.NewReader(strings.NewReader(read("index.tsv")))
	index.Comma = '\t'
	rows, err := index.ReadAll()
	if err != nil || len(rows) < 2 {
		t.Fatalf("index.tsv has %d rows: %v", len(rows), err)
	}
	file, odd := slices.Index(rows[0], "file"), slices.Index(rows[0], "oddities")
	// The index knows these to be cluster-scoped. Lint learns that from their CRDs.
	crds := "\n" + crd("kubeflow.org", "Profile", "Cluster") + crd("metacontroller.k8s.io", "CompositeController", "Cluster")
	for _, row := range rows[1:] {
		want, got := map[Code]bool{}, map[Code]bool{}
		for oddity := range strings.FieldsSeq(row[odd]) {
			if oddities[oddity] == "" {
				t.Errorf("%s: no code is known for the oddity %q", row[file], oddity)
			}
			want[oddities[oddity]] = true
		}
		findings := check(t, read(row[file])+crds)
		for _, f := range findings {
			got[f.Code] = true
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s: codes (-want +got):\n%s\n%v", row[file], diff, findings)
		}
	}
	t.Logf("checked %d files", len(rows)-1)
}
