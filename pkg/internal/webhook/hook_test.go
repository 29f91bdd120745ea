package webhook

import (
	"encoding/json"
	"fmt"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

type request = admissionv1.AdmissionRequest

func TestMatches(t *testing.T) {
	const labelled = `{"metadata":{"labels":{"on":"yes"}}}`
	on := map[string]string{"on": "yes"}
	selector := &metav1.LabelSelector{MatchLabels: on}
	only := func(h *Hook, resource string, scope registrationv1.ScopeType) {
		h.Kinds, h.Rules = nil, []Rule{{Rule: registrationv1.Rule{APIGroups: []string{"*"}, APIVersions: []string{"*"}, Resources: []string{resource}, Scope: &scope}}}
	}
	for name, tc := range map[string]struct {
		edit            func(*Hook, *request)
		namespaceLabels map[string]string
		want            bool
	}{
		"by default":           {func(*Hook, *request) {}, nil, true},
		"another resource":     {func(_ *Hook, r *request) { r.Resource.Resource = "pods" }, nil, false},
		"another version":      {func(_ *Hook, r *request) { r.Resource.Version = "v2" }, nil, false},
		"a subresource":        {func(_ *Hook, r *request) { r.SubResource = "status" }, nil, false},
		"a chosen subresource": {func(h *Hook, r *request) { h.Subresources, r.SubResource = []string{"status"}, "status" }, nil, true},
		"only subresources":    {func(h *Hook, _ *request) { h.Subresources, h.OnlySubresources = []string{"status"}, true }, nil, false},
		"a star":               {func(h *Hook, _ *request) { only(h, "*", "*") }, nil, true},
		"a star and a status":  {func(h *Hook, r *request) { only(h, "*", "*"); r.SubResource = "status" }, nil, false},
		"two stars":            {func(h *Hook, r *request) { only(h, "*/*", "*"); r.SubResource = "status" }, nil, true},
		"another scope":        {func(h *Hook, _ *request) { only(h, "*", registrationv1.ClusterScope) }, nil, false},
		"a delete":             {func(_ *Hook, r *request) { r.Operation = admissionv1.Delete }, nil, false},
		"namespace selected":   {func(h *Hook, _ *request) { h.NamespaceSelector = selector }, on, true},
		"namespace left out":   {func(h *Hook, _ *request) { h.NamespaceSelector = selector }, nil, false},
		"cluster scoped":       {func(h *Hook, r *request) { h.NamespaceSelector, r.Namespace = selector, "" }, nil, true},
		"object left out":      {func(h *Hook, _ *request) { h.ObjectSelector = selector }, on, false},
		"old object":           {func(h *Hook, r *request) { h.ObjectSelector, r.OldObject.Raw = selector, []byte(labelled) }, nil, true},
		"a Namespace by its own labels": {func(h *Hook, r *request) {
			only(h, "namespaces", registrationv1.ClusterScope)
			h.NamespaceSelector, r.Resource.Resource, r.Object.Raw = selector, "namespaces", []byte(labelled)
		}, nil, true},
	} {
		hook := &Hook{Kinds: configMaps}
		req := &request{Resource: metav1.GroupVersionResource{Version: "v1", Resource: "configmaps"}, Operation: admissionv1.Update, Namespace: "ns"}
		req.Object.Raw = []byte(`{}`)
		tc.edit(hook, req)
		rules := hook.ResolveRules(func(schema.GroupVersionKind) string { return "configmaps" })
		if got := MatchesRules(rules, req) && hook.MatchesSelectors(req, tc.namespaceLabels); got != tc.want {
			t.Errorf("%s: got %t, want %t", name, got, tc.want)
		}
	}
}

func TestRemovesOwnFinalizers(t *testing.T) {
	object := func(value string, finalizers ...string) []byte {
		return fmt.Appendf(nil, `{"kind":"A","metadata":{"finalizers":%s,"managedFields":[{"manager":"%d"}]},"spec":%q}`,
			must(json.Marshal(append(finalizers, "kept")))(t), len(finalizers), value)
	}
	for name, tc := range map[string]struct {
		old, object []byte
		want        bool
	}{
		"its own":              {object("a", "trimtab.dev/x", "children.trimtab.dev/x", "example.com/named"), object("a"), true},
		"with another change":  {object("a", "trimtab.dev/x"), object("b"), false},
		"with another's":       {object("a", "trimtab.dev/x", "example.com/x"), object("a"), false},
		"a domain that is not": {object("a", "nottrimtab.dev/x"), object("a"), false},
		"swapped for another":  {object("a", "trimtab.dev/x", "trimtab.dev/y"), object("a", "example.com/x"), false},
		"added":                {object("a"), object("a", "trimtab.dev/x"), false},
	} {
		req := &request{Operation: admissionv1.Update}
		req.OldObject.Raw, req.Object.Raw = tc.old, tc.object
		if got := RemovesOwnFinalizers(req, []string{"example.com/named"}); got != tc.want {
			t.Errorf("%s: got %t, want %t", name, got, tc.want)
		}
	}
}
