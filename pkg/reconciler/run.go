package reconciler

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"knative.dev/pkg/controller"
)

// Eventf records a Normal Event on the object being reconciled. Reconciles in a row that record the same Event send it
// once, so a reconciler can say what is true every time. Outside Reconcile and Finalize it does nothing.
func Eventf(ctx context.Context, reason, format string, args ...any) {
	record(ctx, corev1.EventTypeNormal, reason, fmt.Sprintf(format, args...))
}

// Warningf is [Eventf] for a Warning.
func Warningf(ctx context.Context, reason, format string, args ...any) {
	record(ctx, corev1.EventTypeWarning, reason, fmt.Sprintf(format, args...))
}

// subjectRecorder is the EventRecorder in a reconcile's context, which knows the object being reconciled.
type subjectRecorder interface {
	SubjectEvent(eventType, reason, message string)
}

func record(ctx context.Context, eventType, reason, message string) {
	if recorder, ok := controller.GetEventRecorder(ctx).(subjectRecorder); ok {
		recorder.SubjectEvent(eventType, reason, message)
	}
}
