package watch

import (
	"github.com/trimtab-dev/trimtab/pkg/internal/caches"
	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
)

// When returns a lister whose readers are reconciled only for the updates that matter. They still are when an object
// is created, starts terminating, is deleted, or joins or leaves a list that they read. The function must not block or
// change its arguments. It replaces any earlier one, and nil lets every update through.
func (l Lister[T]) When(matters func(before, after T) bool) Lister[T] {
	l.filter = nil
	if matters != nil {
		l.filter = &caches.Filter{Matters: func(before, after kube.Object) bool { return matters(before.(T), after.(T)) }}
	}
	return l
}

// GenerationChanged is a filter for [Lister.When] and controller.When that lets changes to the spec through, and not
// those to the status or metadata. For a kind with no generation, such as a ConfigMap, it lets every update through.
func GenerationChanged[T reconciler.Object](before, after T) bool {
	return after.GetGeneration() == 0 || before.GetGeneration() != after.GetGeneration()
}
