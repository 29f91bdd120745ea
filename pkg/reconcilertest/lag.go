package reconcilertest

import (
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/apiserver"
)

// A lag ends after so many late events, or so many reconciles with none, since a controller may well spin until its
// cache catches up.
const (
	maxLateEvents = 12
	maxLateRuns   = 20
)

// lag holds back the controllers' events of one kind. Each is released only when nothing else can happen, and after
// every key has been offered a run against the stale cache. The clock stands still meanwhile, so a key that waits to
// read its own writes goes on because they arrive, and never because the wait expires.
//
// A nil lag holds nothing.
type lag struct {
	watched
	offered, over  bool
	released, runs int
	// spans is set when the next step is to happen with events still held.
	spans bool
}

// yields reports, once, that settling is to end with events still held.
func (l *lag) yields() (spans bool) {
	if l != nil {
		spans, l.spans = l.spans, false
	}
	return spans
}

func (l *lag) holds(c *cluster, w apiserver.Watch) bool {
	return l != nil && !l.over && c.name == l.cluster && w.Client == controllersClient && w.Resource.GroupResource() == l.resource
}

func (l *lag) held(r *run) int {
	c := r.cluster(l.cluster)
	return c.server.Held(func(w apiserver.Watch) bool { return l.holds(c, w) })
}

// ran is told of each reconcile.
func (l *lag) ran(r *run) {
	if l == nil || l.held(r) == 0 {
		return
	}
	if l.runs++; l.runs > maxLateRuns+2*len(r.keys()) {
		l.end(r)
	}
}

func (l *lag) end(r *run) {
	l.over = true
	r.progressed.Store(true)
	r.journal.tell("  the cache of %s catches up", r.kindFor(l.resource).Kind)
}

// next is called when nothing is due. It reports whether it made anything happen.
func (l *lag) next(r *run) bool {
	if l == nil || l.held(r) == 0 {
		return false
	}
	kind := r.kindFor(l.resource).Kind
	switch {
	case !l.offered:
		l.offered = true
		r.journal.tell("  FAULT: the cache of %s is behind, and a resync comes", kind)
		for _, each := range r.loops() {
			each.Resync()
		}
	case r.phase < r.schedule.last:
		l.offered, l.runs, l.spans = false, 0, true
	case l.released == maxLateEvents || r.schedule.brief:
		l.end(r)
	default:
		l.offered, l.runs = false, 0
		l.released++
		r.progressed.Store(true)
		r.journal.tell("  the cache of %s gets one event", kind)
		r.releaseOne(l.holds)
	}
	return true
}
