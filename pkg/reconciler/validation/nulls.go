package validation

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-dev/trimtab/internal/app/compose"
	"github.com/trimtab-dev/trimtab/pkg/admission"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
)

// lostNulls reports whether this request is a client-side apply that has dropped a null.
func lostNulls[T reconciler.Object](ctx context.Context, owner T) bool {
	const file = corev1.LastAppliedConfigAnnotation
	old, updated := admission.Old(ctx, owner)
	return (!updated || old.GetAnnotations()[file] != owner.GetAnnotations()[file]) && compose.LostNulls(owner)
}
