package targets

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"time"

	"knative.dev/pkg/logging"

	"github.com/trimtab-dev/trimtab/pkg/children"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
)

const (
	// headStart is how long a cluster has to itself before the next is begun. Settled clusters need less, so they run in
	// order and on one core.
	headStart = time.Millisecond
	// busyRetry is when a reconcile that found a lane full tries again.
	busyRetry = 500 * time.Millisecond
)

// Work is one owner's business in other clusters.
type Work struct {
	// Owner is the object being reconciled.
	Owner reconciler.Object
	// Set has [Pool.Connect] as its Connector.
	Set *children.Set
	// Placed is where the children belong. If it is Undecided, they are kept up to date where they are.
	Placed Placed
	// Visited names clusters that are to be left even if the Set has no children there, as long as their Targets exist.
	Visited []string
	// Sync is called for each of those clusters that answers, with Set.In(target.Name). Calls are concurrent, and must
	// not read the owner's metadata, which another cluster's sync may be changing.
	Sync func(ctx context.Context, target Target, in *children.Set) error
	// MayLeave, if set, is asked after those calls whether the clusters that are no longer picked can be left yet.
	MayLeave func() bool
	// Leave, if set, is called as Sync is for a cluster that is no longer picked, and may say what it waits for. By
	// default the children there are deleted.
	Leave func(ctx context.Context, target Target, in *children.Set) (waits string, err error)
}

// State is how the work in a cluster ended.
type State int

const (
	// Synced means that Work.Sync was called. Its error is the outcome's.
	Synced State = iota
	// Waiting means that the cluster is being connected to, or is busy. What was last reported of it should stand.
	Waiting
	// Down means that the cluster cannot be used, and nothing is known of the children's health.
	Down
	// Leaving means that the cluster is no longer picked, and may still hold children.
	Leaving
)

// Outcome is what became of one cluster.
type Outcome struct {
	Target
	State State
	// Message explains every State but Synced.
	Message string
	// Err is for the reconciler to return. A cluster that is Down has none: the owner is queued when it is back.
	Err error
}

// Outcomes are sorted by name.
type Outcomes []Outcome

// Err joins the errors.
func (all Outcomes) Err() error {
	errs := make([]error, len(all))
	for i := range all {
		errs[i] = all[i].Err
	}
	return errors.Join(errs...)
}

// Sync does the work in every cluster at once, and then leaves those that are no longer picked. It leaves none before
// the picked ones that answer have been synced without error, and there is such a one. A cluster that has been left has
// no outcome. The error is that of reading the Targets: see also [Outcomes.Err].
func (p *Pool) Sync(ctx context.Context, w Work) (Outcomes, error) {
	withChildren := w.Set.Clusters(w.Owner)
	held, err := p.Lookup(ctx, w.Owner.GetNamespace(), slices.Compact(slices.Sorted(slices.Values(slices.Concat(withChildren, w.Visited)))))
	if err != nil {
		return nil, err
	}
	picked := slices.Clone(w.Placed.Targets)
	var former []Target
	for _, t := range held {
		switch {
		case has(picked, t.Name), t.missing && !slices.Contains(withChildren, t.Name):
		case t.missing:
			// A Target with deliveries goes only once somebody has said to leave them.
			if err := w.Set.In(t.Name).Abandon(ctx, w.Owner); err != nil {
				return nil, err
			}
			reconciler.Warningf(ctx, "ChildrenLeft", "Target %s is gone: what was delivered to its cluster stays there", t.Name)
		case w.Placed.Undecided != "":
			picked = append(picked, t)
		default:
			former = append(former, t)
		}
	}

	namespace := w.Owner.GetNamespace()
	outcomes := each(ctx, picked, func(t Target) Outcome {
		if t.terminating && !has(held, t.Name) {
			return Outcome{Target: t, State: Down, Message: fmt.Sprintf("Target %s is being deleted, and takes nothing new", t.Name)}
		}
		return p.visit(ctx, namespace, t, func(t Target) error { return w.Sync(ctx, t, w.Set.In(t.Name)) })
	})
	if len(former) > 0 {
		outcomes = append(outcomes, p.leave(ctx, w, former, arrived(outcomes) && (w.MayLeave == nil || w.MayLeave()))...)
	}
	slices.SortFunc(outcomes, func(a, b Outcome) int { return strings.Compare(a.Name, b.Name) })
	return outcomes, nil
}

