package tree

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

func TestAReadyApplicationSaysWhatItLeftOut(t *testing.T) {
	obj := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(`{apiVersion: trimtab.dev/v1alpha1, kind: Application, metadata: {name: shop, generation: 1},
  status: {observedGeneration: 1, conditions: [{type: Ready, status: "True"}, {type: MembersReady, status: "True"},
    {type: MembersVisible, status: "True", reason: KindsLeftOut, message: may not list secrets}]}}`), obj); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff([]string{"MembersVisible=True: may not list secrets"}, describe(obj).Conditions); diff != "" {
		t.Errorf("conditions (-want +got):\n%s", diff)
	}
}

func TestADeletionSaysWhatItWaitsFor(t *testing.T) {
	obj := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(`{apiVersion: trimtab.dev/v1alpha1, kind: ApplicationBinding, metadata: {name: live, deletionTimestamp: "2026-01-01T00:00:00Z"},
  status: {conditions: [{type: Ready, status: "False", reason: Failed, message: Target east is not ready}]}}`), obj); err != nil {
		t.Fatal(err)
	}
	if got := describe(obj).Message; !strings.HasSuffix(got, ": Target east is not ready") {
		t.Errorf("want the condition's message, got %q", got)
	}
}
