package application

import (
	"context"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"knative.dev/pkg/apis"

	"github.com/trimtab-dev/trimtab/internal/app/compose"
	"github.com/trimtab-dev/trimtab/internal/app/instance"
	"github.com/trimtab-dev/trimtab/internal/app/membership"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
	"github.com/trimtab-dev/trimtab/pkg/health"
)

// childrenFinalizer is the one that pkg/children gives this controller's owners.
const childrenFinalizer = "children.trimtab.dev/" + name

var bindingKind = v1alpha1.SchemeGroupVersion.WithKind("ApplicationBinding").GroupKind()

// deliver stores the spec as a revision and runs its components. For an Application that never had any it does nothing.
func (r *reconciler) deliver(ctx context.Context, app *v1alpha1.Application) (instance.Report, error) {
	if len(app.Spec.Components) == 0 && app.Status.LatestRevision == "" && !slices.Contains(app.Finalizers, childrenFinalizer) {
		return instance.Report{Known: true}, app.Status.Manage().ClearCondition(v1alpha1.ConditionComponentsApplied)
	}
	own := instance.Instance{
		Owner: app, Status: &app.Status.Status, Delivery: &app.Status.Delivery, Members: made(app.Status.Members),
		Application: app.Name, ServiceAccount: app.Spec.ServiceAccountName,
	}
	latest, _, err := r.revisions.Record(ctx, app, r.definitions.In(ctx, app.Namespace))
	if err == nil {
		app.Status.LatestRevision = latest.Name
	}
	var report instance.Report
	if err == nil && app.Spec.BindingsOnly {
		err = compose.Validate(app.Name, app.Spec.Components)
	}
	switch {
	case err != nil:
		return r.instances.Hold(ctx, own, err)
	case app.Spec.BindingsOnly:
		report, err = r.instances.Withdraw(ctx, own)
	default:
		report, err = r.instances.Deliver(ctx, own, latest)
	}
	if report.Known {
		err = errors.Join(err, r.revisions.Trim(ctx, app, report.InUse...))
	}
	return report, err
}

// made returns the members that components made.
func made(members []v1alpha1.Member) []v1alpha1.Member {
	return slices.DeleteFunc(slices.Clone(members), func(m v1alpha1.Member) bool { return m.Component == "" })
}

// bindingsOf returns the bindings that stand in for the components under bindingsOnly.
func (r *reconciler) bindingsOf(ctx context.Context, app *v1alpha1.Application) ([]membership.Member, error) {
	if !app.Spec.BindingsOnly {
		return nil, nil
	}
	bindings, err := r.bindings.List(ctx, app.Namespace, labels.SelectorFromValidatedSet(indexOf(app.Name)))
	var members []membership.Member
	for _, b := range bindings {
		if b.Spec.Application == app.Name {
			ref := membership.Ref{GroupKind: bindingKind, Namespace: b.Namespace, Name: b.Name}
			members = append(members, membership.Member{Ref: ref, Health: healthOf(b, app.Status.LatestRevision), Object: b})
		}
	}
	return members, err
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

// indexOf is the label by which the cache finds an Application's bindings, so that one's change runs no other Application.
func indexOf(application string) labels.Set {
	return labels.Set{"application": compose.InstanceName(application, "binding")}
}

// indexBinding keeps what healthOf reads.
func indexBinding(b *v1alpha1.ApplicationBinding) *v1alpha1.ApplicationBinding {
	b.Labels, b.Annotations, b.Spec.Overrides = indexOf(b.Spec.Application), nil, nil
	b.Status.Clusters, b.Status.Members = nil, nil
	return b
}
