package runner

import (
	"slices"
	"strings"

	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/apiserver"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/cluster"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/objects"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/trace"
)

// The faults of this file change what happens between or after the row's steps.

func (r *Run) beginCoalescing(f Fault) {
	if f.Down {
		r.processes.stop(r.processes.controllers)
		r.trace.Tellf("FAULT: the process stops")
	}
	if f.Reference {
		r.outcome.generationsBefore = r.clusters.Generations()
	}
}

// coalesce follows the action of a coalesced step, and reports whether the controllers may now reconcile.
func (r *Run) coalesce(f Fault) bool {
	if r.phase < f.Last {
		r.trace.Tellf("  FAULT: no reconcile sees this state")
		for r.processes.pump.releaseOne(func(_ *cluster.Cluster, w apiserver.Watch) bool { return w.Client == cluster.AdmissionClient }) {
			continue
		}
		return false
	}
	if f.Reference {
		r.mergeGenerations()
	}
	if f.Down {
		for state := new(settling); !r.findings.Aborted() && r.scheduler.moveWorkloads(state); {
			continue
		}
		r.trace.Tellf("the process starts again")
		r.processes.restart()
	}
	return !r.halted()
}

// mergeGenerations makes coalesced steps look like a single write of their result, which skips no generation.
func (r *Run) mergeGenerations() {
	for id, obj := range r.clusters.Objects {
		if next := r.outcome.generationsBefore[obj.GetUID()] + 1; obj.GetGeneration() > next {
			obj = obj.DeepCopy()
			obj.SetGeneration(next)
			if _, err := r.clusters.Get(id.Cluster).Seed(obj); err != nil {
				r.outcome.Impossible = true
			}
		}
	}
}

func (r *Run) afterReconcile(struck bool) {
	r.checkInvariants()
	if f, ok := r.schedule.Of(trace.SurvivesDeletion); ok && struck {
		r.cutShort = true
		r.delete(f.Object)
	}
}

// afterSettling plays the faults that come at the end of a phase.
func (r *Run) afterSettling() {
	if f, ok := r.schedule.Of(trace.SurvivesDeletion); ok && r.phase == f.Last && !r.cutShort {
		if r.cutShort = true; !f.Reference {
			r.outcome.Impossible = true // The request that was to fail was never made.
		} else if r.delete(f.Object) {
			r.scheduler.settle(nil)
		}
	}
	if f, ok := r.schedule.Of(trace.SurvivesStaleStart); ok && r.phase == f.Last && !f.Recreates() {
		r.restartStale(f)
	}
}

// delete deletes one of the row's objects, and reports false if the schedule turns out to be impossible.
func (r *Run) delete(id objects.ID) bool {
	r.trace.Tellf("FAULT: %s is deleted", id)
	if !r.Editor.Gave(id) || r.Editor.Delete(r.clusters.Admin(id.Cluster, ""), r.Editor.AsLeft(id)) != nil {
		r.outcome.Impossible = true
	}
	clear(r.scheduler.retries)
	return !r.outcome.Impossible
}

// recreate deletes one of the row's objects, and creates it again as soon as it is gone. In the reference run, and
// before a stale start, the controllers settle and restart in between, so that nothing they remember can count.
func (r *Run) recreate(f Fault) {
	if !r.Editor.Gave(f.Object) {
		r.outcome.Impossible = true
		return
	}
	c, again := r.clusters.Admin(f.Object.Cluster, ""), r.Editor.AsLeft(f.Object)
	gone := func() bool {
		live, err := c.Find(r.ctx, again.Object)
		return live == nil && err == nil
	}
	r.views.add(r.views.now(), "before", "before the deletion")
	if !r.delete(f.Object) {
		return
	}
	r.views.add(r.views.now(), "deleted", "right after the deletion")
	if f.Reference || f.View != "" {
		r.scheduler.settle(nil)
		r.processes.restart()
		r.scheduler.settle(nil)
	} else {
		r.scheduler.settle(gone)
	}
	if r.halted() {
		return
	}
	r.trace.Tellf("FAULT: %s is created again", f.Object)
	if !gone() || r.Editor.Apply(c, again) != nil {
		r.outcome.Impossible = true
		return
	}
	clear(r.scheduler.retries)
	r.scheduler.settle(nil)
	if f.View != "" && !r.halted() {
		r.restartStale(f)
	}
	r.processes.guard.check(r.processes.caches(), true)
}

// restartStale restarts the controllers on an earlier view, lets them settle there, and then lets the caches catch up.
// All had settled before, so whatever they delete meanwhile was meant to stay.
func (r *Run) restartStale(f Fault) {
	at := slices.IndexFunc(r.views.all, func(v View) bool { return v.Name == f.View })
	if at < 0 {
		r.outcome.Impossible = true
		return
	}
	view, home, s := r.views.all[at], r.clusters.Home(), r.scheduler
	existing, version := r.clusters.Generations(), r.views.now()
	r.trace.Tellf("FAULT: the process restarts, and a stale API server shows it the cluster as of %s", view.Words)
	r.processes.stop(r.processes.controllers)
	home.Server.ServeStale(cluster.ControllersClient, view.version)
	s.pump.lag = &lag{Fault: f}
	clear(s.retries)
	r.processes.restart()
	s.pump.idleUntil(maxWaiting, func() bool { return !r.processes.waiting() })
	s.settle(nil)
	s.pump.lag = nil
	home.Server.ServeStale(cluster.ControllersClient, 0)

	var lost []string
	for _, change := range home.Server.Changes(version) {
		if !isDeletion(change) || change.Before.GetGenerateName() != "" {
			continue
		}
		if _, existed := existing[change.Before.GetUID()]; existed && !r.clusters.Incidental(home.ID(change.Before)) {
			lost = append(lost, home.ID(change.Before).String())
		}
	}
	if len(lost) > 0 {
		r.findings.Addf(trace.SurvivesStaleStart, "the stale view made the controllers delete %s.\n"+
			"Give the delete a UID and a resourceVersion precondition, or confirm its reason with an uncached read.", strings.Join(lost, ", "))
	}
}
