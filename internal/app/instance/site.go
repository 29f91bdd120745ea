package instance

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/trimtab-dev/trimtab/internal/app/membership"
	"github.com/trimtab-dev/trimtab/internal/app/targets"
	"github.com/trimtab-dev/trimtab/internal/render/charts"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
	"github.com/trimtab-dev/trimtab/pkg/children"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
)

// site is one cluster of an instance.
type site struct {
	name, version string
	set           *children.Set
}

func (s site) local() bool { return s.name == v1alpha1.LocalCluster }

func (r *run) local() site {
	return site{name: v1alpha1.LocalCluster, set: r.set.As(r.namespace, r.ServiceAccount)}
}

// result is what became of one cluster.
type result struct {
	v1alpha1.ClusterDelivery
	members []membership.Member
	// problem is nil once everything is applied.
	problem *Problem
	// waiting is set if a cache, a chart or a connection is not there yet, so that nothing new is known.
	waiting bool
	// err is what asks for another run.
	err error
}

// before returns what status had of a cluster.
func (r *run) before(cluster string) v1alpha1.ClusterDelivery {
	if i := slices.IndexFunc(r.stored.Clusters, func(c v1alpha1.ClusterDelivery) bool { return c.Name == cluster }); i >= 0 {
		return r.stored.Clusters[i]
	}
	return v1alpha1.ClusterDelivery{Name: cluster}
}

// planned returns a cluster's entry with nothing known yet.
func (r *run) planned(cluster string) v1alpha1.ClusterDelivery {
	c := v1alpha1.ClusterDelivery{Name: cluster, Status: v1alpha1.MemberInProgress, FinishedJobs: r.before(cluster).FinishedJobs}
	c.Snapshot, c.Canary = r.plan.Snapshots(cluster)
	return c
}

// interrupted reports whether an error only asks for patience. The fetcher runs the owner again by itself.
func interrupted(err error) (waiting bool, retry error) {
	if errors.Is(err, charts.ErrPending) {
		return true, nil
	}
	return err != nil && !targets.Failed(err), err
}

// deliver gives a cluster what the plan has for it.
func (r *run) deliver(ctx context.Context, s site) result {
	entry := r.planned(s.name)
	l, err := r.listed(ctx, s, entry)
	if err != nil {
		return r.refuse(ctx, s, entry, err)
	}
	if s.local() && len(l.items) == 0 {
		out := r.withdraw(ctx, s)
		if !out.waiting && out.problem == nil {
			entry.Status = v1alpha1.MemberReady
		}
		entry.Routed, entry.FinishedJobs = true, nil
		out.ClusterDelivery = entry
		return out
	}
	if s.local() {
		if err := r.checkAccount(ctx); err != nil {
			return r.refuse(ctx, s, entry, err)
		}
	}
	moving, err := r.moves(ctx, entry.Snapshot.Name)
	if err != nil {
		return r.refuse(ctx, s, entry, err)
	}
	return r.apply(ctx, s, entry, l, moving)
}

func (r *run) apply(ctx context.Context, s site, entry v1alpha1.ClusterDelivery, l *listing, moving bool) result {
	out := result{ClusterDelivery: entry}
	if moving || l.needsPeek() {
		// A cache that cannot be read fails the sync too, which explains it. Until then, what it hides is not healthy.
		if err := r.look(ctx, s, l, s.set.Peek); err != nil && !targets.Failed(err) {
			out.waiting, out.err = true, err
			return out
		}
		l.decide(moving, r.applied(entry))
	}
	err := r.look(ctx, s, l, s.set.Sync)
	if out.waiting, out.err = interrupted(err); out.waiting {
		return out
	}
	if l.unread {
		// The list was refused whole. What runs is what ran before.
		p, retry := r.explain(ctx, s, l, err)
		out = r.refuse(ctx, s, entry, p)
		out.err = errors.Join(out.err, retry)
		return out
	}
	out.problem, out.err = r.explain(ctx, s, l, err)
	out.problem = worse(out.problem, l.pending())
	out.Routed, out.FinishedJobs = l.routed(r.plan), l.finishedJobs()
	l.describe(&out)
	if l.releasable() {
		// The sync's own events do that, unless its writes changed nothing.
		out.err = errors.Join(out.err, reconciler.RequeueAfter(time.Second))
	}
	return out
}

