package instance

import (
	"context"
	"errors"
	"slices"

	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
)

// What status holds at most, over all clusters.
const (
	maxListedComponents = 256
	maxClusterMessages  = 64
)

// conclude puts the clusters' results in the Delivery and the condition.
func (r *run) conclude(ctx context.Context, results, left []result) (Report, error) {
	report := Report{Known: true, InUse: r.plan.InUse()}
	var problem *Problem
	var errs []error
	// silent is set if the condition may be about a cluster of which nothing new is known.
	silent, whole := false, true
	clusters := make([]v1alpha1.ClusterDelivery, len(results))
	for i, out := range results {
		if out.waiting {
			out.problem = nil
			if r.stands(out.ClusterDelivery) {
				if r.pool == nil {
					return Report{}, out.err
				}
				out.ClusterDelivery, out.members = r.before(out.Name), r.remembered(out.Name)
				silent = silent || out.Status != v1alpha1.MemberReady
			} else {
				out.ClusterDelivery, out.members = r.planned(out.Name), r.remembered(out.Name)
				out.Message = "not applied yet"
				out.problem = Pending(reasonProgressing, "revision %s is not applied yet", out.Snapshot.Revision)
			}
		}
		whole = whole && !out.waiting && out.problem == nil && out.Canary.Name == "" && out.Snapshot == results[0].Snapshot
		clusters[i], problem = out.ClusterDelivery, worse(problem, out.located())
		report.Members, errs = append(report.Members, out.members...), append(errs, out.err)
	}
	for _, out := range left {
		problem = worse(problem, out.located())
		report.Members, errs = append(report.Members, out.members...), append(errs, out.err)
	}

	r.Delivery.Clusters, r.Delivery.ObservedPlan = bounded(clusters), r.plan.ID()
	if whole && len(results) > 0 {
		r.Delivery.CurrentSnapshot, r.Delivery.CurrentRevision = results[0].Snapshot.Name, results[0].Snapshot.Revision
	}
	if problem != nil && !problem.routine || !silent {
		r.mark(ctx, worse(problem, r.heldBack(clusters)))
	}
	return report, errors.Join(errs...)
}

// stands reports whether what status has of a cluster answers the same question as this run would have.
func (r *run) stands(now v1alpha1.ClusterDelivery) bool {
	was := r.before(now.Name)
	return r.Status.ObservedGeneration == r.Owner.GetGeneration() && r.stored.Desired == r.Delivery.Desired &&
		r.stored.ObservedPlan == r.plan.ID() && was.Snapshot == now.Snapshot && was.Canary == now.Canary
}

// located returns the problem, naming any other cluster than this.
func (out *result) located() *Problem {
	if out.problem == nil || out.Name == "" || out.Name == v1alpha1.LocalCluster {
		return out.problem
	}
	p := *out.problem
	p.message = "cluster " + out.Name + ": " + p.message
	return &p
}

// short reports whether a cluster is being given anything but the desired snapshot.
func short(clusters []v1alpha1.ClusterDelivery, desired v1alpha1.Snapshot) bool {
	return slices.ContainsFunc(clusters, func(c v1alpha1.ClusterDelivery) bool { return c.Snapshot != desired || c.Canary.Name != "" })
}

func (r *run) heldBack(clusters []v1alpha1.ClusterDelivery) *Problem {
	if !short(clusters, r.Delivery.Desired) {
		return nil
	}
	if r.plan.Governor() == "" {
		return waitf("RolledBack", "revision %s was rolled back: change the spec, or create an ApplicationDeployment and retry", r.Delivery.Desired.Revision)
	}
	return waitf(reasonRollout, "ApplicationDeployment %s has not rolled out revision %s in full: trimtab rollout status %[1]s -n %[3]s",
		r.plan.Governor(), r.Delivery.Desired.Revision, r.namespace)
}

// bounded shares what status may hold among the clusters.
func bounded(clusters []v1alpha1.ClusterDelivery) []v1alpha1.ClusterDelivery {
	messages := 0
	for i := range clusters {
		c := &clusters[i]
		c.Components = telling(c.Components, maxListedComponents/len(clusters))
		if c.Message != "" {
			if messages++; messages > maxClusterMessages {
				c.Message, c.Components = "", slices.Clone(c.Components)
				for j := range c.Components {
					c.Components[j].Message = ""
				}
			}
		}
	}
	return clusters
}

// telling returns about share components, the unready ones first. It never drops the first unready canary, nor the first
// other unready one, since a rollout is gated on them.
func telling(components []v1alpha1.ComponentStatus, share int) []v1alpha1.ComponentStatus {
	if len(components) <= share {
		return components
	}
	var first, unready, ready []v1alpha1.ComponentStatus
	for _, c := range components {
		switch {
		case c.Status == v1alpha1.MemberReady && c.Canary:
			// A rollout tells by this that there is a canary.
			ready = slices.Insert(ready, 0, c)
		case c.Status == v1alpha1.MemberReady:
			ready = append(ready, c)
		case slices.ContainsFunc(first, func(f v1alpha1.ComponentStatus) bool { return f.Canary == c.Canary }):
			unready = append(unready, c)
		default:
			first = append(first, c)
		}
	}
	return slices.Concat(first, unready, ready)[:max(share, len(first))]
}
