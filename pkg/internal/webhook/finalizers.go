package webhook

import (
	"reflect"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	admissionv1 "k8s.io/api/admission/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// RemovedFinalizers returns the finalizers that an update removes, if it changes nothing else.
func RemovedFinalizers(req *admissionv1.AdmissionRequest) []string {
	count := func(raw []byte) int64 { return gjson.GetBytes(raw, "metadata.finalizers.#").Int() }
	if req.Operation != admissionv1.Update || count(req.Object.Raw) >= count(req.OldObject.Raw) {
		return nil
	}
	var before, after unstructured.Unstructured
	if before.UnmarshalJSON(req.OldObject.Raw) != nil || after.UnmarshalJSON(req.Object.Raw) != nil {
		return nil
	}
	had, has := before.GetFinalizers(), after.GetFinalizers()
	if slices.ContainsFunc(has, func(name string) bool { return !slices.Contains(had, name) }) {
		return nil
	}
	for _, field := range []string{"finalizers", "managedFields"} {
		unstructured.RemoveNestedField(before.Object, "metadata", field)
		unstructured.RemoveNestedField(after.Object, "metadata", field)
	}
	if !reflect.DeepEqual(before.Object, after.Object) {
		return nil
	}
	return slices.DeleteFunc(had, func(name string) bool { return slices.Contains(has, name) })
}

// RemovesOwnFinalizers reports whether an update only removes finalizers that are in Trimtab's domain, or among named.
func RemovesOwnFinalizers(req *admissionv1.AdmissionRequest, named []string) bool {
	removed := RemovedFinalizers(req)
	return len(removed) > 0 && !slices.ContainsFunc(removed, func(name string) bool {
		domain, _, _ := strings.Cut(name, "/")
		return !strings.HasSuffix("."+domain, ".trimtab.dev") && !slices.Contains(named, name)
	})
}