// applied reports whether a cluster is to get just what it was given in full, with nothing else desired since.
func (r *run) applied(entry v1alpha1.ClusterDelivery) bool {
	current := r.stored.CurrentSnapshot
	return entry.Snapshot.Name == current && r.stored.Desired.Name == current && entry.Canary.Name == "" &&
		r.before(entry.Name).Snapshot.Name == current
}

// refuse reports a cluster that is given nothing because of cause.
func (r *run) refuse(ctx context.Context, s site, entry v1alpha1.ClusterDelivery, cause error) result {
	out := result{ClusterDelivery: entry, problem: problemOf(cause)}
	status := v1alpha1.MemberFailed
	if out.problem == nil {
		if out.waiting, out.err = interrupted(cause); out.waiting {
			return out
		}
		out.problem, status = Errorf(reasonRenderUnavailable, "%s", targets.Brief(cause.Error())), v1alpha1.MemberUnknown
	}
	r.observe(ctx, s, &out, r.stored.CurrentSnapshot)
	out.Status, out.Message = status, membership.Clip(out.problem.message)
	return out
}

// observe describes what runs in a cluster by the first of the snapshots that renders, and writes nothing. The cluster
// is Ready only if it runs just what its entry names.
func (r *run) observe(ctx context.Context, s site, out *result, snapshots ...string) {
	l, seen := newListing(nil, nil), ""
	for _, name := range snapshots {
		if name == "" {
			continue
		}
		components, err := r.render(ctx, s, name)
		if err == nil {
			l, seen = newListing(components, out.FinishedJobs), name
			break
		}
		if problemOf(err) == nil {
			waiting, retry := interrupted(err)
			out.waiting, out.err = out.waiting || waiting, errors.Join(out.err, retry)
		}
	}
	l.observing, l.keepUnlisted = true, true
	err := r.look(ctx, s, l, s.set.Peek)
	if l.unread && targets.Failed(err) {
		l, seen = &listing{observing: true, keepUnlisted: true}, ""
		err = r.look(ctx, s, l, s.set.Peek)
	}
	// The members say what is concealed, and a change to RBAC runs the owner again.
	waiting, retry := interrupted(errors.Join(slices.DeleteFunc(causesOf(err), isConcealed)...))
	out.waiting, out.err = out.waiting || waiting, errors.Join(out.err, retry)
	l.describe(out)
	if out.Status == v1alpha1.MemberReady && (err != nil || seen == "" || seen != out.Snapshot.Name || out.Canary.Name != "" || !l.settled()) {
		out.Status, out.Message = v1alpha1.MemberInProgress, "not applied in full"
	}
}

// withdraw prunes all that the owner has in this cluster.
func (r *run) withdraw(ctx context.Context, s site) (out result) {
	l := &listing{observing: true, keepUnlisted: true}
	err := r.look(ctx, s, l, s.set.Peek)
	switch {
	case err != nil:
	case len(l.unlisted) == 0:
		err = s.set.Release(ctx, r.Owner)
	default:
		if err = r.checkAccount(ctx); err == nil {
			_, err = s.set.Sync(ctx, r.Owner)
		}
	}
	if out.problem = problemOf(err); out.problem == nil {
		if out.waiting, out.err = interrupted(err); !out.waiting {
			out.problem, out.err = r.explain(ctx, s, l, err)
		}
	}
	if out.problem != nil {
		l.describe(&out)
	}
	return out
}

// syncer is a set's Peek or Sync.
type syncer func(context.Context, reconciler.Object, ...reconciler.Object) (children.Live, error)

// look hands the listing to a set, and judges what comes back.
func (r *run) look(ctx context.Context, s site, l *listing, sync syncer) error {
	live, err := sync(ctx, r.Owner, l.entries()...)
	if l.unread = live == nil && err != nil; l.unread {
		return err
	}
	if s.local() {
		err = errors.Join(err, r.conceal(ctx, live))
	}
	l.fill(live)
	for _, p := range l.parts {
		err = errors.Join(err, r.judge(ctx, l, p))
	}
	return err
}
