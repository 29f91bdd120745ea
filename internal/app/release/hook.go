package release

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/trimtab-dev/trimtab/internal/render"
	"github.com/trimtab-dev/trimtab/pkg/children"
)

const (
	// hookAnnotation holds RELEASE/ATTEMPT on the object of a hook.
	hookAnnotation     = "trimtab.dev/hook"
	helmHookAnnotation = "helm.sh/hook"

	beforeCreation = "before-hook-creation"
	onSuccess      = "hook-succeeded"
	onFailure      = "hook-failed"

	// hookTimeout is Helm's default.
	hookTimeout = 5 * time.Minute
)

// step is what a hook needs next.
type step int

const (
	create step = iota
	update
	// replace deletes the object of an earlier event.
	replace
	await
	succeed
	fail
	conflict
)

// nextStep decides by a hook's live object, which is nil if there is none. stamp is what this attempt puts in
// [hookAnnotation]. The message is for await and fail.
func nextStep(h render.Hook, live *unstructured.Unstructured, instance, stamp string) (step, string) {
	if live == nil {
		return create, ""
	}
	annotations := live.GetAnnotations()
	finished, failure := outcome(live)
	switch stamped := annotations[hookAnnotation]; {
	case stamped == stamp && failure != "":
		return fail, failure
	case stamped == stamp && finished:
		return succeed, ""
	case live.GetDeletionTimestamp() != nil:
		return await, "is being deleted"
	case stamped == stamp:
		return await, "is running"
	case stamped == "" && live.GetLabels()[render.LabelComponent] == instance && !runs(live):
		// The chart also lists it among the objects of the release.
		return succeed, ""
	case stamped == "" && annotations[helmHookAnnotation] == "" && holdsData(live.GetKind()):
		return succeed, ""
	case stamped == "" && annotations[helmHookAnnotation] == "":
		return conflict, ""
	case !finished && releaseOf(stamped) != releaseOf(stamp):
		return await, "is running for another release"
	case !finished && started(live) && time.Until(deadline(live)) > 0:
		// Ending a migration halfway could damage the data.
		return await, "is still running for the previous change"
	case runs(live), hasPolicy(h, beforeCreation) && !holdsData(live.GetKind()):
		return replace, ""
	}
	return update, ""
}

func releaseOf(stamp string) string {
	release, _, _ := strings.Cut(stamp, "/")
	return release
}

// hasPolicy gives a hook with no delete policy Helm's default.
func hasPolicy(h render.Hook, policy string) bool {
	return slices.Contains(h.DeletePolicies, policy) || len(h.DeletePolicies) == 0 && policy == beforeCreation
}

func holdsData(kind string) bool {
	return slices.Contains([]string{"PersistentVolumeClaim", "PersistentVolume", "Namespace", "CustomResourceDefinition"}, kind)
}

// outlastsRelease reports whether a hook's object stays when its release is removed. Charts make a Secret by a hook so
// that it lasts as long as the data that it opens.
func outlastsRelease(live *unstructured.Unstructured) bool {
	return holdsData(live.GetKind()) || live.GetKind() == "Secret" || live.GetAnnotations()[children.PruneAnnotation] == "disabled"
}

// runs reports whether a hook is waited for. Any other has succeeded once it exists.
func runs(obj *unstructured.Unstructured) bool {
	return obj.GetKind() == "Job" && obj.GetAPIVersion() == "batch/v1" || obj.GetKind() == "Pod" && obj.GetAPIVersion() == "v1"
}

// started reports whether a hook has a running pod.
func started(obj *unstructured.Unstructured) bool {
	phase, _, _ := unstructured.NestedString(obj.Object, "status", "phase")
	ready, _, _ := unstructured.NestedInt64(obj.Object, "status", "ready")
	return phase == "Running" || ready > 0
}

// deadline is when the wait for a hook's object has taken too long. A hook that needs longer has activeDeadlineSeconds.
func deadline(obj *unstructured.Unstructured) time.Time {
	if deleted := obj.GetDeletionTimestamp(); deleted != nil {
		return deleted.Add(hookTimeout)
	}
	seconds, _, _ := unstructured.NestedInt64(obj.Object, "spec", "activeDeadlineSeconds")
	return obj.GetCreationTimestamp().Add(max(hookTimeout, time.Duration(min(seconds, math.MaxInt32))*time.Second))
}

func outcome(obj *unstructured.Unstructured) (finished bool, failure string) {
	if !runs(obj) {
		return true, ""
	}
	switch phase, _, _ := unstructured.NestedString(obj.Object, "status", "phase"); phase {
	case "Succeeded":
		return true, ""
	case "Failed":
		return true, "its pod failed"
	}
	conditions, _, _ := unstructured.NestedSlice(obj.Object, "status", "conditions")
	for _, item := range conditions {
		c, _ := item.(map[string]any)
		message, _ := c["message"].(string)
		switch {
		case c["status"] != "True":
		case c["type"] == "Complete":
			return true, ""
		case c["type"] == "Failed":
			return true, cmp.Or(message, "the Job failed")
		}
	}
	return false, ""
}
