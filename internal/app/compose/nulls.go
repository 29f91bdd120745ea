package compose

import (
	"bytes"
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
)

// DroppedNulls is the message for what [LostNulls] finds.
const DroppedNulls = "kubectl apply has dropped a null from the properties, so it removes nothing: use kubectl apply --server-side"

// LostNulls reports whether a client-side apply has dropped a null from an Application's or a binding's properties. The
// key that it was to remove then stays, and only kubectl's record of the file shows that.
func LostNulls(owner metav1.Object) bool {
	file := []byte(owner.GetAnnotations()[corev1.LastAppliedConfigAnnotation])
	if !bytes.Contains(file, []byte("null")) {
		return false
	}
	switch stored := owner.(type) {
	case *v1alpha1.Application:
		var written v1alpha1.Application
		return json.Unmarshal(file, &written) == nil && Nulls(&written) > Nulls(stored)
	case *v1alpha1.ApplicationBinding:
		var written v1alpha1.ApplicationBinding
		return json.Unmarshal(file, &written) == nil && Nulls(&written) > Nulls(stored)
	}
	return false
}

// Nulls counts the keys that are null in an Application's or a binding's properties.
func Nulls(owner metav1.Object) (n int) {
	add := func(properties *runtime.RawExtension) {
		values, _ := decode(properties)
		n += nullsIn(values)
	}
	switch owner := owner.(type) {
	case *v1alpha1.Application:
		for _, c := range owner.Spec.Components {
			add(c.Properties)
		}
	case *v1alpha1.ApplicationBinding:
		for _, o := range owner.Spec.Overrides {
			add(o.Properties)
			for _, t := range o.Traits {
				add(t.Properties)
			}
		}
	}
	return n
}

func nullsIn(values map[string]any) (n int) {
	for _, value := range values {
		if inner, ok := value.(map[string]any); ok {
			n += nullsIn(inner)
		} else if value == nil {
			n++
		}
	}
	return n
}
