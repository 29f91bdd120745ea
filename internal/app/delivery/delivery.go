// Package delivery brings the components of an Application or a binding to its clusters, and reports on them. For each
// cluster it renders a snapshot, makes a plan from that and the live objects, syncs what the plan allows, and derives
// the status from the outcomes.
//
//   - In this cluster it writes only as the Application's ServiceAccount. Outside the owner's namespace it reports only
//     what that account may get.
//   - What cannot be rendered in full changes and prunes nothing, and status goes on describing what runs.
//   - Invalid input is a condition, and is not retried: whatever would fix it queues the owner again.
//   - No value of a Secret reaches status.
package delivery

import (
	"context"
	"errors"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	duckv1 "knative.dev/pkg/apis/duck/v1"

	"github.com/trimtab-dev/trimtab/internal/app/access"
	"github.com/trimtab-dev/trimtab/internal/app/kubeversion"
	"github.com/trimtab-dev/trimtab/internal/app/membership"
	"github.com/trimtab-dev/trimtab/internal/app/plan"
	"github.com/trimtab-dev/trimtab/internal/app/release"
	"github.com/trimtab-dev/trimtab/internal/app/revision"
	"github.com/trimtab-dev/trimtab/internal/app/rollout"
	"github.com/trimtab-dev/trimtab/internal/app/targets"
	"github.com/trimtab-dev/trimtab/internal/process/settings"
	"github.com/trimtab-dev/trimtab/internal/render"
	"github.com/trimtab-dev/trimtab/internal/render/charts"
	"github.com/trimtab-dev/trimtab/internal/render/sandbox"
	"github.com/trimtab-dev/trimtab/internal/render/sizedcache"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
	"github.com/trimtab-dev/trimtab/pkg/children"
	"github.com/trimtab-dev/trimtab/pkg/health"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

// SetName is the name of the set of children that holds the components' objects.
const SetName = "components"

// Deliverer delivers the instances of one controller. It is safe for concurrent use.
type Deliverer struct {
	set       *children.Set
	snapshots *revision.Reader
	rollouts  *rollout.Planner
	renderer  render.Renderer
	renders   sizedcache.Cache[renderKey, renderResult]
	charts    *charts.Fetcher
	releases  *release.Manager
	finder    *membership.Finder
	reviewer  *access.Reviewer
	accounts  watch.Lister[*metav1.PartialObjectMetadata]
	settings  watch.Setting[settings.Settings]
	version   *kubeversion.Cache
	// pool is nil for a controller whose instances stay in this cluster.
	pool *targets.Pool
}

var identityOnly = watch.Transform("identity", health.TrimMetadata)

// New is for a constructor. Without a pool, no instance can have a Placement. instanceOf describes an owner that is
// being deleted.
func New[T reconciler.Object](ctx context.Context, finder *membership.Finder, reviewer *access.Reviewer, pool *targets.Pool,
	instanceOf func(context.Context, T) Instance,
) (*Deliverer, error) {
	d := &Deliverer{
		snapshots: revision.NewReader(ctx), rollouts: rollout.NewPlanner(ctx), finder: finder, reviewer: reviewer, pool: pool,
		accounts: watch.For(ctx, watch.Metadata(ctx, corev1.SchemeGroupVersion.WithKind("ServiceAccount"), identityOnly)),
		version:  kubeversion.New(ctx),
	}
	d.set = children.NewSet(ctx, SetName).WithFinalizer().WithTypes(
		&appsv1.Deployment{}, &appsv1.StatefulSet{}, &appsv1.DaemonSet{}, &batchv1.Job{}, &batchv1.CronJob{}, &networkingv1.Ingress{},
		&corev1.Service{}, &corev1.ConfigMap{}, &corev1.Secret{}, &corev1.ServiceAccount{}, &corev1.PersistentVolumeClaim{},
	).WithSharedObjects().BeforeCleanup(func(ctx context.Context, owner reconciler.Object) error {
		return d.begin(instanceOf(ctx, owner.(T))).finalize(ctx)
	})
	if pool != nil {
		d.set = d.set.WithClusters(pool.Connect)
	}
	var errs [3]error
	d.renderer, errs[0] = sandbox.For(ctx)
	d.charts, errs[1] = charts.New(ctx)
	d.settings, errs[2] = settings.Watch(ctx)
	d.releases = release.NewManager(ctx, d.renderer, reviewer)
	return d, errors.Join(errs[:]...)
}

// Instance is an Application's own components, or a binding's.
type Instance struct {
	// Owner is the object being reconciled. Status, Delivery and Members are of its status, and the first two are updated.
	Owner    reconciler.Object
	Status   *duckv1.Status
	Delivery *v1alpha1.Delivery
	Members  []v1alpha1.Member

	// Application and ServiceAccount are names in the owner's namespace.
	Application, ServiceAccount string
	// Placement is empty for this cluster.
	Placement string
	// SuspendedBy names the object whose spec.suspend stops the writes, as `trimtab resume` takes it, or is empty.
	SuspendedBy string
}

// Report is what a reconcile found, beyond what it put in the Delivery and the conditions.
type Report struct {
	// Known is false if nothing could be observed. The status must then stay as it is.
	Known bool
	// Members are the objects that the components have made, or are to make.
	Members []membership.Member
	// InUse names further snapshots that must not be trimmed.
	InUse []string
}

// pass is one reconcile of one instance.
type pass struct {
	*Deliverer
	Instance
	namespace string
	account   access.Account
	// stored is the Delivery as the reconcile found it.
	stored  v1alpha1.Delivery
	rollout rollout.Plan
}

func (d *Deliverer) begin(in Instance) *pass {
	namespace := in.Owner.GetNamespace()
	r := &pass{Deliverer: d, Instance: in, namespace: namespace, stored: *in.Delivery, account: access.Account{Namespace: namespace, Name: in.ServiceAccount}}
	r.markSuspended()
	r.markNulls()
	return r
}

// Tracks reports whether an owner may have objects.
func (d *Deliverer) Tracks(owner reconciler.Object) bool { return d.set.Tracks(owner) }

// PinCharts returns a lookup whose Helm definitions name their chart's content, for a new revision.
func (d *Deliverer) PinCharts(ctx context.Context, lookup revision.Lookup) revision.Lookup {
	return charts.Pin(lookup, func(definition render.Definition) ([]byte, error) { return d.charts.GetAndKeep(ctx, definition) })
}

// Deliver makes a snapshot the desired one, and brings each cluster as close to it as the rollout allows. The report
// counts even beside an error, which is for Reconcile to return.
func (d *Deliverer) Deliver(ctx context.Context, in Instance, desired v1alpha1.Snapshot) (Report, error) {
	r := d.begin(in)
	in.Delivery.Desired = desired
	err := r.releases.AwaitRestore(ctx, in.Owner)
	if p := problemOf(err); p != nil {
		return r.hold(ctx, p)
	}
	if err == nil {
		err = r.planRollout(ctx)
	}
	var placed targets.Placed
	if err == nil && in.Placement != "" {
		placed, err = d.pool.Placed(ctx, r.namespace, in.Placement)
	}
	switch {
	case err != nil:
		return r.unknown(err)
	case placed.Undecided != "":
		return r.hold(ctx, Errorf(reasonNotPlaced, "%s", placed.Undecided))
	case in.SuspendedBy != "" && r.delivered(placed):
		return r.hold(ctx, nil)
	case in.SuspendedBy != "":
		return r.hold(ctx, r.suspended())
	}
	results, left, err := r.everywhere(ctx, placed)
	if err != nil {
		return r.unknown(err)
	}
	return r.conclude(ctx, results, left)
}

// Hold changes nothing, since cause keeps the owner from having a desired snapshot. It reports the cause and what runs.
// A cause that a retry may fix is returned instead.
//
// Only a rollout of the last desired snapshot goes on, or it could not take traffic off a bad canary.
func (d *Deliverer) Hold(ctx context.Context, in Instance, cause error) (Report, error) {
	r, p := d.begin(in), problemOf(cause)
	switch {
	case errors.Is(cause, charts.ErrPending):
		// The fetcher queues the owner. Every restart fetches the charts again, which is no news.
		if in.Status.ObservedGeneration != in.Owner.GetGeneration() || r.stored.Desired.Name == "" {
			r.setApplied(Pending("%v", cause))
		}
		return Report{}, nil
	case p == nil && !pending(cause) && errors.As(cause, new(*charts.UnavailableError)):
		report, err := r.hold(ctx, Errorf(reasonRenderUnavailable, "%s", targets.Brief(cause.Error())))
		return report, errors.Join(err, cause)
	case p == nil:
		return r.unknown(cause)
	}
	if last := r.stored.Desired; last.Name != "" {
		if err := r.planRollout(ctx); err != nil {
			return r.unknown(err)
		}
		if r.rollout.Governor() != "" && (r.rollout.ID() != r.stored.ObservedPlan || behind(r.stored.Clusters, last)) {
			report, err := d.Deliver(ctx, in, last)
			r.mark(ctx, p)
			return report, err
		}
	}
	return r.hold(ctx, p)
}

// Withdraw prunes what the owner has made in this cluster, unless a successor has yet to take over. Once nothing is
// left, the owner loses its finalizer.
func (d *Deliverer) Withdraw(ctx context.Context, in Instance, successor *plan.Successor) (Report, error) {
	r := d.begin(in)
	if in.SuspendedBy != "" {
		report, err := r.hold(ctx, nil)
		if len(report.Members) > 0 {
			r.mark(ctx, r.suspended())
		}
		return report, err
	}
	// With nothing to install, no release needs to be waited for.
	if err := r.releases.AwaitRestore(ctx, in.Owner); err != nil && problemOf(err) == nil {
		return r.unknown(err)
	}
	out := r.withdraw(ctx, r.local(), successor)
	if out.unobserved {
		return r.unknown(out.err)
	}
	*in.Delivery = v1alpha1.Delivery{}
	r.mark(ctx, out.condition())
	r.markRetained(out)
	return Report{Known: true, Members: out.members}, out.err
}

func (r *pass) planRollout(ctx context.Context) (err error) {
	if r.rollout, err = r.rollouts.Plan(ctx, r.Owner, r.Delivery); err == nil {
		r.Delivery.RolledBack = r.rollout.RolledBack()
	}
	return err
}

// delivered reports whether the desired snapshot has been applied in full, in just the clusters that it belongs in.
func (r *pass) delivered(placed targets.Placed) bool {
	if r.Placement == "" {
		placed.Targets = []targets.Target{{Name: v1alpha1.LocalCluster}}
	}
	return r.stored.CurrentSnapshot == r.Delivery.Desired.Name && !behind(r.stored.Clusters, r.Delivery.Desired) &&
		slices.EqualFunc(r.stored.Clusters, placed.Targets, func(c v1alpha1.ClusterDelivery, t targets.Target) bool { return c.Name == t.Name })
}

// unknown ends a reconcile that observed nothing. What status says of another snapshot must not pass for the new one's.
func (r *pass) unknown(err error) (Report, error) {
	if r.Delivery.Desired != r.stored.Desired {
		r.setApplied(notApplied(r.Delivery.Desired))
	}
	return Report{}, err
}
