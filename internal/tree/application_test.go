package tree

import (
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
