//go:build unix

package scaffold

import (
	"context"
	"flag"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/trimtab-dev/trimtab/internal/scaffold"
)

var long = flag.Bool("scaffold.long", false, "also generate, vet and test a repository for each of many awkward names")

const stale = "the generators disagree with the templates; if a pin was raised, run go generate ./internal/scaffold"

type names struct {
	module string
	scaffold.API
}

func write(t *testing.T, n names) *terminal {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "my repository")
	must(t, scaffold.New(t.Context(), dir, scaffold.Repository{
		Module: n.module, API: n.API,
		Framework: func(context.Context) (scaffold.Framework, error) { return scaffold.Checkout(checkout(t)) },
	}))
	return newTerminal(t, dir)
}

func TestGenerateChangesNothing(t *testing.T) {
	slow(t)
	// The templates were made with another sort of version, module, group and plural than this.
	cases := []names{{"shop", scaffold.API{Group: "run-time.example.com", Version: "v1", Kind: "DNSRecordOfAVeryLongNameThatFoldsTheLinesOfItsDescriptions"}}}
	if *long {
		cases = append(cases, []names{
			{"example.com/website", scaffold.API{Group: "web.example.com", Version: "v1alpha1", Kind: "Website"}},
			{"zz.example/Net_Work/v2", scaffold.API{Group: "meta.example.com", Version: "v1", Kind: "Endpoints"}},
			{"k8s.io/sample-operator", scaffold.API{Group: "core.example.com", Version: "v2beta3", Kind: "Deployment"}},
			{"example.com/internal/x", scaffold.API{Group: "internal.example.com", Version: "v2", Kind: "Person"}},
			{"example.com/123", scaffold.API{Group: "3scale.net", Version: "v1", Kind: "Vendor"}},
			{"example.com/go", scaffold.API{Group: "go.example.com", Version: "v1", Kind: "Controller", Plural: "the-controllers"}},
			{"example.com/apps", scaffold.API{Group: "apps.example.com", Version: "v1", Kind: "Sheep"}},
			{"example.com/api", scaffold.API{Group: "api.example.com", Version: "v1beta1", Kind: "Factory"}},
		}...)
	}
	for _, n := range cases {
		t.Run(n.Kind, func(t *testing.T) {
			t.Parallel()
			term := write(t, n)
			before := snapshot(t, term.dir)
			term.run("make generate")
			wantSameFiles(t, stale, before, snapshot(t, term.dir))
			if *long {
				checkSources(term)
				term.run("go test ./...")
			}
		})
	}
}

// One run of the generators serves many kinds, since each has files of its own.
func TestAwkwardKinds(t *testing.T) {
	slow(t)
	first := names{"example.com/shop", scaffold.API{Group: "func.example.com", Version: "v1beta1", Kind: "Policy"}}
	kinds := []string{"Ingress", "DNSRecord", "Endpoints", "Gateway", "Shelf", "Safe", "Mesh", "Path", "Client", "S3"}
	term := write(t, first)
	for _, kind := range kinds {
		_, _, err := scaffold.Add(t.Context(), term.dir, scaffold.Addition{API: scaffold.API{Kind: kind}, NoGenerate: true})
		must(t, err)
	}
	const expansion = "pkg/client/listers/funcapi/v1beta1/policy_expansion.go"
	const own = "package v1beta1\n\n// PolicyListerExpansion is mine.\ntype PolicyListerExpansion interface{}\n\n" +
		"// PolicyNamespaceListerExpansion is mine.\ntype PolicyNamespaceListerExpansion interface{}\n"
	must(t, os.WriteFile(filepath.Join(term.dir, expansion), []byte(own), 0o600))
	_, _, err := scaffold.Add(t.Context(), term.dir, scaffold.Addition{
		API: scaffold.API{Group: "func.example.org", Version: "v1", Kind: "Backup"}, Log: t.Output(),
	})
	must(t, err)
	term.run("go list -export ./...") // Compiles, and links nothing.

	generated := snapshot(t, term.dir)
	if generated[expansion] != own {
		t.Errorf("the user's %s has become:\n%s", expansion, generated[expansion])
	}
	for _, kind := range append(kinds, first.Kind) {
		alone := first
		alone.Kind = kind
		want, got := snapshot(t, write(t, alone).dir), map[string]string{}
		maps.DeleteFunc(want, func(name, _ string) bool {
			return path.Base(name) != alone.Singular()+".go" && !strings.HasPrefix(name, "config/300-crd-")
		})
		for name := range want {
			got[name] = generated[name]
		}
		if len(want) < 5 {
			t.Errorf("%s has only the files %v", kind, slices.Collect(maps.Keys(want)))
		}
		wantSameFiles(t, stale, want, got)
	}

	// A mistake in a type stops the generators, and the kind that was being added is taken back.
	types := filepath.Join(term.dir, "pkg/apis/funcapi/v1beta1/policy_types.go")
	must(t, os.WriteFile(types, []byte(strings.Replace(generated["pkg/apis/funcapi/v1beta1/policy_types.go"], "Image string", "Image text", 1)), 0o600))
	before := snapshot(t, term.dir)
	_, _, err = scaffold.Add(t.Context(), term.dir, scaffold.Addition{API: scaffold.API{Group: first.Group, Kind: "Late"}, Log: io.Discard})
	if err == nil || !strings.Contains(err.Error(), "was not added") {
		t.Errorf("adding a kind beside a broken one: %v, want a failure of the generators", err)
	}
	wantSameFiles(t, "a failed add changed the repository", before, snapshot(t, term.dir))
}
