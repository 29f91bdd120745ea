// Package rollout decides how an Application or a binding reaches its desired revision.
//
//   - [Advance] is a pure function from an ApplicationDeployment and its owner's report to the next status. That status
//     is the whole state, so a crash at any point resumes.
//   - A [Plan] is that status as the owner's reconciler reads it. It never runs ahead of the status.
//   - A report counts only if it answers the present plan.
//   - Requests move only to what has been reported healthy, and a canary goes only after its requests have.
package rollout

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
	trimtabv1alpha1 "github.com/trimtab-dev/trimtab/pkg/client/clientset/versioned/typed/trimtab/v1alpha1"
	"github.com/trimtab-dev/trimtab/pkg/client/injection/client"
	deploymentinformer "github.com/trimtab-dev/trimtab/pkg/client/injection/informers/trimtab/v1alpha1/applicationdeployment"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

// Planner finds the ApplicationDeployment that governs an owner. Its reads are tracked.
type Planner struct {
	deployments watch.Lister[*v1alpha1.ApplicationDeployment]
	client      trimtabv1alpha1.TrimtabV1alpha1Interface
}

// NewPlanner is for a controller's constructor.
func NewPlanner(ctx context.Context) *Planner {
	return &Planner{watch.For(ctx, deploymentinformer.Get(ctx)), client.Get(ctx).TrimtabV1alpha1()}
}

// Governor returns the ApplicationDeployment that governs an Application or a binding, or nil. Of several, it is the
// one that has already begun to, or else the oldest.
func (p *Planner) Governor(ctx context.Context, owner reconciler.Object) (*v1alpha1.ApplicationDeployment, error) {
	all, err := p.deployments.List(ctx, owner.GetNamespace(), nil)
	if err != nil {
		return nil, fmt.Errorf("listing ApplicationDeployments: %w", err)
	}
	_, binding := owner.(*v1alpha1.ApplicationBinding)
	var best *v1alpha1.ApplicationDeployment
	for _, d := range all {
		name := d.Spec.Application
		if binding {
			name = d.Spec.Binding
		}
		if name == owner.GetName() && (best == nil || precedes(d, best, owner)) {
			best = d
		}
	}
	return best, nil
}

func precedes(a, b *v1alpha1.ApplicationDeployment, owner reconciler.Object) bool {
	if begun := a.Status.OwnerUID == owner.GetUID(); begun != (b.Status.OwnerUID == owner.GetUID()) {
		return begun
	}
	return a.CreationTimestamp.Before(&b.CreationTimestamp)
}

// Plan says what each cluster of an Application or a binding should run now. delivery is the owner's stored one, with
// Desired brought up to date. While that is not the stable snapshot, it annotates the owner for a restore.
func (p *Planner) Plan(ctx context.Context, owner reconciler.Object, delivery *v1alpha1.Delivery) (Plan, error) {
	d, err := p.Governor(ctx, owner)
	if err != nil {
		return Plan{}, err
	}
	plan := planOf(d, Owner{UID: owner.GetUID(), Delivery: restored(owner, delivery)})
	return plan, p.annotate(ctx, owner, v1alpha1.RolledBack{Candidate: delivery.Desired, Stable: plan.stable})
}

// Plan is what each cluster should run, at one step of a rollout.
type Plan struct {
	id, governor, route string
	stable, candidate   v1alpha1.Snapshot
	clusters            []v1alpha1.ClusterRollout
	// borrows is set if the route is not among the components' objects.
	borrows bool
	// rollingBack is set once the candidate has been given up.
	rollingBack bool
	rolledBack  *v1alpha1.RolledBack
}

