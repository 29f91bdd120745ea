package delivery

import (
	"context"
	"errors"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/trimtab-dev/trimtab/internal/app/membership"
	"github.com/trimtab-dev/trimtab/internal/app/plan"
	"github.com/trimtab-dev/trimtab/internal/app/targets"
	"github.com/trimtab-dev/trimtab/internal/render"
	"github.com/trimtab-dev/trimtab/internal/render/charts"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
	"github.com/trimtab-dev/trimtab/pkg/children"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
)

// deliver gives a cluster what the rollout has for it.
func (r *pass) deliver(ctx context.Context, c cluster) result {
	entry := r.planned(c.name)
	o, err := r.arrange(ctx, c, entry)
	if err != nil {
		return r.refuse(ctx, c, entry, err)
	}
	return r.sync(ctx, c, entry, o)
}

// withdraw prunes all that the owner has in a cluster.
func (r *pass) withdraw(ctx context.Context, c cluster, successor *plan.Successor) result {
	return r.sync(ctx, c, v1alpha1.ClusterDelivery{Name: c.name}, &Observer{Successor: successor})
}

// arrange renders a cluster's snapshots, side by side during traffic steps.
func (r *pass) arrange(ctx context.Context, c cluster, entry v1alpha1.ClusterDelivery) (*Observer, error) {
	var hooks phases
	first := role{deliver: true, hooks: true, hasCanary: entry.Canary.Name != ""}
	second := role{deliver: true, hooks: r.rollout.Stepping(c.name), canary: true}
	if entry.Canary.Name != "" && r.rollout.Promoted(c.name) {
		first, second = role{}, role{deliver: true, hooks: true}
	}
	stable, err := r.renderFor(ctx, c, entry.Snapshot.Name, first, &hooks)
	if err != nil {
		return nil, err
	}
	current := r.stored.CurrentSnapshot
	previous := current
	if entry.Snapshot.Name == current {
		// A revision that is rolled back may have replaced the current one in some clusters.
		previous = r.Delivery.Desired.Name
	}
	o := &Observer{
		Renderer: r.renderer, FinishedJobs: entry.FinishedJobs, phases: hooks, provisional: r.rollout.Provisional(r.Delivery.Desired),
		Applied: entry.Snapshot.Name == current && r.stored.Desired.Name == current && entry.Canary.Name == "" && r.storedCluster(c.name).Snapshot.Name == current,
		Previous: func() ([]render.Component, error) {
			if previous == "" {
				return nil, nil
			}
			return r.render(ctx, c, previous)
		},
	}
	var candidate []render.Component
	var existing []*unstructured.Unstructured
	if entry.Canary.Name != "" {
		if candidate, err = r.renderFor(ctx, c, entry.Canary.Name, second, &o.phases); err != nil {
			if pending(err) || !r.rollout.Draining(c.name) {
				return nil, err
			}
			// A candidate that no longer renders must still lose its requests, and its canary stays until it has.
			candidate, o.Successor = nil, &plan.Successor{Until: "its requests have returned to the primary"}
		}
		// Any other failure recurs in sync, which explains it.
		live, err := c.set.Plan(ctx, r.Owner)
		if pending(err) {
			return nil, err
		}
		for _, child := range live {
			if child.Object != nil {
				existing = append(existing, plan.Unstructured(child.Object, child.Kind))
			}
		}
	}
	o.Components, err = r.rollout.Arrange(c.name, stable, candidate, existing)
	return o, err
}

// sync plans from the live objects, executes the plan, and describes what came of it.
func (r *pass) sync(ctx context.Context, c cluster, entry v1alpha1.ClusterDelivery, o *Observer) result {
	live, state, err := r.look(ctx, c, o)
	if pending(err) {
		return unobserved(entry, err)
	}
	hooks := &o.phases
	if err == nil {
		if err := hooks.findDeparting(ctx, r.site(c)); err != nil {
			return r.refuse(ctx, c, entry, err)
		}
	}
	if c.local() && len(live) == 0 && err == nil && hooks.empty() {
		// With no objects, the owner needs neither a ServiceAccount nor a finalizer.
		out := describe(entry, state, nil, r.rollout)
		out.err = c.set.Release(ctx, r.Owner)
		return out
	}
	if c.local() {
		if err := r.checkAccount(ctx); err != nil {
			return r.refuse(ctx, c, entry, err)
		}
	}
	hooks.before(ctx, state)
	steps := plan.Make(state)
	if live != nil || err == nil {
		o.keepAdoptedPods(ctx, r.Owner, c.set, state)
		entries := execute(steps, live, o.Entries())
		if err != nil {
			// What could not be seen has no place in the order.
			entries = append(entries, children.HoldMatching(nil))
		}
		live, err = c.set.Sync(ctx, r.Owner, entries...)
		live = slices.DeleteFunc(live, func(child children.Child) bool { return child.Outcome == children.Pruned })
		if state, err = r.stateOf(ctx, c, o, live, err); pending(err) {
			return unobserved(entry, err)
		}
	}
	fault, retry := r.explain(ctx, c, state, live, err)
	if live == nil && fault != nil {
		// The list was refused whole, so what runs is what ran before.
		out := r.refuse(ctx, c, entry, fault)
		out.err = errors.Join(out.err, retry)
		return out
	}
	hooks.after(ctx, state, err == nil)
	out := describe(entry, state, fault, r.rollout)
	out.FinishedJobs, out.err = o.listedJobs(), retry
	hooks.describe(&out)
	if out.lingering == nil {
		out.lingering = contested(live)
	}
	if plan.Make(state).Releases(steps) {
		// The sync's own events queue the owner, unless its writes changed nothing.
		out.err = errors.Join(out.err, reconciler.RequeueAfter(time.Second))
	}
	return out
}

