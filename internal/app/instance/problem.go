package instance

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"knative.dev/pkg/apis"
	duckv1 "knative.dev/pkg/apis/duck/v1"

	"github.com/trimtab-dev/trimtab/internal/app/definition"
	"github.com/trimtab-dev/trimtab/internal/app/revision"
	"github.com/trimtab-dev/trimtab/internal/app/targets"
	"github.com/trimtab-dev/trimtab/internal/render"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
)

// The reasons of the condition ComponentsApplied, besides those of packages render and revision.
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
	reasonApplyFailed         = "ApplyFailed"
	reasonRenderUnavailable   = "RenderUnavailable"
	reasonClusterDown         = "ClusterUnavailable"
	reasonWaiting             = "WaitingForDependencies"
	reasonMoving              = "Moving"
	reasonRollout             = "HeldByRollout"
	reasonProgressing         = "Progressing"
)

// Problem is why the components are not applied in full.
type Problem struct {
	reason, message string
	// routine is set for a wait that needs nobody's attention, and undecided for one that says nothing yet.
	routine, undecided bool
}

func (p *Problem) Error() string { return p.message }

// Errorf returns a fault that somebody must mend.
func Errorf(reason, format string, args ...any) *Problem {
	return &Problem{reason: reason, message: fmt.Sprintf(format, args...)}
}

// Pending returns a wait for something that is about to happen.
func Pending(reason, format string, args ...any) *Problem {
	return &Problem{reason, fmt.Sprintf(format, args...), true, true}
}

func waitf(reason, format string, args ...any) *Problem {
	return &Problem{reason: reason, message: fmt.Sprintf(format, args...), routine: true}
}

// problemOf returns nil for an error that is no fault of the input.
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
	if a == nil || b != nil && a.routine && !b.routine {
		return b
	}
	return a
}

// anyConditions edits conditions without deriving one from another.
var anyConditions = apis.NewLivingConditionSet()

func (r *run) mark(ctx context.Context, p *Problem) {
	if p != nil && !p.routine {
		reconciler.Warningf(ctx, p.reason, "%s", p.message)
	}
	r.condition(p)
}

func (r *run) condition(p *Problem) {
	c := apis.Condition{Type: v1alpha1.ConditionComponentsApplied, Status: corev1.ConditionTrue}
	if p != nil {
		c.Status, c.Reason, c.Message = corev1.ConditionFalse, p.reason, p.message
		if p.undecided {
			c.Status = corev1.ConditionUnknown
		}
	}
	anyConditions.Manage(r.Status).SetCondition(c)
}

// Summarize gives Ready the reason why the components are not applied, which comes before any about their health. Call
// it last, however a run ends.
func Summarize(status *duckv1.Status) {
	if c := status.GetCondition(v1alpha1.ConditionComponentsApplied); c != nil && !c.IsTrue() && c.Reason != "" {
		anyConditions.Manage(status).SetCondition(apis.Condition{Type: apis.ConditionReady, Status: c.Status, Reason: c.Reason, Message: c.Message})
	}
}
