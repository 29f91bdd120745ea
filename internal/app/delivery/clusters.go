package delivery

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/trimtab-dev/trimtab/internal/app/membership"
	"github.com/trimtab-dev/trimtab/internal/app/targets"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
	"github.com/trimtab-dev/trimtab/pkg/children"
	"github.com/trimtab-dev/trimtab/pkg/health"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

// cluster is one of those that an instance is in.
type cluster struct {
	name, version string
	set           *children.Set
	// remote has a Target's credentials, and is nil for this cluster.
	remote *watch.Cluster
}

func (c cluster) local() bool { return c.remote == nil }

func (r *pass) local() cluster {
	return cluster{name: v1alpha1.LocalCluster, set: r.set.As(r.namespace, r.ServiceAccount)}
}

// errNotApplied tells the pool that a cluster has not taken over.
var errNotApplied = errors.New("not applied in full")

// everywhere delivers to this cluster or to the placed ones. It leaves the others once one of those is healthy, and
// returns their results apart.
func (r *pass) everywhere(ctx context.Context, placed targets.Placed) (results, left []result, err error) {
	if r.Placement == "" {
		return r.remotely(ctx, placed, []result{r.deliver(ctx, r.local())}, r.deliver, r.planned)
	}
	if results, left, err = r.remotely(ctx, placed, nil, r.deliver, r.planned); err != nil {
		return nil, nil, err
	}
	if tookOver(results) {
		return results, append(left, r.withdraw(ctx, r.local(), nil)), nil
	}
	return results, append(left, result{members: r.observe(ctx, r.local(), v1alpha1.ClusterDelivery{}).members}), nil
}

// tookOver reports whether the components are healthy somewhere, and applied in every cluster that answers.
func tookOver(results []result) bool {
	return slices.ContainsFunc(results, func(c result) bool { return c.Status == v1alpha1.MemberReady && !c.unobserved }) &&
		!slices.ContainsFunc(results, func(c result) bool { return c.unobserved || c.problem != nil && c.problem.reason != reasonClusterDown })
}

// remotely adds a result for each placed cluster: by visit if it answers, and otherwise from entry.
func (r *pass) remotely(ctx context.Context, placed targets.Placed, results []result,
	visit func(context.Context, cluster) result, entry func(cluster string) v1alpha1.ClusterDelivery,
) (all, left []result, err error) {
	if r.pool == nil {
		return results, nil, nil
	}
	// A chart's hooks run before its first object is created, and after its last has gone.
	released, err := r.site(r.local()).Clusters(ctx)
	released = slices.DeleteFunc(released, func(name string) bool { return name == v1alpha1.LocalCluster })
	if err != nil || len(placed.Targets)+len(r.set.Clusters(r.Owner))+len(released) == 0 {
		return results, nil, err
	}
	var mu sync.Mutex
	record := func(list *[]result, out result) {
		mu.Lock()
		defer mu.Unlock()
		*list = append(*list, out)
	}
	outcomes, err := r.pool.Sync(ctx, targets.Work{
		Owner: r.Owner, Set: r.set, Placed: placed, Visited: released, MayLeave: func() bool { return tookOver(results) },
		Sync: func(ctx context.Context, t targets.Target, in *children.Set) error {
			out := visit(ctx, cluster{t.Name, t.Version, in, t.Cluster})
			record(&results, out)
			if out.err != nil {
				return errNotApplied
			}
			return nil
		},
		Leave: func(ctx context.Context, t targets.Target, in *children.Set) (string, error) {
			record(&left, r.withdraw(ctx, cluster{t.Name, t.Version, in, t.Cluster}, nil))
			return "", nil
		},
	})
	for _, o := range outcomes {
		out := result{ClusterDelivery: entry(o.Name), err: o.Err}
		switch o.State {
		case targets.Synced:
			continue
		case targets.Leaving:
			reconciler.Eventf(ctx, "Leaving", "Target %s is no longer picked: %s", o.Name, o.Message)
			left = append(left, out)
			continue
		case targets.Waiting:
			out.unobserved = true
		default:
			out.problem = Errorf(reasonClusterDown, "%s", o.Message)
			out.Status, out.Message, out.Routed, out.Components = v1alpha1.MemberUnknown, membership.Clip(o.Message), false, nil
			out.members = membersIn(r.Members, o.Name)
			for i := range out.members {
				out.members[i].Health = health.Result{Status: health.Unknown, Message: "its cluster is unavailable"}
			}
		}
		// A connection that ended during a visit voids what that saw.
		results = append(slices.DeleteFunc(results, func(c result) bool { return c.Name == o.Name }), out)
	}
	byName := func(a, b result) int { return strings.Compare(a.Name, b.Name) }
	slices.SortFunc(results, byName)
	slices.SortStableFunc(left, byName)
	return results, left, err
}

