package testkit

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
)

// Objects is the test's own client for a kind in [Group], in the rig's namespace.
func (r *Rig) Objects(kind string) dynamic.ResourceInterface {
	return r.Dynamic.Resource(Resource(kind)).Namespace(r.Namespace)
}

// Create makes an object of a kind in [Group].
func (r *Rig) Create(kind, name string, spec WidgetSpec) *unstructured.Unstructured {
	r.t.Helper()
	content := Must(runtime.DefaultUnstructuredConverter.ToUnstructured(&Widget{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: spec}))(r.t)
	obj := &unstructured.Unstructured{Object: content}
	obj.SetGroupVersionKind(Kind(kind))
	return Must(r.Objects(kind).Create(r.t.Context(), obj, metav1.CreateOptions{}))(r.t)
}

// Get reads an object of a kind in [Group] from the server, as a Widget.
func (r *Rig) Get(kind, name string) *Widget {
	r.t.Helper()
	obj := Must(r.Objects(kind).Get(r.t.Context(), name, metav1.GetOptions{}))(r.t)
	var w Widget
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, &w); err != nil {
		r.t.Fatal(err)
	}
	return &w
}

// Patch merges JSON into an object of a kind in [Group].
func (r *Rig) Patch(kind, name, patch string, subresource ...string) {
	r.t.Helper()
	Must(r.Objects(kind).Patch(r.t.Context(), name, types.MergePatchType, []byte(patch), metav1.PatchOptions{}, subresource...))(r.t)
}

// Delete deletes an object of a kind in [Group].
func (r *Rig) Delete(kind, name string) {
	r.t.Helper()
	if err := r.Objects(kind).Delete(r.t.Context(), name, metav1.DeleteOptions{}); err != nil {
		r.t.Fatal(err)
	}
}
