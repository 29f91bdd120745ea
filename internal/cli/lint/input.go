package lint

import (
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/trimtab-dev/trimtab/internal/app/componentkind"
	"github.com/trimtab-dev/trimtab/internal/cli/convert"
	"github.com/trimtab-dev/trimtab/pkg/manifest"
)

var crdKind = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}

// input is what all the documents together tell about the cluster they are for.
type input struct {
	kinds         *componentkind.Index
	builtinGroups map[string]bool
	objects       []*object
	byLabel       map[label][]*object
	// hasManifests is false if there are only our kinds, definitions and CRDs, and so no
	// sign that an Application's members were meant to be given.
	hasManifests bool
}

type label struct{ key, value string }

// object is a document as a selector sees it.
type object struct {
	index     int
	document  manifest.Document
	kind      componentkind.Kind
	namespace string
	labels    labels.Set
	// derived objects are made by a controller, as in the output of kubectl get.
	derived bool
}

func newInput(documents []manifest.Document) *input {
	in := &input{builtinGroups: map[string]bool{}, byLabel: map[label][]*object{}}
	builtin := componentkind.Builtin()
	for _, kind := range builtin {
		in.builtinGroups[kind.Group] = true
	}
	in.kinds = componentkind.NewIndex(append(builtin, furtherKinds(documents)...))
	for i, document := range documents {
		u := document.Unstructured()
		kind := u.GroupVersionKind().GroupKind()
		_, ours := meantKind(u.GetAPIVersion(), kind.Kind)
		in.hasManifests = in.hasManifests || !ours && !convert.IsDefinition(document) && kind != crdKind && kind.Group != "kustomize.config.k8s.io"
		o := &object{
			index: i, document: document, kind: componentkind.Kind{GroupKind: kind, Namespaced: true},
			namespace: u.GetNamespace(), labels: u.GetLabels(), derived: derived(u),
		}
		if meant, err := in.kinds.Resolve(kind.Group, kind.Kind); err == nil {
			o.kind = meant.Kind
		}
		in.objects = append(in.objects, o)
		for key, value := range o.labels {
			in.byLabel[label{key, value}] = append(in.byLabel[label{key, value}], o)
		}
	}
	return in
}

// furtherKinds returns the kinds that the documents define, and then the custom
// ones that they use. Without its CRD, a kind is taken to be namespaced.
func furtherKinds(documents []manifest.Document) []componentkind.Kind {
	defined := []componentkind.Kind{
		{GroupKind: trimtabApplication, Plural: "applications", Namespaced: true},
		{GroupKind: sigApplication, Plural: "applications", Namespaced: true},
		// Gone from Kubernetes, but common in files of app.k8s.io's age.
		{GroupKind: schema.GroupKind{Group: "policy", Kind: "PodSecurityPolicy"}, Plural: "podsecuritypolicies"},
	}
	var used []componentkind.Kind
	for _, document := range documents {
		spec := func(fields ...string) string {
			s, _, _ := unstructured.NestedString(document.Object, append([]string{"spec"}, fields...)...)
			return s
		}
		switch kind := document.Unstructured().GroupVersionKind().GroupKind(); {
		case kind == crdKind:
			defined = append(defined, componentkind.Kind{
				GroupKind: schema.GroupKind{Group: spec("group"), Kind: spec("names", "kind")},
				Plural:    spec("names", "plural"), Namespaced: spec("scope") != "Cluster",
			})
		case strings.Contains(kind.Group, "."):
			used = append(used, componentkind.Kind{GroupKind: kind, Namespaced: true})
		}
	}
	return append(defined, used...)
}

func derived(u *unstructured.Unstructured) bool {
	if owner := metav1.GetControllerOf(u); owner != nil {
		return owner.Kind != "Application"
	}
	// These carry their Service's labels, but no reference to it.
	return u.GetAPIVersion() == "v1" && u.GetKind() == "Endpoints"
}
