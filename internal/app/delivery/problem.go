package delivery

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"knative.dev/pkg/apis"
	duckv1 "knative.dev/pkg/apis/duck/v1"

	"github.com/trimtab-dev/trimtab/internal/app/compose"
	"github.com/trimtab-dev/trimtab/internal/app/definition"
	"github.com/trimtab-dev/trimtab/internal/app/membership"
	"github.com/trimtab-dev/trimtab/internal/app/revision"
	"github.com/trimtab-dev/trimtab/internal/app/targets"
	"github.com/trimtab-dev/trimtab/internal/render"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
)

// The reasons of the condition ComponentsApplied, besides those of packages plan, render and revision.
const (
	reasonNoDefinition        = "DefinitionNotFound"
	reasonNotPlaced           = "NotPlaced"
	reasonNoAccount           = "ServiceAccountNotFound"
	reasonAccountNotAllowed   = "ServiceAccountNotAllowed"
	reasonForbidden           = "Forbidden"
	reasonControllerForbidden = "ControllerForbidden"
	reasonNoNamespace         = "NamespaceNotFound"
	reasonNamespaceGoing      = "NamespaceTerminating"
	reasonNotServed           = "KindNotServed"
	reasonExists              = "ObjectExists"
	reasonRejected            = "ObjectRejected"
	reasonContested           = "Contested"
	reasonApplyFailed         = "ApplyFailed"
	reasonRenderUnavailable   = "RenderUnavailable"
	reasonClusterDown         = "ClusterUnavailable"
	reasonRollout             = "HeldByRollout"
	reasonRolledBack          = "RolledBack"
	reasonSuspended           = "Suspended"
	reasonProgressing         = "Progressing"
)

// refusals are the reasons for which an owner's deletion does without its order.
var refusals = []string{reasonNoAccount, reasonAccountNotAllowed, reasonForbidden, reasonControllerForbidden, reasonClusterDown}

// conditionRetained is true while objects that have left the spec are kept, and names them.
const conditionRetained apis.ConditionType = "ObjectsRetained"

type severity int

const (
	// undecided is about to end by itself, and makes the condition Unknown.
	undecided severity = iota
	// waiting needs nobody's attention.
	waiting
	// fault is also a warning Event.
	fault
)

// Problem is why the components are not applied in full.
type Problem struct {
	severity        severity
	reason, message string
}

func (p *Problem) Error() string { return p.message }

// Errorf returns a problem that somebody must fix.
func Errorf(reason, format string, args ...any) *Problem {
	return &Problem{fault, reason, fmt.Sprintf(format, args...)}
}

// Pending returns a wait for something that is about to happen.
func Pending(format string, args ...any) *Problem {
	return &Problem{undecided, reasonProgressing, fmt.Sprintf(format, args...)}
}

func waitf(reason, format string, args ...any) *Problem {
	return &Problem{waiting, reason, fmt.Sprintf(format, args...)}
}

func notApplied(s v1alpha1.Snapshot) *Problem {
	return Pending("revision %s is not applied yet", s.Revision)
}

func (r *pass) suspended() *Problem {
	return waitf(reasonSuspended, "changes are not applied until: trimtab resume %s -n %s", r.SuspendedBy, r.namespace)
}

// problemOf returns nil for an error that the input did not cause.
func problemOf(err error) *Problem {
	if p, ok := errors.AsType[*Problem](err); ok {
		return p
	}
	var reason string
	if e, ok := errors.AsType[*render.Error](err); ok {
		reason = string(e.Reason)
	} else if e, ok := errors.AsType[*revision.Error](err); ok {
		reason = string(e.Reason)
	} else if errors.As(err, new(*definition.NotFoundError)) {
		reason = reasonNoDefinition
	} else {
		return nil
	}
	return Errorf(reason, "%s", targets.Brief(err.Error()))
}

// worse returns the problem to report: a fault before a wait, and otherwise the first.
func worse(a, b *Problem) *Problem {
	if a == nil || b != nil && a.severity != fault && b.severity == fault {
		return b
	}
	return a
}

// anyConditions edits conditions without deriving one from another.
var anyConditions = apis.NewLivingConditionSet()

func (r *pass) mark(ctx context.Context, p *Problem) {
	if p != nil && p.severity == fault {
		reconciler.Warningf(ctx, p.reason, "%s", p.message)
	}
	r.setApplied(p)
}

func (r *pass) setApplied(p *Problem) {
	c := apis.Condition{Type: v1alpha1.ConditionComponentsApplied, Status: corev1.ConditionTrue}
	if p != nil {
		c.Status, c.Reason, c.Message = corev1.ConditionFalse, p.reason, p.message
		if p.severity == undecided {
			c.Status = corev1.ConditionUnknown
		}
	}
	anyConditions.Manage(r.Status).SetCondition(c)
}

// inform sets a condition that has no bearing on Ready, or with no message removes it.
func (r *pass) inform(name apis.ConditionType, reason, message string) {
	if message == "" {
		// It fails only for a condition that Ready depends on.
		_ = anyConditions.Manage(r.Status).ClearCondition(name)
		return
	}
	anyConditions.Manage(r.Status).SetCondition(apis.Condition{
		Type: name, Status: corev1.ConditionTrue, Severity: apis.ConditionSeverityInfo, Reason: reason, Message: message,
	})
}

func (r *pass) markSuspended() {
	var message string
	if r.SuspendedBy != "" {
		message = r.suspended().message
	}
	r.inform(v1alpha1.ConditionSuspended, reasonSuspended, message)
}

// markNulls reports what admission may not have seen, since a dropped null changes no spec.
func (r *pass) markNulls() {
	var message string
	if compose.LostNulls(r.Owner) {
		message = compose.DroppedNulls
	}
	r.inform("NullsDropped", "ClientSideApply", message)
}

func (r *pass) markRetained(results ...result) {
	var names []string
	for _, out := range results {
		if out.unobserved {
			return
		}
		names = append(names, out.retained...)
	}
	var message string
	if len(names) > 0 {
		message = "no longer in the spec, and kept until deleted by hand: " + membership.Some(names, ", ")
	}
	r.inform(conditionRetained, "Retained", message)
}

// Summarize gives Ready the reason why the components are not applied, which comes before any about their health. Call
// it last, however a reconcile ends.
func Summarize(status *duckv1.Status) {
	if c := status.GetCondition(v1alpha1.ConditionComponentsApplied); c != nil && !c.IsTrue() && c.Reason != "" {
		anyConditions.Manage(status).SetCondition(apis.Condition{Type: apis.ConditionReady, Status: c.Status, Reason: c.Reason, Message: c.Message})
	}
}