func planOf(d *v1alpha1.ApplicationDeployment, owner Owner) Plan {
	desired := owner.Delivery.Desired
	if d != nil && d.Status.OwnerUID == owner.UID && d.Status.Stable.Name != "" {
		s := &d.Status
		p := Plan{
			id: planID(d, s.Sequence), governor: d.Name, route: s.Route, borrows: s.ExistingRoute != "",
			stable: s.Stable, candidate: s.Candidate, clusters: s.Clusters, rollingBack: s.Rollback != nil,
		}
		if rejected(s.Rollback) && s.Candidate == desired {
			p.rolledBack = &v1alpha1.RolledBack{Candidate: s.Candidate, Stable: s.Stable}
		}
		return p
	}
	p := Plan{stable: desired, rolledBack: owner.rolledBack()}
	if d != nil {
		p.id, p.governor, p.stable = planID(d, 0), d.Name, cmp.Or(running(owner.Delivery), desired)
	}
	if p.rolledBack != nil {
		p.stable = p.rolledBack.Stable
	}
	return p
}

// planID differs for each step of each ApplicationDeployment. Sequence 0 is the time before it has a stable revision.
func planID(d *v1alpha1.ApplicationDeployment, sequence int64) string {
	return fmt.Sprintf("%s/%d", d.UID, sequence)
}

// running returns what an owner has deployed so far, or nothing. A revision that one dead cluster keeps from being
// current still counts, or governing an owner would take all the others back.
func running(delivery *v1alpha1.Delivery) v1alpha1.Snapshot {
	if i := slices.IndexFunc(delivery.Clusters, func(c v1alpha1.ClusterDelivery) bool { return c.Status == v1alpha1.MemberReady }); i >= 0 {
		ready := delivery.Clusters[i].Snapshot
		mixed := slices.ContainsFunc(delivery.Clusters, func(c v1alpha1.ClusterDelivery) bool { return c.Snapshot != ready })
		if !mixed || delivery.CurrentSnapshot == "" {
			return ready
		}
	}
	return v1alpha1.Snapshot{Name: delivery.CurrentSnapshot, Revision: delivery.CurrentRevision}
}

// ID goes into Delivery.ObservedPlan, together with the Clusters that the plan led to. It is empty if nothing governs.
func (p Plan) ID() string { return p.id }

// Governor is the name of the ApplicationDeployment, or empty.
func (p Plan) Governor() string { return p.governor }

// RolledBack goes into Delivery.RolledBack, where it outlives the ApplicationDeployment.
func (p Plan) RolledBack() *v1alpha1.RolledBack { return p.rolledBack }

// Routed reports whether a live HTTPRoute is in force: see [Unrouted].
func (p Plan) Routed(route *unstructured.Unstructured) bool {
	return Unrouted(route, p.rollingBack) == ""
}

// Snapshots returns what to render for a cluster and hand to [Plan.Arrange]. canary is zero outside traffic steps.
func (p Plan) Snapshots(cluster string) (primary, canary v1alpha1.Snapshot) {
	switch p.cluster(cluster).Stage {
	case "":
		return p.stable, v1alpha1.Snapshot{}
	case v1alpha1.StageUpdated:
		return p.candidate, v1alpha1.Snapshot{}
	default:
		return p.stable, p.candidate
	}
}

// Provisional reports whether the clusters may yet go to another revision without a new request, forward or back. What
// holds data must not be pruned until then.
func (p Plan) Provisional(desired v1alpha1.Snapshot) bool {
	return p.stable != desired || p.candidate.Name != ""
}

// Stepping reports whether a cluster's canary is on its way to promotion.
func (p Plan) Stepping(cluster string) bool { return p.cluster(cluster).Stage == v1alpha1.StageCanary }

// Draining reports whether a cluster's canary only waits for its requests to leave. [Plan.Arrange] can then do without
// the candidate, provided that nothing is pruned.
func (p Plan) Draining(cluster string) bool {
	return p.cluster(cluster).Stage == v1alpha1.StageDraining
}

// InUse names the snapshots that must not be trimmed.
func (p Plan) InUse() []string {
	return slices.DeleteFunc([]string{p.stable.Name, p.candidate.Name}, func(name string) bool { return name == "" })
}

func (p Plan) cluster(name string) v1alpha1.ClusterRollout {
	if i := slices.IndexFunc(p.clusters, func(c v1alpha1.ClusterRollout) bool { return c.Name == name }); i >= 0 {
		return p.clusters[i]
	}
	return v1alpha1.ClusterRollout{}
}
