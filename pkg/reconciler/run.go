package reconciler

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-dev/trimtab/pkg/internal/loop"
)

// Eventf records a Normal Event on the object being reconciled. Runs in a row that record the same Event send it once,
// so a reconciler can say what is true every time. Outside Reconcile and Finalize it does nothing.
func Eventf(ctx context.Context, reason, format string, args ...any) {
	record(ctx, corev1.EventTypeNormal, reason, fmt.Sprintf(format, args...))
}

// Warningf is [Eventf] for a Warning.
func Warningf(ctx context.Context, reason, format string, args ...any) {
	record(ctx, corev1.EventTypeWarning, reason, fmt.Sprintf(format, args...))
}

func record(ctx context.Context, eventType, reason, message string) {
	if run := loop.From(ctx); run != nil && run.Subject != nil {
		run.Event(run.Subject.Object(), eventType, reason, message)
	}
}
