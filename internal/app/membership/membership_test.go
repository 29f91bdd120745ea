package membership

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/trimtab-dev/trimtab/pkg/health"
)

func parse(t *testing.T, manifest string) *unstructured.Unstructured {
	t.Helper()
	obj := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(manifest), obj); err != nil {
		t.Fatal(err)
	}
	return obj
}

func TestTheCacheHoldsAVerdictAndNoContent(t *testing.T) {
	slim := slimWhole(parse(t, `{apiVersion: example.com/v1, kind: Widget, verdict: Ready, spec: {key: private},
  metadata: {name: w, creationTimestamp: "2026-01-01T00:00:00Z", labels: {in: shop}, annotations: {note: private}},
  status: {token: private, conditions: [{type: Ready, status: "False", reason: Broken}]}}`))
	if diff := cmp.Diff(health.Result{Status: health.InProgress, Message: "Ready is False: Broken"}, verdictOf(slim)); diff != "" {
		t.Errorf("verdict (-want +got):\n%s", diff)
	}
	if cached := fmt.Sprint(slim.Object); strings.Contains(cached, "private") || slim.GetLabels()["in"] != "shop" {
		t.Errorf("the cache holds %s", cached)
	}
	if diff := cmp.Diff(slim, slimWhole(slim.DeepCopy())); diff != "" {
		t.Errorf("a second pass changed it (-want +got):\n%s", diff)
	}
}

func TestAnObjectCannotChooseItsPlaceInTheOwnerIndex(t *testing.T) {
	obj := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Labels: map[string]string{ownerLabel: "chosen"}}}
	if got := slimMetadata(obj).Labels[ownerLabel]; got != "" {
		t.Errorf("an object with no owner is filed under %q", got)
	}
}

func TestReadCRD(t *testing.T) {
	for _, tc := range []struct{ name, versions, established, want string }{
		{"the stored version", `{name: v2, served: true}, {name: v1, served: true, storage: true}`, "True", "v1"},
		{"else the latest served", `{name: v1beta1, served: true}, {name: v1, served: true}, {name: v2, storage: true}`, "True", "v1"},
		{"none served", `{name: v1, storage: true}`, "True", ""},
		{"not established", `{name: v1, served: true, storage: true}`, "False", ""},
	} {
		crd := parse(t, fmt.Sprintf(`{kind: CustomResourceDefinition, spec: {versions: [%s]}, status: {conditions: [{type: Established, status: %q}]}}`,
			tc.versions, tc.established))
		if kind, served := readCRD(slimCRD(crd)); served != (tc.want != "") || served && kind.Version != tc.want {
			t.Errorf("%s: got %q, served %v; want %q", tc.name, kind.Version, served, tc.want)
		}
	}
}

func TestObjectsThatControlEachOtherAllCount(t *testing.T) {
	controlled := func(name, by string) Member {
		return Member{Ref: Ref{Name: name}, Object: &metav1.ObjectMeta{
			UID: types.UID(name), OwnerReferences: []metav1.OwnerReference{{UID: types.UID(by), Controller: new(true)}},
		}}
	}
	var got []string
	for _, m := range WithoutDescendants(t.Context(), newCatalog(nil, nil), []Member{
		controlled("a", "b"), controlled("b", "a"), controlled("child", "a"), controlled("stray", "unknown"),
	}) {
		got = append(got, m.Name)
	}
	if diff := cmp.Diff([]string{"a", "b", "stray"}, got); diff != "" {
		t.Errorf("members (-want +got):\n%s", diff)
	}
}
