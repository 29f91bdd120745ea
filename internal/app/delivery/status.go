package delivery

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/trimtab-dev/trimtab/internal/app/membership"
	"github.com/trimtab-dev/trimtab/internal/app/plan"
	"github.com/trimtab-dev/trimtab/internal/app/rollout"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
	"github.com/trimtab-dev/trimtab/pkg/health"
)

// result is what became of one cluster.
type result struct {
	v1alpha1.ClusterDelivery
	members  []membership.Member
	retained []string
	// problem is nil once everything is applied. lingering is what is wrong even so: it keeps the owner from being Ready,
	// but is no reason to roll a revision back.
	problem, lingering *Problem
	// unobserved is set if a cache, a chart or a connection is not there yet, so that nothing new is known.
	unobserved bool
	// err asks for another reconcile.
	err error
}

// describe returns a cluster's result from its state after a sync, and the fault that the sync met, if any.
func describe(entry v1alpha1.ClusterDelivery, state plan.State, fault *Problem, stage rollout.Plan) result {
	out, steps := result{ClusterDelivery: entry, problem: fault}, plan.Make(state)
	switch wait := steps.Wait(); {
	case fault != nil && wait != nil && wait.Obstacle != "":
		out.problem = Errorf(fault.reason, "%s; %s", fault.message, wait.Obstacle)
	case fault != nil:
	case wait != nil && wait.Reason != plan.ReasonDeleting:
		out.problem = waitf(wait.Reason, "%s", wait)
	case slices.ContainsFunc(state.Components, (*plan.Component).NeedsWrite):
		out.problem = waitf(reasonProgressing, "revision %s is being applied", entry.Snapshot.Revision)
	case wait != nil:
		out.lingering = waitf(wait.Reason, "%s", wait)
	case slices.ContainsFunc(steps, func(s plan.Step) bool { return s.Action == plan.Prune }):
		out.lingering = waitf(plan.ReasonDeleting, "objects are yet to be pruned")
	}
	out.list(state, steps)
	if out.Status == v1alpha1.MemberReady && out.problem != nil {
		out.Status, out.Message = v1alpha1.MemberInProgress, membership.Clip(out.problem.message)
	}
	out.Routed = !slices.ContainsFunc(state.Components, func(c *plan.Component) bool {
		return !c.Retiring && slices.ContainsFunc(c.Objects, func(o *plan.Object) bool {
			return rollout.IsRoute(o.Ref.GroupKind) && (!o.UpToDate || o.Live == nil || !stage.Routed(o.Content()))
		})
	})
	return out
}

// list fills in the members and the health. An object that the steps hold says what it waits for.
func (out *result) list(state plan.State, steps plan.Plan) {
	waits := map[*plan.Object]*plan.Wait{}
	for _, s := range steps {
		if s.Wait != nil && s.Manifest != nil {
			waits[s.Object] = s.Wait
		}
	}
	var remote, where string
	if out.Name != v1alpha1.LocalCluster && out.Name != "" {
		remote, where = out.Name, " in cluster "+out.Name
	}
	add := func(o *plan.Object, m membership.Member) {
		m.Ref, m.Cluster, m.Object = o.Ref, remote, o.Live
		out.members = append(out.members, m)
	}
	worst := health.Result{Status: health.Ready}
	out.Components, out.members = nil, make([]membership.Member, 0, len(steps))
	for _, c := range state.Components {
		if c.Retiring {
			continue
		}
		whole := c.Health
		for _, o := range c.Objects {
			own := o.Health
			if wait := waits[o]; wait != nil {
				own = health.Result{Status: health.InProgress, Message: membership.Clip(wait.Message)}
				whole = own
			}
			add(o, membership.Member{Health: own, Component: c.Request.Name, Canary: c.Canary})
		}
		out.Components = append(out.Components, v1alpha1.ComponentStatus{
			Name: c.Request.Name, Canary: c.Canary, Status: v1alpha1.MemberStatus(whole.Status), Message: whole.Message,
		})
		if membership.Worse(whole, worst) {
			worst = health.Result{Status: whole.Status, Message: "component " + c.Request.Name + ": " + whole.Message}
		}
	}
	for _, o := range state.Leftovers {
		if o.Retained {
			out.retained = append(out.retained, o.Ref.String()+where)
		} else {
			add(o, membership.Member{Health: o.Health})
		}
	}
	out.Status, out.Message = v1alpha1.MemberStatus(worst.Status), membership.Clip(worst.Message)
}

