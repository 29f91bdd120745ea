package application

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"knative.dev/pkg/apis"

	"github.com/trimtab-dev/trimtab/internal/app/compose"
	"github.com/trimtab-dev/trimtab/internal/app/delivery"
	"github.com/trimtab-dev/trimtab/internal/app/membership"
	"github.com/trimtab-dev/trimtab/internal/app/plan"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
	"github.com/trimtab-dev/trimtab/pkg/health"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

var bindingKind = v1alpha1.SchemeGroupVersion.WithKind("ApplicationBinding").GroupKind()

// deliver stores the spec as a revision and runs its components. For an Application that never had any it does nothing.
func (r *reconciler) deliver(ctx context.Context, app *v1alpha1.Application, bindings []*v1alpha1.ApplicationBinding) (delivery.Report, error) {
	if len(app.Spec.Components) == 0 && app.Status.LatestRevision == "" && !r.deliverer.Tracks(app) {
		return delivery.Report{Known: true}, app.Status.Manage().ClearCondition(v1alpha1.ConditionComponentsApplied)
	}
	own := instanceOf(ctx, app)
	latest, _, err := r.revisions.Record(ctx, app, r.deliverer.PinCharts(ctx, r.definitions.In(ctx, app.Namespace)))
	if err == nil {
		app.Status.LatestRevision = latest.Name
	}
	var report delivery.Report
	if err == nil && app.Spec.BindingsOnly {
		err = compose.Validate(app.Name, app.Spec.Components)
	}
	switch {
	case err != nil:
		return r.deliverer.Hold(ctx, own, err)
	case app.Spec.BindingsOnly:
		report, err = r.deliverer.Withdraw(ctx, own, awaited(app, bindings))
	default:
		report, err = r.deliverer.Deliver(ctx, own, latest)
	}
	if report.Known {
		err = errors.Join(err, r.revisions.Trim(ctx, app, report.InUse...))
	}
	return report, err
}

func instanceOf(_ context.Context, app *v1alpha1.Application) delivery.Instance {
	in := delivery.Instance{
		Owner: app, Status: &app.Status.Status, Delivery: &app.Status.Delivery,
		Members:     slices.DeleteFunc(slices.Clone(app.Status.Members), func(m v1alpha1.Member) bool { return m.Component == "" }),
		Application: app.Name, ServiceAccount: cmp.Or(app.Spec.ServiceAccountName, "default"),
	}
	if app.Spec.Suspend {
		in.SuspendedBy = app.Name
	}
	return in
}

var byApplication = watch.NewIndex("spec.application", func(b *v1alpha1.ApplicationBinding) []string { return []string{b.Spec.Application} })

// bindingsOf returns the bindings that stand in for the components under bindingsOnly, sorted by name.
func (r *reconciler) bindingsOf(ctx context.Context, app *v1alpha1.Application) ([]*v1alpha1.ApplicationBinding, error) {
	if !app.Spec.BindingsOnly {
		return nil, nil
	}
	return r.bindings.ListBy(ctx, byApplication, app.Namespace, app.Name)
}

// awaited returns nil once the bindings have taken over from the Application's own objects.
func awaited(app *v1alpha1.Application, bindings []*v1alpha1.ApplicationBinding) *plan.Successor {
	if len(bindings) == 0 {
		return &plan.Successor{Until: "the Application has a binding that is ready"}
	}
	for _, b := range bindings {
		if h := healthOf(b, app.Status.LatestRevision); !h.Ready() {
			successor := &plan.Successor{Until: fmt.Sprintf("binding %s is ready: %s", b.Name, h.Message)}
			for _, m := range b.Status.Members {
				if m.Status == v1alpha1.MemberFailed && m.Cluster == "" {
					successor.Failed = append(successor.Failed, membership.FromStatus(m).Ref)
				}
			}
			return successor
		}
	}
	return nil
}

func asMembers(app *v1alpha1.Application, bindings []*v1alpha1.ApplicationBinding) (members []membership.Member) {
	for _, b := range bindings {
		ref := membership.Ref{GroupKind: bindingKind, Namespace: b.Namespace, Name: b.Name}
		members = append(members, membership.Member{Ref: ref, Health: healthOf(b, app.Status.LatestRevision), Object: b})
	}
	return members
}

func healthOf(b *v1alpha1.ApplicationBinding, latest string) health.Result {
	switch ready := b.Status.GetCondition(apis.ConditionReady); {
	case b.DeletionTimestamp != nil:
		return health.OfMetadata(b)
	case ready == nil || b.Status.ObservedGeneration != b.Generation:
		return health.Result{Status: health.InProgress, Message: "not reconciled yet"}
	case !ready.IsTrue():
		return health.Result{Status: health.InProgress, Message: membership.Clip(ready.Reason + ": " + ready.Message)}
	case b.Spec.Revision == "" && b.Status.Desired.Revision != latest:
		return health.Result{Status: health.InProgress, Message: "it has yet to follow revision " + latest}
	}
	return health.Result{Status: health.Ready}
}
