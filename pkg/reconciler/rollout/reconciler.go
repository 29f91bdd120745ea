package rollout

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"knative.dev/pkg/apis"

	"github.com/trimtab-dev/trimtab/internal/rollout"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

type stepper struct {
	planner      *rollout.Planner
	applications watch.Lister[*v1alpha1.Application]
	bindings     watch.Lister[*v1alpha1.ApplicationBinding]
}

// Reconcile takes one step. The owner's answer to it, or the time running out, brings the next.
func (r *stepper) Reconcile(ctx context.Context, d *v1alpha1.ApplicationDeployment) error {
	next, err := r.step(ctx, d)
	if err != nil || next.Wake == 0 {
		return err
	}
	return reconciler.RequeueAfter(next.Wake)
}

// Finalize waits until no canary has traffic, since the owner removes them as soon as nothing governs it.
func (r *stepper) Finalize(ctx context.Context, d *v1alpha1.ApplicationDeployment) error {
	next, err := r.step(ctx, d)
	if err != nil || next.Removable {
		return err
	}
	return reconciler.RequeueAfter(max(next.Wake, time.Second))
}

func (r *stepper) step(ctx context.Context, d *v1alpha1.ApplicationDeployment) (rollout.Outcome, error) {
	next, err := r.outcome(ctx, d)
	if err != nil {
		return next, err
	}
	announce(ctx, &d.Status, next)
	d.Status = next.Status
	d.Status.Manage().SetCondition(apis.Condition{Type: apis.ConditionReady, Status: next.Ready, Reason: next.Reason, Message: next.Message})
	return next, nil
}

func (r *stepper) outcome(ctx context.Context, d *v1alpha1.ApplicationDeployment) (rollout.Outcome, error) {
	name, owner, delivery, err := r.owner(ctx, d)
	if apierrors.IsNotFound(err) {
		return idle(d, "OwnerNotFound", name+" does not exist"), nil
	} else if err != nil {
		return rollout.Outcome{}, err
	}
	if owner.GetDeletionTimestamp() != nil {
		return idle(d, "OwnerNotFound", name+" is being deleted"), nil
	}
	governor, err := r.planner.Governor(ctx, owner)
	if err != nil {
		return rollout.Outcome{}, err
	}
	if governor != nil && governor.Name != d.Name {
		return idle(d, "Conflict", fmt.Sprintf("ApplicationDeployment %s already governs %s: delete one of the two", governor.Name, name)), nil
	}
	return rollout.Advance(d, rollout.Owner{UID: owner.GetUID(), Delivery: delivery}, time.Now()), nil
}

func (r *stepper) owner(ctx context.Context, d *v1alpha1.ApplicationDeployment) (name string, _ reconciler.Object, _ *v1alpha1.Delivery, _ error) {
	if d.Spec.Binding != "" {
		name = "ApplicationBinding " + d.Spec.Binding
		binding, err := r.bindings.Get(ctx, d.Namespace, d.Spec.Binding)
		if err != nil {
			return name, nil, nil, err
		}
		return name, binding, &binding.Status.Delivery, nil
	}
	name = "Application " + d.Spec.Application
	app, err := r.applications.Get(ctx, d.Namespace, d.Spec.Application)
	if err != nil {
		return name, nil, nil, err
	}
	return name, app, &app.Status.Delivery, nil
}

// idle is the outcome for an ApplicationDeployment that governs nothing.
func idle(d *v1alpha1.ApplicationDeployment, reason, message string) rollout.Outcome {
	return rollout.Outcome{Status: rollout.Forget(&d.Status), Ready: corev1.ConditionFalse, Reason: reason, Message: message, Removable: true}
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
