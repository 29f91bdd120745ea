// Package health judges one Kubernetes object by kstatus, and says why.
//
// A verdict depends on the object alone, never on the clock, so it holds until
// the object's next event. No input causes an error or a panic, none is
// modified, and messages are bounded.
//
// It departs from kstatus in these cases:
//   - A failed Pod, and a Job that is bound to fail, are Failed.
//   - An unschedulable Pod stays InProgress however old it is.
//   - An OnDelete StatefulSet needs its replicas to be ready.
//   - A Ready condition must be True and describe the current generation.
//   - An Application is InProgress until it has a Ready condition.
//
// As in kstatus, a Job is Ready from the time it starts until it fails: some
// are meant to run for as long as their application does.
package health

import (
	"cmp"
	"fmt"

	kstatus "github.com/fluxcd/cli-utils/pkg/kstatus/status"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Status is a verdict. Its values are those of an Application's member status.
type Status string

// The verdicts.
const (
	Ready       Status = "Ready"
	InProgress  Status = "InProgress"
	Failed      Status = "Failed"
	Terminating Status = "Terminating"
	Unknown     Status = "Unknown"
)

// Result is the health of one object.
type Result struct {
	Status Status
	// Message says why the object is not ready. It is empty for a ready one, so
	// that a healthy object's changes, such as scaling, do not change its Result.
	Message string
}

// Ready reports whether the object counts as ready.
func (r Result) Ready() bool { return r.Status == Ready }

// OfMetadata judges an object of a kind for which MetadataOnly is true.
func OfMetadata(obj metav1.Object) Result {
	if obj.GetDeletionTimestamp() != nil {
		return terminating(obj)
	}
	return Result{Status: Ready}
}

// Of judges an object, whole or trimmed. Its apiVersion and kind must be set.
func Of(obj *unstructured.Unstructured) Result {
	if obj == nil {
		return Result{Unknown, "there is no object"}
	}
	// Trimming also drops values of the wrong type, on which kstatus fails or panics.
	obj = Trim(obj)
	computed, err := kstatus.Compute(obj)
	if err != nil {
		return Result{Unknown, clip(err.Error())}
	}
	result := Result{Status: InProgress, Message: computed.Message}
	switch computed.Status {
	case kstatus.TerminatingStatus:
		return terminating(obj)
	case kstatus.CurrentStatus:
		result.Status = Ready
	case kstatus.FailedStatus:
		result.Status = Failed
	}
	if !stale(obj) {
		result = refine(obj, result)
	}
	if result.Ready() {
		return Result{Status: Ready}
	}
	return Result{result.Status, clip(cmp.Or(result.Message, "its controller gives no reason"))}
}

func terminating(obj metav1.Object) Result {
	if finalizers := obj.GetFinalizers(); len(finalizers) > 0 {
		return Result{Terminating, clip(fmt.Sprintf("being deleted; waiting for finalizers %v", finalizers))}
	}
	return Result{Terminating, "being deleted"}
}

// stale reports whether the status describes another generation, in which case
// nothing in it explains the present one.
func stale(obj *unstructured.Unstructured) bool {
	observed, found, _ := unstructured.NestedInt64(obj.Object, "status", "observedGeneration")
	return found && obj.GetGeneration() != 0 && observed != obj.GetGeneration()
}
