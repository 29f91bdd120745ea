package loop

import (
	"slices"
	"time"

	"github.com/trimtab-dev/trimtab/pkg/internal/caches"
	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
)

const (
	// A loop that cannot tell when an object is gone forgets keys that have been idle for idleLife.
	idleLife = 10 * time.Minute
	minSweep = 1024
)

// entry is all that a loop knows of one key.
type entry struct {
	loop   *Loop
	key    Key
	reader caches.Reader

	// Guarded by the loop's lock.
	place
	term    *term
	running bool
	// waiting is set while the key is dirty but the caches are behind.
	waiting bool
	// dirty is set from when the key needs a reconcile until that starts.
	dirty   bool
	since   time.Time
	trigger Trigger
	// events holds those since the start of a reconcile that is or may be delayed. foreign is set once one cannot be its echo.
	events   []Trigger
	foreign  bool
	timer    *time.Timer
	timerAt  time.Time
	timerFor Reason
	// writes is what the last reconcile wrote, and shown is set once the caches have been seen to show it.
	writes   []kube.Write
	shown    bool
	failures int
	last     Report

	// Used only by the worker that reconciles the key.
	current   current
	complaint complaint
	rewrites  rewrites
	sent      []eventID
}

// current is what only the worker needs to know of a reconcile. It is not in the [Run], which is allocated each time.
type current struct {
	trigger Trigger
	waited  time.Duration
	// failures is how many reconciles in a row before this one did not finish.
	failures int
}

// Wake queues the key because something that it read has changed.
func (e *entry) Wake(change caches.Change) {
	e.loop.Enqueue(e.key, Trigger{Dependency, change})
}

// entry finds or makes a key's entry, and returns nil if this replica does not lead it.
func (l *Loop) entry(key Key) *entry {
	e := l.entries[key]
	if e != nil && e.term.state != ended {
		return e
	}
	i := slices.IndexFunc(l.terms, func(t *term) bool { return t.bucket.Has(key) })
	if i < 0 {
		return nil
	}
	if e == nil {
		l.sweep()
		e = &entry{loop: l, key: key}
		e.reader.Owner = e
		l.entries[key] = e
		l.queue.register(e)
	}
	e.term = l.terms[i]
	return e
}

func (l *Loop) markDirty(e *entry, trigger Trigger) {
	if !e.dirty {
		e.dirty, e.since, e.trigger = true, time.Now(), trigger
	} else if trigger.fresh() && !e.trigger.fresh() {
		e.trigger = trigger
	}
	e.noteEvent(trigger)
	l.offer(e)
}

// offer hands a dirty key to the workers, unless something else will when it is done.
func (l *Loop) offer(e *entry) {
	if !e.dirty || e.running || e.waiting || e.term.state != leading {
		return
	}
	r := rank{slow: !e.trigger.fresh()}
	if l.spec.Priority != nil {
		r.priority = l.spec.Priority(e.key)
	}
	l.queue.push(e, r)
	if l.mayWake() && l.queue.hasRoom(e.namespace) {
		l.wake()
	}
}

func (e *entry) clearDirty() {
	e.dirty, e.foreign, e.events = false, false, nil
}

// schedule keeps the earlier of two timers.
func (l *Loop) schedule(e *entry, delay time.Duration, reason Reason) {
	if delay <= 0 {
		l.markDirty(e, Trigger{Reason: reason})
		return
	}
	at := time.Now().Add(delay)
	if e.timer != nil && !at.Before(e.timerAt) {
		return
	}
	e.stopTimer()
	var timer *time.Timer
	timer = time.AfterFunc(delay, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		if e.timer == timer {
			e.timer = nil
			l.markDirty(e, Trigger{Reason: reason})
		}
	})
	e.timer, e.timerAt, e.timerFor = timer, at, reason
}

func (e *entry) stopTimer() {
	if e.timer != nil {
		e.timer.Stop()
		e.timer = nil
	}
}

// discard forgets a key that is not running.
func (l *Loop) discard(e *entry) {
	e.clearDirty()
	e.stopTimer()
	e.reader.Drop()
	l.resetBackoff(e)
	l.queue.unregister(e)
	delete(l.entries, e.key)
}

// sweep costs constant time for each key added, on average.
func (l *Loop) sweep() {
	if l.spec.ReportsGone || len(l.entries) < l.sweepAt {
		return
	}
	for _, e := range l.entries {
		if !e.dirty && !e.running && e.timer == nil && time.Since(e.last.Started) > idleLife && len(e.reader.Describe()) == 0 {
			l.discard(e)
		}
	}
	l.sweepAt = max(minSweep, 2*len(l.entries))
}
