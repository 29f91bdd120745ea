package health

import (
	"cmp"
	"fmt"
	"time"

	kstatus "github.com/fluxcd/cli-utils/pkg/kstatus/status"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
)

// StatusGracePeriod is how long after its creation a custom resource with no status waits for its controller.
const StatusGracePeriod = 30 * time.Second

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
	// ReadyAt is set for a new custom resource with no status, which counts as ready from then on with no event. Any
	// other Result holds until the object changes.
	ReadyAt time.Time
}

func result(status Status, message string) Result { return Result{Status: status, Message: message} }

// Ready reports whether the object counts as ready.
func (r Result) Ready() bool { return r.Status == Ready }

// OfMetadata judges an object of a kind for which MetadataOnly is true.
func OfMetadata(obj metav1.Object) Result {
	if obj.GetDeletionTimestamp() != nil {
		return terminating(obj)
	}
	return Result{Status: Ready}
}

// Of judges an object, typed or unstructured, by the built-in rules. An unstructured one needs its apiVersion and kind.
func Of(obj runtime.Object) Result { return Checker{}.Of(obj) }

// ofStatus judges an object by what its controller has reported.
func ofStatus(obj *unstructured.Unstructured) Result {
	// Trimming also drops values of the wrong type, on which kstatus fails or panics.
	obj = Trim(obj)
	computed, err := kstatus.Compute(obj)
	if err != nil {
		return result(Unknown, clip(err.Error()))
	}
	r := Result{Status: InProgress, Message: computed.Message}
	switch computed.Status {
	case kstatus.TerminatingStatus:
		return terminating(obj)
	case kstatus.CurrentStatus:
		r.Status = Ready
	case kstatus.FailedStatus:
		r.Status = Failed
	}
	if !stale(obj) {
		r = refine(obj, r)
	}
	if r.Ready() {
		return Result{Status: Ready}
	}
	return result(r.Status, clip(cmp.Or(r.Message, "its controller gives no reason")))
}

func terminating(obj metav1.Object) Result {
	if finalizers := obj.GetFinalizers(); len(finalizers) > 0 {
		return result(Terminating, clip(fmt.Sprintf("being deleted; waiting for finalizers %v", finalizers)))
	}
	return result(Terminating, "being deleted")
}

// stale reports whether the status describes another generation, in which case
// nothing in it explains the present one.
func stale(obj *unstructured.Unstructured) bool {
	observed, found, _ := unstructured.NestedInt64(obj.Object, "status", "observedGeneration")
	return found && obj.GetGeneration() != 0 && observed != obj.GetGeneration()
}
