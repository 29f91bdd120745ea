package instance

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/trimtab-dev/trimtab/internal/app/membership"
	"github.com/trimtab-dev/trimtab/internal/app/targets"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
	"github.com/trimtab-dev/trimtab/pkg/children"
	"github.com/trimtab-dev/trimtab/pkg/health"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
)

// errNotApplied tells the pool that a cluster has not taken over.
var errNotApplied = errors.New("not applied in full")

// everywhere delivers to this cluster or to the placed ones. It leaves the others once one of those is healthy, and
// returns what it has to say of them apart.
func (r *run) everywhere(ctx context.Context, placed targets.Placed) (results, left []result, err error) {
	if r.Placement == "" {
		results = []result{r.deliver(ctx, r.local())}
		if r.pool == nil || len(r.set.Clusters(r.Owner)) == 0 {
			return results, nil, nil
		}
	}
	results, left, err = r.remotely(ctx, placed, results, r.deliver, r.planned)
	if err != nil || r.Placement == "" {
		return results, left, err
	}
	var home result
	if tookOver(results) {
		home = r.withdraw(ctx, r.local())
	} else if l := (&listing{observing: true, keepUnlisted: true}); r.look(ctx, r.local(), l, r.local().set.Peek) == nil {
		l.describe(&home)
	}
	return results, append(left, home), nil
}

// tookOver reports whether the components are healthy somewhere, and applied in every cluster that answers.
func tookOver(results []result) bool {
	return slices.ContainsFunc(results, func(c result) bool { return c.Status == v1alpha1.MemberReady && !c.waiting }) &&
		!slices.ContainsFunc(results, func(c result) bool { return c.waiting || c.problem != nil && c.problem.reason != reasonClusterDown })
}

// remotely adds a result for each placed cluster: by visit if it answers, and otherwise from entry.
func (r *run) remotely(ctx context.Context, placed targets.Placed, results []result,
	visit func(context.Context, site) result, entry func(cluster string) v1alpha1.ClusterDelivery,
) (all, left []result, err error) {
	var mu sync.Mutex
	outcomes, err := r.pool.Sync(ctx, targets.Work{
		Owner: r.Owner, Set: r.set, Placed: placed, MayLeave: func() bool { return tookOver(results) },
		Sync: func(ctx context.Context, target targets.Target, in *children.Set) error {
			out := visit(ctx, site{target.Name, target.Version, in})
			mu.Lock()
			defer mu.Unlock()
			if results = append(results, out); out.err != nil {
				return errNotApplied
			}
			return nil
		},
	})
	for _, o := range outcomes {
		if o.State == targets.Synced {
			continue
		}
		// A session that ended under a visit voids what that saw.
		results = slices.DeleteFunc(results, func(c result) bool { return c.Name == o.Name })
		out := result{ClusterDelivery: entry(o.Name), err: o.Err}
		switch o.State {
		case targets.Leaving:
			if targets.Failed(o.Err) {
				out.problem = Errorf(reasonApplyFailed, "leaving the cluster: %s", o.Message)
			}
			reconciler.Eventf(ctx, "Leaving", "Target %s is no longer picked: %s", o.Name, o.Message)
			left = append(left, out)
			continue
		case targets.Waiting:
			out.waiting = true
		default:
			out.problem = Errorf(reasonClusterDown, "%s", o.Message)
			out.Status, out.Message, out.Routed, out.Components = v1alpha1.MemberUnknown, membership.Clip(o.Message), false, nil
			out.members = r.remembered(o.Name)
			for i := range out.members {
				out.members[i].Health = health.Result{Status: health.Unknown, Message: "its cluster is unavailable"}
			}
		}
		results = append(results, out)
	}
	slices.SortFunc(results, func(a, b result) int { return strings.Compare(a.Name, b.Name) })
	return results, left, err
}

// remembered returns the members that status lists in a cluster.
func (r *run) remembered(cluster string) (members []membership.Member) {
	for _, m := range r.Members {
		if m.Cluster == cluster || m.Cluster == "" && cluster == v1alpha1.LocalCluster {
			members = append(members, membership.FromStatus(m))
		}
	}
	return members
}

// hold reports a problem and what runs, and writes nothing in any cluster.
func (r *run) hold(ctx context.Context, p *Problem) (Report, error) {
	observe := func(ctx context.Context, s site) result {
		out := result{ClusterDelivery: r.before(s.name)}
		out.Components, out.Routed = nil, false
		if out.Status == "" {
			r.observe(ctx, s, &out)
		} else {
			r.observe(ctx, s, &out, out.Snapshot.Name, r.stored.CurrentSnapshot)
		}
		return out
	}
	results := []result{observe(ctx, r.local())}
	if r.pool != nil && len(r.set.Clusters(r.Owner)) > 0 {
		var err error
		if results, _, err = r.remotely(ctx, targets.Placed{Undecided: p.message}, results, observe, r.before); err != nil {
			return r.unknown(err)
		}
	}

	report := Report{Known: true}
	var errs []error
	clusters := slices.Clone(r.stored.Clusters)
	for _, out := range results {
		if errs = append(errs, out.err); out.waiting {
			report.Members = append(report.Members, r.remembered(out.Name)...)
			continue
		}
		report.Members = append(report.Members, out.members...)
		if i := slices.IndexFunc(clusters, func(c v1alpha1.ClusterDelivery) bool { return c.Name == out.Name }); i >= 0 {
			clusters[i] = out.ClusterDelivery
		}
	}
	r.Delivery.Clusters = bounded(clusters)
	r.mark(ctx, p)
	return report, errors.Join(errs...)
}
