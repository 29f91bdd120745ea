package loop

import (
	"slices"
	"time"
)

// State is where a key stands.
type State string

// The states.
const (
	Idle    State = "idle"
	Queued  State = "queued"
	Waiting State = "waiting for caches"
	Running State = "running"
)

// KeyStatus is what a loop knows of a key.
type KeyStatus struct {
	Key   Key
	State State
	// Last is zero before the first reconcile.
	Last     Report
	Failures int
	// Next is when a timer queues the key, and NextReason is Retry or Requeue. They are zero without a timer.
	Next       time.Time
	NextReason Reason
}

// Inspect returns the status and dependencies of a key, if this replica leads and remembers it.
func (l *Loop) Inspect(key Key) (status KeyStatus, dependencies []string, ok bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	e, ok := l.entries[key]
	if !ok {
		return KeyStatus{}, nil, false
	}
	return e.status(), e.reader.Describe(), true
}

// Keys returns the status of every key, sorted.
func (l *Loop) Keys() []KeyStatus {
	l.mu.Lock()
	keys := make([]KeyStatus, 0, len(l.entries))
	for _, e := range l.entries {
		keys = append(keys, e.status())
	}
	l.mu.Unlock()
	slices.SortFunc(keys, func(a, b KeyStatus) int { return compareKeys(a.Key, b.Key) })
	return keys
}

// Depth is how many keys wait for a worker.
func (l *Loop) Depth() int {
	depth, _ := l.gauges()
	return depth
}

// Buckets is how many buckets the loop leads.
func (l *Loop) Buckets() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.terms)
}

// Leading reports whether the loop has a bucket, and has enqueued the keys of all that it has.
func (l *Loop) Leading() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.terms) > 0 && !slices.ContainsFunc(l.terms, func(t *term) bool { return t.state != leading })
}

func (e *entry) status() KeyStatus {
	s := KeyStatus{Key: e.key, State: Idle, Last: e.last, Failures: e.failures}
	switch {
	case e.running:
		s.State = Running
	case e.waiting:
		s.State = Waiting
	case e.dirty:
		s.State = Queued
	}
	if e.timer != nil {
		s.Next, s.NextReason = e.timerAt, e.timerFor
	}
	return s
}
