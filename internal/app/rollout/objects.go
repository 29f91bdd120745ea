package rollout

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/trimtab-dev/trimtab/internal/render"
)

const gatewayGroup = "gateway.networking.k8s.io"

var (
	deploymentKind    = schema.GroupKind{Group: "apps", Kind: "Deployment"}
	serviceKind       = schema.GroupKind{Kind: "Service"}
	configMapKind     = schema.GroupKind{Kind: "ConfigMap"}
	secretKind        = schema.GroupKind{Kind: "Secret"}
	autoscalerKind    = schema.GroupKind{Group: "autoscaling", Kind: "HorizontalPodAutoscaler"}
	ingressKind       = schema.GroupKind{Group: "networking.k8s.io", Kind: "Ingress"}
	networkPolicyKind = schema.GroupKind{Group: "networking.k8s.io", Kind: "NetworkPolicy"}
	routeKind         = schema.GroupKind{Group: gatewayGroup, Kind: "HTTPRoute"}
)

// address is what makes an object the same one in two revisions.
type address struct {
	kind            schema.GroupKind
	namespace, name string
}

func addressOf(c *render.Component, o render.Object) address {
	a := address{o.Manifest.GroupVersionKind().GroupKind(), o.Manifest.GetNamespace(), o.Manifest.GetName()}
	if a.namespace == "" {
		a.namespace = c.Request.Context.Namespace
	}
	return a
}

// objects is all that one revision renders.
type objects map[address]*unstructured.Unstructured

func index(components []render.Component) objects {
	all := objects{}
	for i := range components {
		for _, o := range components[i].Objects {
			all[addressOf(&components[i], o)] = o.Manifest
		}
	}
	return all
}

// fields is a JSON object. A template can render any shape, so its readers take a wrong one as empty, and leave it to
// the API server to refuse.
type fields = map[string]any

// at returns the objects at a path, going through every item of each list on the way. They are not copies.
func at(value any, path ...string) []fields {
	switch v := value.(type) {
	case []any:
		var all []fields
		for _, item := range v {
			all = append(all, at(item, path...)...)
		}
		return all
	case fields:
		if len(path) == 0 {
			return []fields{v}
		}
		return at(v[path[0]], path[1:]...)
	}
	return nil
}

// one returns the first object at a path, or nil.
func one(value any, path ...string) fields {
	if all := at(value, path...); len(all) > 0 {
		return all[0]
	}
	return nil
}

func text(f fields, key, otherwise string) string {
	if s, ok := f[key].(string); ok {
		return s
	}
	return otherwise
}

func number(f fields, key string, otherwise int64) int64 {
	switch n := f[key].(type) {
	case int64:
		return n
	case float64:
		return int64(n)
	}
	return otherwise
}

// podTemplate returns that of a workload, or nil.
func podTemplate(u *unstructured.Unstructured) fields {
	if u.GetKind() == "Pod" {
		return u.Object
	}
	if template := one(u.Object, "spec", "jobTemplate", "spec", "template"); template != nil {
		return template
	}
	return one(u.Object, "spec", "template")
}

// selects reports whether a selector of equalities picks a workload's pods. An empty one picks none, as a Service's.
func selects(selector fields, workload *unstructured.Unstructured) bool {
	labels := one(podTemplate(workload), "metadata", "labels")
	for key := range selector {
		if value, ok := labels[key].(string); !ok || value != text(selector, key, "") {
			return false
		}
	}
	return len(selector) > 0
}

// reference is a field of a pod template that names a ConfigMap or a Secret.
type reference struct {
	to  address
	in  fields
	key string
}

func references(namespace string, workload *unstructured.Unstructured) []reference {
	var all []reference
	add := func(kind schema.GroupKind, key string, holders []fields) {
		for _, in := range holders {
			all = append(all, reference{address{kind, namespace, text(in, key, "")}, in, key})
		}
	}
	pod := one(podTemplate(workload), "spec")
	for _, list := range []string{"initContainers", "containers"} {
		add(configMapKind, "name", at(pod, list, "env", "valueFrom", "configMapKeyRef"))
		add(configMapKind, "name", at(pod, list, "envFrom", "configMapRef"))
		add(secretKind, "name", at(pod, list, "env", "valueFrom", "secretKeyRef"))
		add(secretKind, "name", at(pod, list, "envFrom", "secretRef"))
	}
	add(configMapKind, "name", at(pod, "volumes", "configMap"))
	add(configMapKind, "name", at(pod, "volumes", "projected", "sources", "configMap"))
	add(secretKind, "secretName", at(pod, "volumes", "secret"))
	add(secretKind, "name", at(pod, "volumes", "projected", "sources", "secret"))
	add(secretKind, "name", at(pod, "volumes", "csi", "nodePublishSecretRef"))
	add(secretKind, "name", at(pod, "imagePullSecrets"))
	return all
}