// condition returns what keeps the cluster from being done, and names it unless it is this one.
func (out *result) condition() *Problem {
	p := cmp.Or(out.problem, out.lingering)
	if p == nil || out.Name == v1alpha1.LocalCluster {
		return p
	}
	return &Problem{p.severity, p.reason, "cluster " + out.Name + ": " + p.message}
}

// conclude puts the clusters' results in the status.
func (r *pass) conclude(ctx context.Context, results, left []result) (Report, error) {
	// undescribed is set if the condition may be about a cluster of which nothing new is known.
	undescribed := false
	for i := range results {
		switch out := &results[i]; {
		case !out.unobserved:
		case !r.isCurrent(out.ClusterDelivery):
			out.ClusterDelivery, out.members = r.planned(out.Name), membersIn(r.Members, out.Name)
			out.Message, out.problem = "not applied yet", notApplied(out.Snapshot)
		case r.pool == nil:
			return Report{}, out.err
		default:
			out.ClusterDelivery, out.members, out.problem = r.storedCluster(out.Name), membersIn(r.Members, out.Name), nil
			undescribed = undescribed || out.Status != v1alpha1.MemberReady
		}
	}
	problem := update(r.Delivery, r.rollout, r.namespace, results, left)
	if !undescribed || problem != nil && problem.severity == fault {
		r.mark(ctx, problem)
	}
	return r.report(slices.Concat(results, left))
}

// isCurrent reports whether the cluster's stored status is for what it is being given now.
func (r *pass) isCurrent(now v1alpha1.ClusterDelivery) bool {
	was := r.storedCluster(now.Name)
	return r.Status.ObservedGeneration == r.Owner.GetGeneration() && r.stored.Desired == r.Delivery.Desired &&
		r.stored.ObservedPlan == r.rollout.ID() && was.Snapshot == now.Snapshot && was.Canary == now.Canary
}

func (r *pass) report(results []result) (Report, error) {
	r.markRetained(results...)
	report := Report{Known: true, InUse: r.rollout.InUse()}
	var errs []error
	for _, out := range results {
		report.Members, errs = append(report.Members, out.members...), append(errs, out.err)
	}
	return report, errors.Join(errs...)
}

// update brings a Delivery up to date with the results of its clusters and of those being left. It returns why the
// desired snapshot is not applied in full, or nil.
func update(d *v1alpha1.Delivery, stage rollout.Plan, namespace string, results, left []result) (problem *Problem) {
	applied := len(results) > 0
	clusters := make([]v1alpha1.ClusterDelivery, len(results))
	for i, out := range results {
		applied = applied && !out.unobserved && out.problem == nil && out.Canary.Name == "" && out.Snapshot == results[0].Snapshot
		clusters[i] = out.ClusterDelivery
	}
	d.Clusters, d.ObservedPlan = bounded(clusters), stage.ID()
	if applied {
		d.CurrentSnapshot, d.CurrentRevision = results[0].Snapshot.Name, results[0].Snapshot.Revision
	}
	for _, out := range slices.Concat(results, left) {
		problem = worse(problem, out.condition())
	}
	switch {
	case problem != nil || !behind(clusters, d.Desired):
		return problem
	case stage.Governor() == "":
		return waitf(reasonRolledBack, "revision %s was rolled back: change the spec, or create an ApplicationDeployment and retry", d.Desired.Revision)
	}
	return waitf(reasonRollout, "ApplicationDeployment %s has not rolled out revision %s in full: trimtab rollout status %[1]s -n %[3]s",
		stage.Governor(), d.Desired.Revision, namespace)
}

// behind reports whether a cluster is being given anything but the desired snapshot.
func behind(clusters []v1alpha1.ClusterDelivery, desired v1alpha1.Snapshot) bool {
	return slices.ContainsFunc(clusters, func(c v1alpha1.ClusterDelivery) bool { return c.Snapshot != desired || c.Canary.Name != "" })
}

func clusterIn(d *v1alpha1.Delivery, name string) v1alpha1.ClusterDelivery {
	if i := slices.IndexFunc(d.Clusters, func(c v1alpha1.ClusterDelivery) bool { return c.Name == name }); i >= 0 {
		return d.Clusters[i]
	}
	return v1alpha1.ClusterDelivery{Name: name}
}

// membersIn returns those of a status's members that are in a cluster.
func membersIn(listed []v1alpha1.Member, cluster string) (members []membership.Member) {
	for _, m := range listed {
		if cmp.Or(m.Cluster, v1alpha1.LocalCluster) == cluster {
			members = append(members, membership.FromStatus(m))
		}
	}
	return members
}