// execute turns a plan into a list for Sync. The steps are in the order of live, which begins with the entries.
func execute(steps plan.Plan, live children.Live, entries []reconciler.Object) []reconciler.Object {
	for i, step := range steps {
		switch {
		case step.Action == plan.Retain && live[i].Outcome == children.Pruned:
			entries = append(entries, children.Hold(identityOf(live[i])))
		case step.Action != plan.Hold:
		case step.Manifest != nil:
			entries[i] = children.Hold(entries[i])
		default:
			entries = append(entries, children.Hold(identityOf(live[i])))
		}
	}
	return entries
}

// look observes a cluster, and writes nothing. live is nil beside an error if nothing was seen.
func (r *pass) look(ctx context.Context, c cluster, o *Observer) (children.Live, plan.State, error) {
	live, err := o.Plan(ctx, r.Owner, c.set.Plan)
	state, err := r.stateOf(ctx, c, o, live, err)
	return live, state, err
}

// stateOf describes what a set returned, and adds to its error.
func (r *pass) stateOf(ctx context.Context, c cluster, o *Observer, live children.Live, err error) (plan.State, error) {
	if live == nil && err != nil {
		return plan.State{}, err
	}
	if c.local() {
		err = errors.Join(err, r.conceal(ctx, live))
	}
	state, unjudged := o.State(ctx, live)
	return state, errors.Join(err, unjudged)
}

// refuse reports a cluster that is given nothing because of cause.
func (r *pass) refuse(ctx context.Context, c cluster, entry v1alpha1.ClusterDelivery, cause error) result {
	if pending(cause) {
		return unobserved(entry, cause)
	}
	out := r.observe(ctx, c, entry, r.stored.CurrentSnapshot)
	if out.Status, out.problem = v1alpha1.MemberFailed, problemOf(cause); out.problem == nil {
		out.Status, out.problem = v1alpha1.MemberUnknown, Errorf(reasonRenderUnavailable, "%s", targets.Brief(cause.Error()))
		out.err = errors.Join(out.err, cause)
	}
	out.Message = membership.Clip(out.problem.message)
	return out
}

// observe describes what runs in a cluster by the first of the snapshots that renders, and writes nothing. The cluster
// is Ready only if it runs what its entry names.
func (r *pass) observe(ctx context.Context, c cluster, entry v1alpha1.ClusterDelivery, snapshots ...string) result {
	o, seen := &Observer{Renderer: r.renderer, FinishedJobs: entry.FinishedJobs, asItIs: true}, ""
	var errs []error
	for _, name := range slices.DeleteFunc(snapshots, func(name string) bool { return name == "" }) {
		components, err := r.render(ctx, c, name)
		if err == nil {
			o.Components, seen = components, name
			break
		}
		if problemOf(err) == nil {
			errs = append(errs, err)
		}
	}
	live, state, err := r.look(ctx, c, o)
	if live == nil && children.Classify(err).Failed() {
		o.Components, seen = nil, ""
		_, state, err = r.look(ctx, c, o)
	}
	if errs = append(errs, err); slices.ContainsFunc(errs, pending) {
		return unobserved(entry, errors.Join(errs...))
	}
	out := result{ClusterDelivery: entry, err: errors.Join(errs...)}
	out.Routed = false
	out.list(state, nil)
	// While suspended, drift is expected and health alone counts.
	drifted := r.SuspendedBy == "" && slices.ContainsFunc(state.Components, (*plan.Component).NeedsWrite)
	if out.Status == v1alpha1.MemberReady && (err != nil || seen == "" || seen != entry.Snapshot.Name || entry.Canary.Name != "" || drifted) {
		out.Status, out.Message = v1alpha1.MemberInProgress, "not applied in full"
	}
	return out
}

// pending reports whether an error only says that a cache or a chart is not there yet.
func pending(err error) bool {
	return errors.Is(err, charts.ErrPending) || children.Classify(err) == children.Pending
}

// unobserved is the result of a cluster of which nothing new is known. The chart fetcher queues the owner by itself.
func unobserved(entry v1alpha1.ClusterDelivery, err error) result {
	if errors.Is(err, charts.ErrPending) {
		err = nil
	}
	return result{ClusterDelivery: entry, unobserved: true, err: err}
}

// storedCluster returns what status had of a cluster.
func (r *pass) storedCluster(name string) v1alpha1.ClusterDelivery { return clusterIn(&r.stored, name) }

// planned returns a cluster's entry with nothing observed yet.
func (r *pass) planned(name string) v1alpha1.ClusterDelivery {
	c := v1alpha1.ClusterDelivery{Name: name, Status: v1alpha1.MemberInProgress, FinishedJobs: r.storedCluster(name).FinishedJobs}
	c.Snapshot, c.Canary = r.rollout.Snapshots(name)
	return c
}
