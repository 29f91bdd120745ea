// Package instance delivers the components of an Application or a binding, and reports how far they have come.
//
//   - In this cluster it writes only as the Application's ServiceAccount, and of what lies outside the owner's namespace
//     it reports only what that account may get.
//   - What cannot be rendered in full changes and prunes nothing, and status goes on describing what runs.
//   - A fault of the input is a condition, and is not retried: whatever would mend it runs the owner again.
//   - No value of a Secret reaches status.
package instance

import (
	"context"
	"errors"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	duckv1 "knative.dev/pkg/apis/duck/v1"

	"github.com/trimtab-dev/trimtab/internal/app/access"
	"github.com/trimtab-dev/trimtab/internal/app/kubeversion"
	"github.com/trimtab-dev/trimtab/internal/app/membership"
	"github.com/trimtab-dev/trimtab/internal/app/revision"
	"github.com/trimtab-dev/trimtab/internal/app/rollout"
	"github.com/trimtab-dev/trimtab/internal/app/targets"
	"github.com/trimtab-dev/trimtab/internal/process/settings"
	"github.com/trimtab-dev/trimtab/internal/render"
	"github.com/trimtab-dev/trimtab/internal/render/charts"
	"github.com/trimtab-dev/trimtab/internal/render/sandbox"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
	"github.com/trimtab-dev/trimtab/pkg/children"
	"github.com/trimtab-dev/trimtab/pkg/health"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

// Deliverer delivers the instances of one controller. It is safe for concurrent use.
type Deliverer struct {
	set       *children.Set
	snapshots *revision.Reader
	planner   *rollout.Planner
	renderer  render.Renderer
	charts    *charts.Fetcher
	finder    *membership.Finder
	reviewer  *access.Reviewer
	accounts  watch.Lister[*metav1.PartialObjectMetadata]
	settings  watch.Setting[settings.Settings]
	version   *kubeversion.Cache
	// pool is nil for a controller whose instances stay in this cluster.
	pool *targets.Pool
}

var identityOnly = watch.Transform("identity", health.TrimMetadata)

// New is for a constructor. Without a pool, no instance can have a Placement.
func New(ctx context.Context, finder *membership.Finder, reviewer *access.Reviewer, pool *targets.Pool) (*Deliverer, error) {
	d := &Deliverer{
		set: children.NewSet(ctx, "components").WithFinalizer().WithTypes(
			&appsv1.Deployment{}, &appsv1.StatefulSet{}, &appsv1.DaemonSet{}, &batchv1.Job{}, &batchv1.CronJob{}, &networkingv1.Ingress{},
			&corev1.Service{}, &corev1.ConfigMap{}, &corev1.Secret{}, &corev1.ServiceAccount{}, &corev1.PersistentVolumeClaim{},
		),
		snapshots: revision.NewReader(ctx), planner: rollout.NewPlanner(ctx), finder: finder, reviewer: reviewer, pool: pool,
		accounts: watch.For(ctx, watch.Metadata(ctx, corev1.SchemeGroupVersion.WithKind("ServiceAccount"), identityOnly)),
		version:  kubeversion.New(ctx),
	}
	if pool != nil {
		d.set = d.set.WithClusters(pool.Connect)
	}
	var errs [3]error
	d.renderer, errs[0] = sandbox.For(ctx)
	d.charts, errs[1] = charts.New(ctx)
	d.settings, errs[2] = settings.Watch(ctx)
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
}

// Report is what a run found, beyond what it put in the Delivery and in the condition ComponentsApplied.
type Report struct {
	// Known is false if the run could not look. The status must then stay as it is.
	Known bool
	// Members are the objects that the components have made, or are to make.
	Members []membership.Member
	// InUse names further snapshots that must not be trimmed.
	InUse []string
}

// run is one reconcile of one instance.
type run struct {
	*Deliverer
	Instance
	// namespace and identity are of the owner, whose metadata may not be read while several clusters sync.
	namespace string
	identity  reconciler.Object
	account   access.Account
	// stored is the Delivery as the run found it.
	stored v1alpha1.Delivery
	plan   rollout.Plan
}

func (d *Deliverer) begin(in Instance) *run {
	namespace := in.Owner.GetNamespace()
	return &run{
		Deliverer: d, Instance: in, namespace: namespace, stored: *in.Delivery,
		identity: &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: in.Owner.GetName()}},
		account:  access.Account{Namespace: namespace, Name: in.ServiceAccount},
	}
}

// Deliver makes a snapshot the desired one, and brings each cluster as close to it as the rollout's plan allows. The
// report counts even beside an error, which is for Reconcile to return.
func (d *Deliverer) Deliver(ctx context.Context, in Instance, desired v1alpha1.Snapshot) (Report, error) {
	r := d.begin(in)
	in.Delivery.Desired = desired
	var err error
	if r.plan, err = d.planner.Plan(ctx, in.Owner, in.Delivery); err != nil {
		return r.unknown(err)
	}
	in.Delivery.RolledBack = r.plan.RolledBack()
	var placed targets.Placed
	if in.Placement != "" {
		if placed, err = d.pool.Placed(ctx, r.namespace, in.Placement); err != nil {
			return r.unknown(err)
		}
		if placed.Undecided != "" {
			return r.hold(ctx, Errorf(reasonNotPlaced, "%s", placed.Undecided))
		}
	}
	results, left, err := r.everywhere(ctx, placed)
	if err != nil {
		return r.unknown(err)
	}
	return r.conclude(ctx, results, left)
}

// Hold changes nothing, since cause keeps the owner from having a desired snapshot. It reports the cause and what runs.
// A cause that a retry may mend is returned instead.
//
// Only a rollout of the last desired snapshot goes on, or it could not take traffic off a bad canary.
func (d *Deliverer) Hold(ctx context.Context, in Instance, cause error) (Report, error) {
	r, p := d.begin(in), problemOf(cause)
	if p == nil {
		return r.unknown(cause)
	}
	if last := r.stored.Desired; last.Name != "" {
		plan, err := d.planner.Plan(ctx, in.Owner, in.Delivery)
		if err != nil {
			return r.unknown(err)
		}
		if plan.Governor() != "" && (plan.ID() != r.stored.ObservedPlan || short(r.stored.Clusters, last)) {
			report, err := d.Deliver(ctx, in, last)
			r.mark(ctx, p)
			return report, err
		}
	}
	return r.hold(ctx, p)
}

// Withdraw prunes what the owner has made in this cluster. Once nothing is left, the owner loses its finalizer.
func (d *Deliverer) Withdraw(ctx context.Context, in Instance) (Report, error) {
	r := d.begin(in)
	out := r.withdraw(ctx, r.local())
	if out.waiting {
		return r.unknown(out.err)
	}
	*in.Delivery = v1alpha1.Delivery{}
	r.mark(ctx, out.problem)
	return Report{Known: true, Members: out.members}, out.err
}

// unknown ends a run that could not look. What status says of another snapshot must not pass for the new one's.
func (r *run) unknown(err error) (Report, error) {
	if r.Delivery.Desired != r.stored.Desired {
		r.condition(Pending(reasonProgressing, "revision %s is not applied yet", r.Delivery.Desired.Revision))
	}
	return Report{}, err
}
