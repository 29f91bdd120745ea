package render

import (
	"encoding/json"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Release is all that a chart may know of its instance and its cluster.
type Release struct {
	// Revision counts from 1, which is the install.
	Revision int `json:"revision"`
	// APIs lists each GROUP/VERSION and GROUP/VERSION/KIND that the cluster serves, or is nil if it has not been asked.
	APIs []string `json:"apis,omitempty"`
	// AssumeAPIs stands the stable built-in APIs of the cluster's version in for them.
	AssumeAPIs bool `json:"assumeAPIs,omitempty"`
	// PlainPods keeps Trimtab's labels off pod templates, unless something selects by them.
	PlainPods bool `json:"plainPods,omitempty"`
	// Answers are the results of lookups.
	Answers []Answer `json:"answers,omitempty"`
	// Generated holds the random values, certificates and time of earlier renders. They are secrets.
	Generated map[string]string `json:"generated,omitempty"`
}

// APIsOf returns what a CustomResourceDefinition adds to [Release.APIs], and nothing for any other object.
func APIsOf(crd *unstructured.Unstructured) (apis []string) {
	if crd.GetKind() != "CustomResourceDefinition" {
		return nil
	}
	group, _, _ := unstructured.NestedString(crd.Object, "spec", "group")
	kind, _, _ := unstructured.NestedString(crd.Object, "spec", "names", "kind")
	field, _, _ := unstructured.NestedFieldNoCopy(crd.Object, "spec", "versions")
	versions, _ := field.([]any)
	for _, item := range versions {
		version, _ := item.(map[string]any)
		if name, _ := version["name"].(string); version["served"] == true {
			apis = append(apis, group+"/"+name, group+"/"+name+"/"+kind)
		}
	}
	return apis
}

// Lookup names an object, or with no name a list, as the arguments of Helm's lookup do.
type Lookup struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace,omitempty"`
	Name       string `json:"name,omitempty"`
}

func (l Lookup) String() string {
	switch {
	case l.Name != "":
		return l.Kind + " " + strings.TrimPrefix(l.Namespace+"/"+l.Name, "/")
	case l.Namespace != "":
		return "every " + l.Kind + " in " + l.Namespace
	}
	return "every " + l.Kind
}

// LookupOf names an object. namespace stands in if it has none.
func LookupOf(obj *unstructured.Unstructured, namespace string) Lookup {
	if obj.GetNamespace() != "" {
		namespace = obj.GetNamespace()
	}
	return Lookup{obj.GetAPIVersion(), obj.GetKind(), namespace, obj.GetName()}
}

// Answer is what a lookup found.
type Answer struct {
	Lookup
	// Object is empty if there is none.
	Object json.RawMessage `json:"object,omitempty"`
}

// Chart is a rendered chart.
type Chart struct {
	Name    string `json:"name,omitempty"`
	Version string `json:"version,omitempty"`
	// Objects are in Helm's order of installation, with the traits applied.
	Objects []Object `json:"-"`
	// Hooks are in the order in which Helm runs them.
	Hooks []Hook `json:"hooks,omitempty"`
	// CRDs is a JSON array of the objects in crds/. It is large, and seldom needed.
	CRDs json.RawMessage `json:"crds,omitempty"`
	// CRDKinds names them.
	CRDKinds []Lookup `json:"crdKinds,omitempty"`

	// Lookups are those that the render made, and ReadsAPIs is whether the chart mentions .Capabilities.APIVersions.
	Lookups   []Lookup `json:"lookups,omitempty"`
	ReadsAPIs bool     `json:"readsAPIs,omitempty"`
	// Incomplete is set if the Release lacks an answer or the APIs. Nothing else but the two fields above then counts.
	Incomplete bool `json:"incomplete,omitempty"`

	// Generated has what [Release.Generated] lacked. It must be stored before an object is written.
	Generated map[string]string `json:"generated,omitempty"`
	// Random are the fields that depend on a generated value.
	Random []Field `json:"random,omitempty"`
	// Placeholders is set if there was no Release, and the chart generates values or reads the clock.
	Placeholders bool `json:"placeholders,omitempty"`
}

// Field is a value in a rendered object.
type Field struct {
	Object Lookup `json:"object"`
	// Path is as [Leaves] gives it.
	Path string `json:"path"`
}

// Hook is an object that is created for an event of a release, and is not otherwise part of it.
type Hook struct {
	// Events and DeletePolicies are in Helm's words, such as pre-install and hook-succeeded.
	Events         []string                   `json:"events"`
	DeletePolicies []string                   `json:"deletePolicies,omitempty"`
	Manifest       *unstructured.Unstructured `json:"manifest"`
}

// Leaves calls visit for each string, number and boolean in an object, in no order. A path names a list's item by its
// name if it has one, as in spec.containers[web].args[0], so that it outlasts a change of order. set replaces the value.
func Leaves(object map[string]any, visit func(path string, value any, set func(any))) {
	var walk func(path string, value any, set func(any))
	walk = func(path string, value any, set func(any)) {
		switch value := value.(type) {
		case nil:
		case map[string]any:
			for key, field := range value {
				walk(path+"."+key, field, func(v any) { value[key] = v })
			}
		case []any:
			seen := map[string]bool{}
			for i, item := range value {
				fields, _ := item.(map[string]any)
				name, _ := fields["name"].(string)
				if name == "" || seen[name] {
					name = strconv.Itoa(i)
				}
				seen[name] = true
				walk(path+"["+name+"]", item, func(v any) { value[i] = v })
			}
		default:
			visit(path[1:], value, set)
		}
	}
	walk("", object, nil)
}
