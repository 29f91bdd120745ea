package diff

import (
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

func TestApplied(t *testing.T) {
	parse := func(metadata, spec string) *unstructured.Unstructured {
		u := &unstructured.Unstructured{}
		if err := yaml.Unmarshal([]byte("{kind: ApplicationBinding, metadata: {"+metadata+"}, spec: {"+spec+"}}"), u); err != nil {
			t.Fatal(err)
		}
		return u
	}
	const kept = "map[application:shop revision:shop-v1] [spec.namespace]"
	for metadata, want := range map[string]string{
		"": "map[application:shop namespace:far revision:shop-v1] []",
		`annotations: {kubectl.kubernetes.io/last-applied-configuration: '{"spec": {"application": "shop", "namespace": "far"}}'}`: kept,
		`managedFields: [{operation: Apply, fieldsV1: {"f:spec": {"f:application": {}, "f:namespace": {}}}},
			{operation: Apply, fieldsV1: {"f:spec": {"f:revision": {}}}}]`: kept,
	} {
		stored, changed := applied(parse(metadata, "application: shop, namespace: far, revision: shop-v1"), parse("", "application: shop"))
		if got := fmt.Sprint(stored.Object["spec"], changed); got != want {
			t.Errorf("with %s: got %s, want %s", metadata, got, want)
		}
	}
}
