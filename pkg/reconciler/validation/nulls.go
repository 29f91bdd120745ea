package validation

import (
	"bytes"
	"context"
	"encoding/json"

	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-dev/trimtab/pkg/admission"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
)

// lostNulls reports whether a client-side apply has dropped a null from the overrides. The key that it was to remove then
// stays, and only kubectl's record of the file shows that.
func lostNulls(ctx context.Context, b *v1alpha1.ApplicationBinding) bool {
	file := b.Annotations[corev1.LastAppliedConfigAnnotation]
	if old, ok := admission.Old(ctx, b); ok && old.Annotations[corev1.LastAppliedConfigAnnotation] == file {
		return false
	}
	var written v1alpha1.ApplicationBinding
	return json.Unmarshal([]byte(file), &written) == nil && nulls(&written) > nulls(b)
}

func nulls(b *v1alpha1.ApplicationBinding) int {
	// They came from JSON.
	text, _ := json.Marshal(b.Spec.Overrides)
	return bytes.Count(text, []byte(`":null`))
}
