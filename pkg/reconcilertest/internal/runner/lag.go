package runner

import (
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/apiserver"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/cluster"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/trace"
)

// A lag ends after so many late events, or so many reconciles with none, since a controller may well spin until its
// cache catches up.
const (
	maxLateEvents     = 12
	maxLateReconciles = 20
)

// lag holds back the controllers' events of one kind, or after a stale start of all. Each is released only when nothing
// else can happen, and after every key has been reconciled against the stale cache. The clock stands still meanwhile,
// so a key that waits to read its own writes goes on because they arrive, and never because the wait expires.
//
// A nil lag holds nothing.
type lag struct {
	Fault
	offered, over        bool
	released, reconciles int
	// spans is set when the next step is to happen with events still held.
	spans bool
}

func (l *lag) stale() bool { return l != nil && l.Rule == trace.SurvivesStaleStart }

// yields reports, once, that settling is to end with events still held.
func (l *lag) yields() (spans bool) {
	if l != nil {
		spans, l.spans = l.spans, false
	}
	return spans
}

func (l *lag) holds(c *cluster.Cluster, w apiserver.Watch) bool {
	return l != nil && !l.over && c.Name == l.Lagging.Cluster && w.Client == cluster.ControllersClient &&
		(l.stale() || w.Resource.GroupResource() == l.Lagging.Resource)
}

// behind reports whether any event is held.
func (l *lag) behind(s *scheduler) bool {
	if l == nil {
		return false
	}
	c := s.clusters.Get(l.Lagging.Cluster)
	return c.Server.Held(func(w apiserver.Watch) bool { return l.holds(c, w) }) > 0
}

// reconciled is told of each reconcile.
func (l *lag) reconciled(s *scheduler) {
	if !l.behind(s) {
		return
	}
	l.reconciles++
	if l.reconciles > maxLateReconciles+2*len(s.processes.keys()) {
		l.end(s)
	}
}

func (l *lag) end(s *scheduler) {
	l.over = true
	s.injector.progressed.Store(true)
	if l.stale() {
		s.clusters.Home().Server.ServeStale(cluster.ControllersClient, 0)
		s.trace.Tellf("  the caches catch up")
	} else {
		s.trace.Tellf("  the cache of %s catches up", s.plan.Kinds.For(l.Lagging.Resource).Kind)
	}
}

// next is called when nothing is queued. It reports whether it made anything happen.
func (l *lag) next(s *scheduler) bool {
	if !l.behind(s) {
		return false
	}
	kind := s.plan.Kinds.For(l.Lagging.Resource).Kind
	switch {
	case l.stale():
		l.end(s)
	case !l.offered:
		l.offered = true
		s.trace.Tellf("  FAULT: the cache of %s is behind, and a resync comes", kind)
		s.processes.resync()
	case s.phase < l.Last:
		l.offered, l.reconciles, l.spans = false, 0, true
	case l.released == maxLateEvents || l.Brief:
		l.end(s)
	default:
		l.offered, l.reconciles = false, 0
		l.released++
		s.injector.progressed.Store(true)
		s.trace.Tellf("  the cache of %s gets one event", kind)
		s.pump.releaseOne(l.holds)
	}
	return true
}
