package children

import (
	"fmt"
	"time"

	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-dev/trimtab/pkg/children/internal/inventory"
	"github.com/trimtab-dev/trimtab/pkg/children/internal/ownership"
	"github.com/trimtab-dev/trimtab/pkg/health"
	"github.com/trimtab-dev/trimtab/pkg/internal/caches"
	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
	"github.com/trimtab-dev/trimtab/pkg/internal/loop"
)

// Health is how far children have come.
type Health struct {
	// Status is True once they are as their specs ask, False if one has failed, and otherwise Unknown.
	Status metav1.ConditionStatus
	// Reason is Ready, Progressing, Held, Terminating, Failed, Contested or ApplyFailed.
	Reason string
	// Message is empty for Ready.
	Message string
}

// Ready reports whether Status is True.
func (h Health) Ready() bool { return h.Status == metav1.ConditionTrue }

// Condition returns the health as a condition of a type, for meta.SetStatusCondition.
func (h Health) Condition(conditionType string) metav1.Condition {
	return metav1.Condition{Type: conditionType, Status: h.Status, Reason: h.Reason, Message: h.Message}
}

var ready = Health{Status: metav1.ConditionTrue, Reason: "Ready"}

// Health is that of the first listed or held child that has failed, or else of the first that is not ready. An empty
// Live is ready.
func (l Live) Health() Health {
	worst, others := ready, -1
	for i := range l {
		if l[i].leaving() {
			continue
		}
		h := l[i].Health()
		if h.Ready() {
			continue
		}
		others++
		if worst.Ready() || h.Status == metav1.ConditionFalse && worst.Status != metav1.ConditionFalse {
			worst = Health{h.Status, h.Reason, fmt.Sprintf("%s: %s", l[i].id(), h.Message)}
		}
	}
	if others > 0 {
		worst.Message += fmt.Sprintf(" (and %d more not ready)", others)
	}
	return worst
}

// Health combines the outcome and [Child.Status]. A held child is judged as it is, and is not ready if it does not exist.
// The message has no pod counts, so that a rollout does not rewrite the owner's status for each pod.
func (c Child) Health() Health {
	absent := c.Object == nil && !c.Finished
	switch {
	case c.Outcome == Contested:
		return Health{metav1.ConditionFalse, "Contested", loop.Shorten(c.Err.Error())}
	case Classify(c.Err).Failed():
		return Health{metav1.ConditionFalse, "ApplyFailed", loop.Shorten(c.Err.Error())}
	case c.Err != nil, absent && !c.Held:
		return Health{metav1.ConditionUnknown, "Progressing", "not applied yet"}
	case absent:
		return Health{metav1.ConditionUnknown, "Held", "held, and not created yet"}
	}
	switch result := c.status(true); result.Status {
	case health.Ready:
		return ready
	case health.Failed:
		return Health{metav1.ConditionFalse, "Failed", result.Message}
	case health.Terminating:
		return Health{metav1.ConditionUnknown, "Terminating", result.Message}
	default:
		return Health{metav1.ConditionUnknown, "Progressing", result.Message}
	}
}

// Status is the health of the live object, whatever its outcome, by package health and the rules of [Set.WithHealth].
// Call it within the reconcile: if the answer can change with no event, it has the owner reconciled again by then.
func (c Child) Status() health.Result { return c.status(false) }

func (c Child) status(omitCounts bool) health.Result {
	switch {
	case c.Object == nil:
		return removedJobStatus(c.job)
	case c.scan == nil:
		return health.Checker{OmitCounts: omitCounts}.Of(c.Object)
	}
	view, def := c.scan.view, c.session.def
	check := healthCheck{c.Object.GetResourceVersion(), def, omitCounts}
	if c.note == nil || c.note.checked != check {
		c.note = view.note(c.id())
	}
	if c.note.checked == check {
		return c.note.health
	}
	checker, isClaim := health.Checker{Rules: def.health, OmitCounts: omitCounts}, c.Kind.GroupKind() == ownership.Claim
	if isClaim {
		checker.WaitsForConsumer = func(class string) bool { return c.session.waitsForConsumer(c.Object, class) }
	}
	result := checker.Of(c.Object)
	switch {
	case result.ReadyAt.IsZero():
	case !c.scan.resource.Status:
		return health.Result{Status: health.Ready}
	default:
		c.session.state.requeueAfter(time.Until(result.ReadyAt))
		return result
	}
	if !isClaim && c.Outcome != Pruned {
		view.amend(c.id(), func(n *note) { n.health, n.checked = result, check })
	}
	return result
}

func removedJobStatus(state inventory.JobState) health.Result {
	switch state {
	case inventory.JobComplete:
		return health.Result{Status: health.Ready}
	case inventory.JobFailed:
		return health.Result{Status: health.Failed, Message: "Job failed, and runs again when its spec changes"}
	case inventory.JobStarted:
		return health.Result{Status: health.Unknown, Message: "Job was removed before its result was seen, and runs again when its spec changes"}
	}
	return health.Result{Status: health.InProgress, Message: "it does not exist"}
}

var storageClasses = kube.Resource{GroupVersionResource: storagev1.SchemeGroupVersion.WithResource("storageclasses")}

// waitsForConsumer reads a StorageClass. Without the permission for that, it goes by whether provisioning has begun.
func (s *session) waitsForConsumer(claim kube.Object, class string) bool {
	unprovisioned := claim.GetAnnotations()["volume.kubernetes.io/storage-provisioner"] == ""
	if s.state == nil {
		return unprovisioned
	}
	g, ctx := s.state.group, s.state.run
	probe, err := g.probes.Try(ctx, s.client.Cluster, storageClasses, "", "", "")
	if err != nil {
		s.state.requeueAfter(time.Second)
		return false
	}
	if !probe.Allowed {
		return unprovisioned
	}
	spec := &caches.Spec{Cluster: s.client.Cluster, Kind: storagev1.SchemeGroupVersion.WithKind("StorageClass"), Example: &storagev1.StorageClass{}}
	// The owner is reconciled again when the cache has filled, or the class has come.
	obj, _ := g.scope.Caches.Open(spec, false).Get(ctx, loop.ReaderFrom(ctx), "", class)
	found, ok := obj.(*storagev1.StorageClass)
	return ok && found.VolumeBindingMode != nil && *found.VolumeBindingMode == storagev1.VolumeBindingWaitForFirstConsumer
}
