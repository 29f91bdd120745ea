package apiserver_test

import (
	"fmt"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/apiserver"
)

func BenchmarkNew(b *testing.B) {
	for b.Loop() {
		apiserver.New(apiserver.Options{}).Close()
	}
}

func BenchmarkSeedCRD(b *testing.B) {
	crd := parse(widgetCRD)
	must(apiserver.New(apiserver.Options{}).Seed(crd))
	for b.Loop() {
		must(apiserver.New(apiserver.Options{}).Seed(crd))
	}
}

// BenchmarkApply creates an object in a new server through client-go, once the process-wide caches are warm.
func BenchmarkApply(b *testing.B) {
	crd := parse(widgetCRD)
	for _, c := range []struct {
		resource schema.GroupVersionResource
		content  string
	}{
		{schema.GroupVersionResource{Version: "v1", Resource: "configmaps"}, `kind: ConfigMap, data: {k: v}`},
		{widgets, `kind: Widget, spec: {colour: red}`},
		{schema.GroupVersionResource{Group: "apps", Version: "v1", Resource: "deployments"},
			`kind: Deployment, spec: {selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: {containers: [{name: c, image: i}]}}}`},
	} {
		obj := parse(fmt.Sprintf(`{apiVersion: %s, metadata: {name: a}, %s}`, c.resource.GroupVersion(), c.content))
		apply := func() {
			s := apiserver.New(apiserver.Options{})
			if c.resource == widgets {
				must(s.Seed(crd))
			}
			client := must(dynamic.NewForConfig(s.Config(apiserver.Client{}))).Resource(c.resource).Namespace("default")
			must(client.Apply(b.Context(), "a", obj, metav1.ApplyOptions{FieldManager: "m"}))
		}
		b.Run(obj.GetKind(), func(b *testing.B) {
			apply()
			for b.Loop() {
				apply()
			}
		})
	}
}