// inPlace visits this cluster, and each other that the owner has objects in.
func (r *pass) inPlace(ctx context.Context, visit func(context.Context, cluster) result) ([]result, error) {
	results, _, err := r.remotely(ctx, targets.Placed{Undecided: "they stay where they are"}, []result{visit(ctx, r.local())}, visit, r.storedCluster)
	return results, err
}

// hold reports a problem, if any, and what runs. It writes nothing in any cluster.
func (r *pass) hold(ctx context.Context, p *Problem) (Report, error) {
	results, err := r.inPlace(ctx, func(ctx context.Context, c cluster) result {
		entry := r.storedCluster(c.name)
		if entry.Status == "" {
			return r.observe(ctx, c, entry)
		}
		return r.observe(ctx, c, entry, entry.Snapshot.Name, r.stored.CurrentSnapshot)
	})
	if err != nil {
		return r.unknown(err)
	}
	clusters := slices.Clone(r.stored.Clusters)
	for i := range results {
		out := &results[i]
		if out.unobserved {
			out.members = membersIn(r.Members, out.Name)
		} else if i := slices.IndexFunc(clusters, func(c v1alpha1.ClusterDelivery) bool { return c.Name == out.Name }); i >= 0 {
			clusters[i] = out.ClusterDelivery
		}
	}
	r.Delivery.Clusters = bounded(clusters)
	r.mark(ctx, p)
	return r.report(results)
}

// deletionPatience is how long a deletion keeps its order once the owner may leave objects behind.
const deletionPatience = 30 * time.Second

// finalize deletes the objects of an owner that is being deleted, in order, and returns nil once they have gone. Where
// that is refused or a cluster is down, the garbage collector and the set's own cleanup take over.
func (r *pass) finalize(ctx context.Context) error {
	if r.Owner.GetAnnotations()[children.OrphanAnnotation] != "" && time.Since(r.Owner.GetDeletionTimestamp().Time) >= deletionPatience {
		return r.site(r.local()).Forget(ctx)
	}
	results, err := r.inPlace(ctx, func(ctx context.Context, c cluster) result { return r.withdraw(ctx, c, nil) })
	for _, out := range results {
		switch p := out.condition(); {
		case out.unobserved:
			err = errors.Join(err, out.err, reconciler.RequeueAfter(deletionPatience))
		case p == nil || slices.Contains(refusals, p.reason):
		default:
			r.mark(ctx, &Problem{p.severity, p.reason, p.message + "; to stop waiting: " + r.orphanCommand()})
			Summarize(r.Status)
			err = errors.Join(err, out.err, reconciler.RequeueAfter(deletionPatience))
		}
	}
	if err != nil {
		return err
	}
	return r.site(r.local()).Forget(ctx)
}

func (r *pass) orphanCommand() string {
	resource := "applications"
	if _, ok := r.Owner.(*v1alpha1.ApplicationBinding); ok {
		resource = "applicationbindings"
	}
	return fmt.Sprintf("kubectl annotate --overwrite %s.trimtab.dev %s -n %s %s=unreachable", resource, r.Owner.GetName(), r.namespace, children.OrphanAnnotation)
}
