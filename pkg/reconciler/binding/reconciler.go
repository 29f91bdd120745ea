package binding

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/trimtab-dev/trimtab/internal/app/compose"
	"github.com/trimtab-dev/trimtab/internal/app/definition"
	"github.com/trimtab-dev/trimtab/internal/app/delivery"
	"github.com/trimtab-dev/trimtab/internal/app/membership"
	"github.com/trimtab-dev/trimtab/internal/app/revision"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

type reconciler struct {
	applications watch.Lister[*v1alpha1.Application]
	definitions  *definition.Resolver
	revisions    *revision.Store
	deliverer    *delivery.Deliverer
}

// Reconcile merges the overrides into a revision of the Application, stores that as a snapshot, and delivers it.
func (r *reconciler) Reconcile(ctx context.Context, b *v1alpha1.ApplicationBinding) error {
	if err := r.revisions.Migrate(ctx, b); err != nil {
		return err
	}
	own := r.instanceOf(ctx, b)
	defer delivery.Summarize(&b.Status.Status)
	app, err := r.applicationOf(ctx, b)
	var desired v1alpha1.Snapshot
	if err == nil {
		desired, err = r.snapshot(ctx, app, b)
	}
	var report delivery.Report
	if err != nil {
		report, err = r.deliverer.Hold(ctx, own, err)
	} else if report, err = r.deliverer.Deliver(ctx, own, desired); report.Known {
		err = errors.Join(err, r.revisions.TrimBinding(ctx, b, report.InUse...))
	}
	if report.Known {
		markMembers(&b.Status, report.Members)
	}
	return err
}

func (r *reconciler) applicationOf(ctx context.Context, b *v1alpha1.ApplicationBinding) (*v1alpha1.Application, error) {
	app, err := r.applications.Get(ctx, b.Namespace, b.Spec.Application)
	if apierrors.IsNotFound(err) || err == nil && app.DeletionTimestamp != nil {
		return nil, delivery.Errorf("ApplicationNotFound",
			"Application %q does not exist: what the binding has made stays as it is until the binding is deleted", b.Spec.Application)
	}
	return app, err
}

// instanceOf acts as the Application's present ServiceAccount, whatever is pinned, so that permissions can be taken away.
// Without the Application it acts as the last one that is known. Reconcile reports the errors of both reads.
func (r *reconciler) instanceOf(ctx context.Context, b *v1alpha1.ApplicationBinding) delivery.Instance {
	in := delivery.Instance{
		Owner: b, Status: &b.Status.Status, Delivery: &b.Status.Delivery, Members: b.Status.Members,
		Application: b.Spec.Application, Placement: b.Spec.Placement,
	}
	var spec v1alpha1.ApplicationSpec
	if app, _ := r.applications.Get(ctx, b.Namespace, b.Spec.Application); app != nil {
		spec = app.Spec
	} else if b.Status.Desired.Name != "" {
		content, _ := r.revisions.Load(ctx, b.Namespace, b.Status.Desired.Name)
		spec = content.Spec
	}
	in.ServiceAccount = cmp.Or(spec.ServiceAccountName, "default")
	if b.Spec.Suspend {
		in.SuspendedBy = "binding/" + b.Name
	} else if spec.Suspend {
		in.SuspendedBy = b.Spec.Application
	}
	return in
}

func (r *reconciler) snapshot(ctx context.Context, app *v1alpha1.Application, b *v1alpha1.ApplicationBinding) (v1alpha1.Snapshot, error) {
	lookup := r.definitions.In(ctx, b.Namespace)
	base, err := r.base(ctx, app, b, lookup)
	if err != nil {
		return v1alpha1.Snapshot{}, err
	}
	components, err := compose.Override(base.Spec.Components, b)
	if err != nil {
		return v1alpha1.Snapshot{}, err
	}
	snapshot, _, err := r.revisions.RecordBinding(ctx, app, b, base, components, lookup)
	return snapshot, err
}

// base returns the pinned revision, or else the latest.
func (r *reconciler) base(ctx context.Context, app *v1alpha1.Application, b *v1alpha1.ApplicationBinding, lookup revision.Lookup) (revision.Content, error) {
	if b.Spec.Revision != "" {
		return r.revisions.LoadPin(ctx, app, b.Spec.Revision)
	}
	name, err := latestOf(app, lookup)
	if err != nil {
		return revision.Content{}, err
	}
	return r.revisions.LoadRevision(ctx, app, name)
}

// latestOf returns the latest revision once that holds the Application's present spec.
func latestOf(app *v1alpha1.Application, lookup revision.Lookup) (string, error) {
	if _, err := revision.Freeze(app, lookup); err != nil {
		return "", fmt.Errorf("the Application %q has no revision of its present spec: %w", app.Name, err)
	}
	switch {
	case app.Status.ObservedGeneration != app.Generation, app.Status.LatestRevision == "" && len(app.Spec.Components) > 0:
		return "", delivery.Pending("Application %q has no revision of its present spec yet", app.Name)
	case app.Status.LatestRevision == "":
		return "", delivery.Errorf("NoComponents", "Application %q has no components", app.Name)
	}
	return app.Status.LatestRevision, nil
}

// markMembers goes by the clusters' entries, which cover the members that status has no room for.
func markMembers(status *v1alpha1.ApplicationBindingStatus, members []membership.Member) {
	status.Members = membership.ToStatus(members)
	for _, c := range status.Clusters {
		if c.Status != v1alpha1.MemberReady {
			message := c.Message
			if c.Name != v1alpha1.LocalCluster {
				message = fmt.Sprintf("cluster %s: %s", c.Name, c.Message)
			}
			status.Manage().MarkFalse(v1alpha1.ConditionMembersReady, membership.ReasonMembersNotReady, "%s", message)
			return
		}
	}
	if len(status.Clusters) == 0 {
		status.Manage().MarkFalse(v1alpha1.ConditionMembersReady, "NoMembers", "nothing has been delivered")
		return
	}
	status.Manage().MarkTrue(v1alpha1.ConditionMembersReady)
}
