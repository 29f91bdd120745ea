package children

import (
	"fmt"
	"strings"

	"github.com/fluxcd/cli-utils/pkg/kstatus/status"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
	"github.com/trimtab-dev/trimtab/pkg/internal/loop"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
)

// Live has a child for each object given to [Set.Sync], in their order, and then those that [HoldMatching] held.
type Live []Child

// Child is what a sync knows of one child.
type Child struct {
	Kind            schema.GroupVersionKind
	Namespace, Name string
	// Object is the live one, in the Go type that was listed, or nil if the owner has none. It is shared with a cache,
	// and must not be changed.
	Object reconciler.Object
	Held   bool
	// Settled is whether Object is as it was listed. After Sync that is so of each child that was not held, has not failed
	// and is not terminating.
	Settled bool
	// Err is why it could not be applied.
	Err error

	view *view
}

// Get returns the first live child that has a Go type and a name.
func Get[T reconciler.Object](live Live, name string) (obj T, ok bool) {
	for i := range live {
		if typed, ok := live[i].Object.(T); ok && live[i].Name == name {
			return typed, true
		}
	}
	return obj, false
}

// Health is how far children have come.
type Health struct {
	// Status is True once they are as their specs ask, False if one has failed, and otherwise Unknown.
	Status metav1.ConditionStatus
	// Reason is Ready, Progressing, Held, Terminating, Failed or ApplyFailed.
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

// Health is that of the first child that has failed, or else of the first that is not ready. An empty Live is ready.
func (l Live) Health() Health {
	worst, others := ready, -1
	for i := range l {
		h := l[i].Health()
		if h.Ready() {
			continue
		}
		if others++; worst.Ready() || h.Status == metav1.ConditionFalse && worst.Status != metav1.ConditionFalse {
			worst = Health{h.Status, h.Reason, fmt.Sprintf("%s: %s", l[i].id(), h.Message)}
		}
	}
	if others > 0 {
		worst.Message += fmt.Sprintf(" (and %d more not ready)", others)
	}
	return worst
}

func (c *Child) id() id { return id{c.Kind.GroupKind(), c.Namespace, c.Name} }

// Health judges the live object by kstatus, which knows the built-in kinds and the usual conditions of custom ones. A
// held child is judged as it is, and is not ready if it does not exist.
func (c Child) Health() Health {
	switch {
	case loop.Judge(c.Err).Result.Failed():
		return Health{metav1.ConditionFalse, "ApplyFailed", loop.Shorten(c.Err.Error())}
	case c.Err != nil, c.Object == nil && !c.Held:
		return Health{metav1.ConditionUnknown, "Progressing", "not applied yet"}
	case c.Object == nil:
		return Health{metav1.ConditionUnknown, "Held", "held, and not created yet"}
	case c.view == nil:
		return judge(c.Object, c.Kind)
	}
	version := c.Object.GetResourceVersion()
	if n := c.view.note(c.id()); n.healthAt == version {
		return n.health
	}
	h := judge(c.Object, c.Kind)
	c.view.amend(c.id(), func(n *note) { n.health, n.healthAt = h, version })
	return h
}

func judge(obj kube.Object, kind schema.GroupVersionKind) (h Health) {
	if inert(obj) {
		return ready
	}
	h = Health{metav1.ConditionUnknown, "Progressing", "its status cannot be read"}
	// kstatus asserts the types of some fields, and a custom resource may hold anything.
	defer func() { _ = recover() }()
	converted, err := essence(obj, kind)
	if err != nil {
		return h
	}
	result, err := status.Compute(converted)
	if err != nil {
		return h
	}
	switch h.Message = loop.Shorten(strings.TrimSpace(result.Message)); result.Status {
	case status.CurrentStatus:
		return ready
	case status.FailedStatus:
		h.Status, h.Reason = metav1.ConditionFalse, "Failed"
	case status.TerminatingStatus:
		h.Reason = "Terminating"
	}
	return h
}
