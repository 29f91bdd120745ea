package children_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/trimtab-dev/trimtab/pkg/children"
)

func TestClustersOf(t *testing.T) {
	owner := &corev1.ConfigMap{}
	owner.Annotations = map[string]string{
		"children.trimtab.dev/one":    `[{"set":"a"},{"set":"a","cluster":"west"},{"set":"b","cluster":"east"}]`,
		"children.trimtab.dev/two":    `[{"set":"a","cluster":"west","kinds":["apps/v1 Deployment shop"]}]`,
		"children.trimtab.dev/broken": `[{`,
		"example.com/other":           `[{"set":"a","cluster":"north"}]`,
	}
	if diff := cmp.Diff([]string{"east", "west"}, children.ClustersOf(owner)); diff != "" {
		t.Errorf("clusters (-want +got):\n%s", diff)
	}
	want := []children.Place{{Cluster: "west", Kind: schema.GroupKind{Group: "apps", Kind: "Deployment"}, Namespace: "shop"}}
	if diff := cmp.Diff(want, children.PlacesOf(owner)); diff != "" {
		t.Errorf("places (-want +got):\n%s", diff)
	}
}
