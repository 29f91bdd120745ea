package caches

import (
	"maps"
	"slices"
	"sync"
)

// Signal is something outside the caches that a [Reader] can depend on.
type Signal struct {
	Name string

	mu      sync.Mutex
	readers map[*dependency]struct{}
	// group is set in the signal of one.
	group *Group
}

// Track makes r depend on the signal for this reconcile.
func (s *Signal) Track(r *Reader) { r.depend(query{signal: s}, nil) }

// Fire wakes every reader that depends on the signal.
func (s *Signal) Fire() {
	s.mu.Lock()
	woken := slices.Collect(maps.Keys(s.readers))
	s.mu.Unlock()
	wake(woken, Change{Kind: s.Name})
}

func (s *Signal) add(d *dependency) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.readers == nil {
		s.readers = map[*dependency]struct{}{}
	}
	s.readers[d] = struct{}{}
	if s.group != nil {
		s.group.readers.add(d)
	}
}

func (s *Signal) remove(d *dependency) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.readers, d)
	if s.group != nil {
		s.group.remove(d)
	}
}