func has(list []Target, name string) bool {
	return slices.ContainsFunc(list, func(t Target) bool { return t.Name == name })
}

// arrived reports whether the children are where they belong, as far as clusters that answer go.
func arrived(picked Outcomes) bool {
	some := len(picked) == 0
	for _, o := range picked {
		if o.State == Waiting || o.Err != nil {
			return false
		}
		some = some || o.State == Synced
	}
	return some
}

func (p *Pool) leave(ctx context.Context, w Work, former []Target, now bool) Outcomes {
	namespace := w.Owner.GetNamespace()
	outcomes := each(ctx, former, func(t Target) Outcome {
		if !now {
			return Outcome{Target: t, State: Leaving, Message: "kept until the picked Targets have taken over"}
		}
		var waits string
		o := p.visit(ctx, namespace, t, func(t Target) (err error) {
			if w.Leave != nil {
				waits, err = w.Leave(ctx, t, w.Set.In(t.Name))
			} else {
				_, err = w.Set.In(t.Name).Sync(ctx, w.Owner)
			}
			return err
		})
		switch {
		case o.State != Synced:
			o.Message = "to be cleaned up when the cluster answers: " + o.Message
		case Failed(o.Err):
			o.Message = Brief(o.Err.Error())
		default:
			o.Message = cmp.Or(waits, "waiting for objects that are terminating or protected")
		}
		o.State = Leaving
		return o
	})
	remaining := w.Set.Clusters(w.Owner)
	return slices.DeleteFunc(outcomes, func(o Outcome) bool { return o.Err == nil && !slices.Contains(remaining, o.Name) })
}

// Failed tells a failure from an error that only asks for another reconcile, as when a cache is still filling.
func Failed(err error) bool { return children.Classify(err).Failed() }

// visit calls do if the cluster answers and has room.
func (p *Pool) visit(ctx context.Context, namespace string, t Target, do func(Target) error) Outcome {
	l, before, err := p.reach(ctx, namespace, t.Name, false)
	if err != nil {
		return absent(t, err)
	}
	lane := l.lane(p)
	if !lane.enter() {
		return Outcome{Target: t, State: Waiting, Message: "waiting for its turn at a busy cluster", Err: reconciler.RequeueAfter(busyRetry)}
	}
	defer lane.leave()
	connected := t
	connected.Cluster = before.cluster
	if err = do(connected); err != nil && l.state.Get(ctx).cluster != before.cluster {
		// The session ended under it, which queues the owner.
		return absent(t, connecting.problem)
	}
	return Outcome{Target: t, Err: err}
}

func absent(t Target, err error) Outcome {
	switch u := asUnavailable(err); {
	case u == nil && !Failed(err):
		return Outcome{Target: t, State: Waiting, Message: connecting.problem.Message, Err: err}
	case u == nil:
		return Outcome{Target: t, State: Down, Message: Brief(err.Error()), Err: err}
	case u.Pending():
		return Outcome{Target: t, State: Waiting, Message: u.Message}
	default:
		return Outcome{Target: t, State: Down, Message: fmt.Sprintf("Target %s is not ready: %s", t.Name, u.Message)}
	}
}

func each(ctx context.Context, list []Target, do func(Target) Outcome) Outcomes {
	outcomes := make(Outcomes, len(list))
	var running sync.WaitGroup
	for i, t := range list {
		done := make(chan struct{})
		running.Go(func() {
			defer close(done)
			// The framework recovers only on the reconcile's own goroutine.
			defer func() {
				if value := recover(); value != nil {
					logging.FromContext(ctx).Errorw("Panic in a cluster's sync", "cluster", t.Name, "stack", string(debug.Stack()))
					outcomes[i] = absent(t, fmt.Errorf("cluster %s: panic: %v", t.Name, value))
				}
			}()
			outcomes[i] = do(t)
		})
		select {
		case <-done:
		case <-time.After(headStart):
		}
	}
	running.Wait()
	return outcomes
}
