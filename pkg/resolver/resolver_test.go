package resolver_test

import (
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"
	"knative.dev/pkg/network"

	rt "github.com/trimtab-dev/trimtab/pkg/reconcilertest"
)

// The plural cannot be guessed from the kind.
const geese = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: geese.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Goose, plural: geese}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
`

func goose(namespace, url string) runtime.Object {
	return rt.YAML(fmt.Sprintf("{apiVersion: example.com/v1, kind: Goose, metadata: {namespace: %s, name: g}, status: {address: {url: %q}}}", namespace, url))
}

func config(key, value string) runtime.Object {
	return rt.YAML(fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {namespace: default, name: c, labels: {example.com/sink: a}}, data: {%s: %q}}", key, value))
}

func TestAddress(t *testing.T) {
	toGoose := config("sink", "{ref: {apiVersion: example.com/v1, kind: Goose, name: g}, uri: /events}")
	rt.Table{{
		Name:  "a URI",
		Given: rt.Objects{config("sink", "{uri: 'https://example.com/a'}")},
		Want:  rt.Objects{config("url", "https://example.com/a")},
	}, {
		Name: "a Service",
		Given: rt.Objects{
			config("sink", "{ref: {apiVersion: v1, kind: Service, name: s}}"),
			rt.YAML("{apiVersion: v1, kind: Service, metadata: {namespace: default, name: s}, spec: {ports: [{port: 80}]}}"),
		},
		Want: rt.Objects{config("url", "http://"+network.GetServiceHostname("s", "default"))},
	}, {
		Name:  "an address that changes",
		Given: rt.Objects{toGoose, goose("default", "http://old")},
		Steps: rt.Steps{rt.Apply(goose("default", "http://new"))},
		Want:  rt.Objects{config("url", "http://new/events")},
	}, {
		Name:   "an object that comes later",
		Given:  rt.Objects{toGoose},
		Steps:  rt.Steps{rt.Apply(goose("default", "http://late"))},
		Want:   rt.Objects{config("url", "http://late/events")},
		Expect: rt.Expectations{rt.Error(`"g" not found`)},
	}, {
		Name:   "another namespace",
		Given:  rt.Objects{config("sink", "{ref: {apiVersion: example.com/v1, kind: Goose, namespace: other, name: g}}"), goose("other", "http://private")},
		Expect: rt.Expectations{rt.Error("mismatched namespaces")},
	}, {
		Name:   "nothing",
		Given:  rt.Objects{config("sink", "{}")},
		Expect: rt.Expectations{rt.Error("expected at least one")},
	}}.With(rt.Options{CRDs: rt.Objects{rt.YAML(geese)}}).Run(t, sinks)
}
