package webhook

import (
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestMatches(t *testing.T) {
	const labelled = `{"metadata":{"labels":{"on":"yes"}}}`
	on := map[string]string{"on": "yes"}
	selector, namespaceKind := &metav1.LabelSelector{MatchLabels: on}, corev1.SchemeGroupVersion.WithKind("Namespace")
	type request = admissionv1.AdmissionRequest
	for name, tc := range map[string]struct {
		edit            func(*Hook, *request)
		namespaceLabels map[string]string
		want            bool
	}{
		"by default":         {func(*Hook, *request) {}, nil, true},
		"another kind":       {func(_ *Hook, r *request) { r.Kind.Kind = "Pod" }, nil, false},
		"a subresource":      {func(_ *Hook, r *request) { r.SubResource = "status" }, nil, false},
		"a delete":           {func(_ *Hook, r *request) { r.Operation = admissionv1.Delete }, nil, false},
		"namespace selected": {func(h *Hook, _ *request) { h.NamespaceSelector = selector }, on, true},
		"namespace left out": {func(h *Hook, _ *request) { h.NamespaceSelector = selector }, nil, false},
		"cluster scoped":     {func(h *Hook, r *request) { h.NamespaceSelector, r.Namespace = selector, "" }, nil, true},
		"object left out":    {func(h *Hook, _ *request) { h.ObjectSelector = selector }, on, false},
		"old object":         {func(h *Hook, r *request) { h.ObjectSelector, r.OldObject.Raw = selector, []byte(labelled) }, nil, true},
		"a Namespace by its own labels": {func(h *Hook, r *request) {
			h.Kind, h.NamespaceSelector = namespaceKind, selector
			r.Kind, r.Object.Raw = metav1.GroupVersionKind(namespaceKind), []byte(labelled)
		}, nil, true},
	} {
		hook := &Hook{Kind: configMapKind}
		req := &request{Kind: metav1.GroupVersionKind(configMapKind), Operation: admissionv1.Update, Namespace: "ns"}
		req.Object.Raw = []byte(`{}`)
		tc.edit(hook, req)
		if got := hook.Matches(req, tc.namespaceLabels); got != tc.want {
			t.Errorf("%s: got %t, want %t", name, got, tc.want)
		}
	}
}
