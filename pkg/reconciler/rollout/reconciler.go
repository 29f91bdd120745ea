package rollout

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	"knative.dev/pkg/apis"

	"github.com/trimtab-dev/trimtab/internal/app/rollout"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

type stepper struct {
	planner      *rollout.Planner
	borrower     *borrower
	applications watch.Lister[*v1alpha1.Application]
	bindings     watch.Lister[*v1alpha1.ApplicationBinding]
}

// Reconcile takes one step. The owner's answer to it, or the time running out, brings the next.
func (r *stepper) Reconcile(ctx context.Context, d *v1alpha1.ApplicationDeployment) error {
	next, err := r.step(ctx, d)
	if next.Wake > 0 {
		return errors.Join(err, reconciler.RequeueAfter(next.Wake))
	}
	return err
}

// Finalize waits until no canary has traffic, since the owner removes them as soon as nothing governs it, and until the
// owner has recorded a rollback.
func (r *stepper) Finalize(ctx context.Context, d *v1alpha1.ApplicationDeployment) error {
	next, err := r.step(ctx, d)
	if !next.Removable {
		return errors.Join(err, reconciler.RequeueAfter(max(next.Wake, time.Second)))
	}
	if len(d.Status.Borrowed) == 0 {
		return err
	}
	if time.Since(d.DeletionTimestamp.Time) < rollout.Deadline(d) {
		return errors.Join(err, reconciler.RequeueAfter(recheckProblem))
	}
	for _, b := range d.Status.Borrowed {
		reconciler.Warningf(ctx, "RouteLeft", "HTTPRoute %s/%s in cluster %s could not be put back: remove its canary backends", b.Namespace, b.Name, b.Cluster)
	}
	return nil
}

func (r *stepper) step(ctx context.Context, d *v1alpha1.ApplicationDeployment) (rollout.Outcome, error) {
	o, err := r.ownerOf(ctx, d)
	if err != nil {
		return rollout.Outcome{}, err
	}
	unrouted, err := r.borrower.steer(ctx, d, o)
	var next rollout.Outcome
	if o.absent != nil {
		next = *o.absent
		next.Status = rollout.Forget(&d.Status)
	} else {
		next = rollout.Advance(d, rollout.Owner{UID: o.uid, Delivery: o.delivery, Unrouted: unrouted, Suspended: o.suspended}, time.Now())
	}
	announce(ctx, &d.Status, next)
	d.Status = next.Status
	if again := recheck(d, unrouted); again > 0 && (next.Wake == 0 || again < next.Wake) {
		next.Wake = again
	}
	d.Status.Manage().SetCondition(apis.Condition{Type: apis.ConditionReady, Status: next.Ready, Reason: next.Reason, Message: next.Message})
	return next, err
}

// announce records an Event for each step and each change of phase.
func announce(ctx context.Context, before *v1alpha1.ApplicationDeploymentStatus, next rollout.Outcome) {
	phase := next.Status.Phase
	if phase == "" || phase == v1alpha1.RolloutPending || phase == before.Phase && next.Status.Sequence == before.Sequence {
		return
	}
	if next.Ready == corev1.ConditionFalse {
		reconciler.Warningf(ctx, string(phase), "%s", next.Message)
	} else {
		reconciler.Eventf(ctx, string(phase), "%s", next.Message)
	}
}
