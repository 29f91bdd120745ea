package revision

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/trimtab-dev/trimtab/internal/render"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
	rt "github.com/trimtab-dev/trimtab/pkg/reconcilertest"
)

// listOf has an entry for each word: an unnamed claim with that label, an unnamed ConfigMap for "map", or a named claim for "named".
func listOf(words string) Content {
	var entries []string
	for word := range strings.FieldsSeq(words) {
		kind, metadata := "PersistentVolumeClaim", fmt.Sprintf(`"labels": {"holds": %q}`, word)
		switch word {
		case "map":
			kind = "ConfigMap"
		case "bigger-b":
			metadata = `"labels": {"holds": "b", "size": "big"}`
		case "named":
			metadata = `"name": "named"`
		}
		entries = append(entries, fmt.Sprintf(`{"apiVersion": "v1", "kind": %q, "metadata": {%s}}`, kind, metadata))
	}
	properties := &runtime.RawExtension{Raw: []byte(`{"objects": [` + strings.Join(entries, ",") + `]}`)}
	return Content{
		Spec:        v1alpha1.ApplicationSpec{Components: []v1alpha1.Component{{Name: "all", Type: "k8s-objects", Properties: properties}}},
		Definitions: map[render.Kind]map[string]render.Definition{render.ComponentKind: {"k8s-objects": {Name: "k8s-objects"}}},
	}
}

func TestKeepNames(t *testing.T) {
	const refused = "refused"
	// Each history ends in these positions, by index.
	for history, want := range map[string]string{
		"a b > a b":                 "map[]",
		"a b > a b c":               "map[]",
		"a b > a":                   "map[]",
		"a b > c d":                 "map[]",
		"a a > b a":                 "map[]",
		"map a b > map b":           "map[1:2]",
		"map a b > map b > map b":   "map[1:2]",
		"map a b > map b > map c":   "map[1:2]",
		"map a b > map b > map b c": "map[1:2 2:3]",
		"map a b > map b > map a b": "map[]",
		"map a > b":                 "map[0:1]",
		"named a > a":               "map[0:1]",
		"a b > b a":                 "map[0:1 1:0]",
		"a > b a":                   "map[0:1 1:0]",
		"a b > named b":             "map[]",
		// An entry that returns is the object that it was.
		"a b c > b c > c > b c": "map[0:1 1:2]",
		"a b > b > > b":         "map[0:1]",
		"a b > b > a":           "map[]",
		"a b > c b > a b":       "map[]",
		"a b > a > a c > a c b": "map[1:2 2:1]",
		"a b > c":               refused,
		"a > b c":               refused,
		"a b > b c":             refused,
		"a b > bigger-b c":      refused,
		"a b > c bigger-b":      "map[]",
		"a a > a":               refused,
	} {
		var last Content
		var all []Content
		var err error
		for words := range strings.SplitSeq(history, ">") {
			next := listOf(words)
			err = next.keepNames([]Content{{}, last}, all, nil)
			last, all = next, append([]Content{next}, all...)
		}
		got := fmt.Sprint(last.Positions["all"])
		if err != nil && strings.Contains(err.Error(), "unnamed PersistentVolumeClaim entries") {
			got = refused
		}
		if got != want {
			t.Errorf("%s: got %s, want %s; error: %v", history, got, want, err)
		}
	}
}

func TestABindingFollowsEveryEdit(t *testing.T) {
	// The binding goes from the revision that is marked to the last.
	for history, want := range map[string]string{
		"*a b > b > c > c d":         "map[0:1 1:2]",
		"*a b > b > c":               "map[0:1]",
		"*a b > b a > c a > c d":     "map[0:1 1:0]",
		"x a b > *a b > b > c > c d": "map[0:1 1:2]",
		"*a > a b > b > c":           "map[0:1]",
	} {
		var revisions []Content
		var deployed Content
		for words := range strings.SplitSeq(history, ">") {
			next := listOf(strings.ReplaceAll(words, "*", ""))
			next.Revision = fmt.Sprint(len(revisions))
			if err := next.keepNames(revisions, revisions, nil); err != nil {
				t.Fatal(err)
			}
			if revisions = append([]Content{next}, revisions...); strings.Contains(words, "*") {
				deployed = next
				deployed.Positions = nil
			}
		}
		promoted := revisions[0]
		err := promoted.keepNames([]Content{deployed}, nil, revisions)
		if got := fmt.Sprint(promoted.Positions["all"]); got != want || err != nil {
			t.Errorf("%s: got %s, want %s; error: %v", history, got, want, err)
		}
	}
}

func TestARollbackFindsItsObjects(t *testing.T) {
	t.Parallel()
	with := func(words string) *v1alpha1.Application {
		return &v1alpha1.Application{ObjectMeta: metav1.ObjectMeta{Name: "shop"}, Spec: listOf(words).Spec}
	}
	annotated := func(positions string) rt.Expectation {
		return rt.Has(&v1alpha1.Application{ObjectMeta: metav1.ObjectMeta{Name: "shop", Annotations: map[string]string{annotationPositions: positions}}})
	}
	rt.Table{{
		Name:   "an entry that returns gets the name that it had",
		Given:  rt.Objects{template("k8s-objects", "one"), with("a b c")},
		Steps:  rt.Steps{rt.Apply(with("b c")), rt.Apply(with("c")), annotated(`{"all":{"0":2}}`), rt.Apply(with("b c"))},
		Expect: rt.Expectations{latest("shop-v4"), annotated(`{"all":{"0":1,"1":2}}`)},
	}}.With(options).Run(t, recorder)
}
