package reconcilertest

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing/synctest"
	"time"

	"github.com/trimtab-dev/trimtab/pkg/internal/host"
	"github.com/trimtab-dev/trimtab/pkg/internal/loop"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/apiserver"
)

const (
	// maxRunsOfKey and maxRuns are where settling is given up as a hot loop.
	maxRunsOfKey = 200
	maxRuns      = 20000
	// maxRetries is how often a failing key is retried while nothing else changes.
	maxRetries = 6
	// maxBlocked is how long a reconcile or a stop may block, and maxWaiting how long a key may wait for caches.
	maxBlocked = time.Hour
	maxWaiting = 2 * time.Minute
)

// wait returns once the processes have done all that they can without the harness.
func (r *run) wait() {
	if r.isReal() {
		r.catchUp()
		return
	}
	synctest.Wait()
}

// deliver releases the watch events that are not to lag, one at a time, and reports whether there were any.
func (r *run) deliver() (delivered bool) {
	for r.wait(); ; delivered = true {
		if !r.releaseOne(func(c *cluster, w apiserver.Watch) bool { return !r.lag.holds(c, w) }) {
			return delivered
		}
	}
}

func (r *run) releaseOne(match func(*cluster, apiserver.Watch) bool) bool {
	for _, c := range r.allClusters() {
		if c.server == nil {
			continue
		}
		if d, ok := c.server.ReleaseNext(func(w apiserver.Watch) bool { return match(c, w) }); ok {
			r.noteDelivery(c, d)
			r.wait()
			return true
		}
	}
	return false
}

// idleUntil lets time pass, as little as it can, until done. It reports false if the limit came first.
func (r *run) idleUntil(limit time.Duration, done func() bool) bool {
	start := time.Now()
	for pause := time.Millisecond; ; pause = min(2*pause, max(time.Second, limit/100)) {
		if r.wait(); done() {
			return true
		}
		if r.deliver() {
			continue
		}
		if time.Since(start) >= limit {
			return false
		}
		time.Sleep(pause)
	}
}

// await calls f, which may block on caches or the clock, and reports whether it returned.
func (r *run) await(f func()) bool {
	done := make(chan struct{})
	go func() {
		defer close(done)
		f()
	}()
	if r.isReal() {
		select {
		case <-done:
			return true
		case <-time.After(maxWaiting + loop.DefaultTimeout):
			return false
		}
	}
	return r.idleUntil(maxBlocked, func() bool {
		select {
		case <-done:
			return true
		default:
			return false
		}
	})
}

// settling is the state of one attempt to settle.
type settling struct {
	from  mark
	runs  map[key]int
	total int
	// turn is the controller whose key is next, so that none starves another.
	turn int
}

// settle runs the controllers until nothing is due, waiting or worth retrying, or until stop, if given, says so.
func (r *run) settle(stop func() bool) {
	s := &settling{from: r.journal.mark(), runs: map[key]int{}}
	for !r.aborted.Load() && !r.lag.yields() && (stop == nil || !stop()) {
		if p := r.controllers; p != nil && p.dead.Load() && !p.stopped {
			r.stop(p)
			r.journal.tell("  the process starts again")
			if err := r.startControllers(); err != nil {
				r.abort(badRow, err.Error())
			}
			clear(r.retries)
		}
		r.deliver()
		switch {
		case r.runOne(s), r.lag.next(r), r.retry():
		case r.waiting():
			if !r.idleUntil(maxWaiting, func() bool { return !r.waiting() || r.due() }) {
				r.abort(Settles, fmt.Sprintf("after %v something still waits for its caches: %v", maxWaiting, r.controllers.Ready()))
			}
		case !r.isReal() || r.atRest():
			return
		}
	}
}

// runOnce runs the keys that are due now, and none that those make due.
func (r *run) runOnce() {
	if r.isReal() {
		r.atRest()
	}
	r.deliver()
	r.idleUntil(maxWaiting, func() bool { return !r.waiting() })
	for _, l := range r.loops() {
		for range l.Depth() {
			r.step(l)
		}
	}
}

func (r *run) due() bool {
	return slices.ContainsFunc(r.loops(), func(l *loop.Loop) bool { return l.Depth() > 0 })
}

// waiting reports whether a key waits for caches, or a definition that nothing holds up has yet to start.
func (r *run) waiting() bool {
	for _, p := range r.processes() {
		if slices.ContainsFunc(p.Scopes, func(s *host.Scope) bool {
			return !s.HeldUp() && (s.Ready() != nil || s.Loop != nil && !s.Loop.Leading())
		}) {
			return true
		}
	}
	return slices.ContainsFunc(r.keys(), func(k keyStatus) bool { return k.State == loop.Waiting })
}

type keyStatus struct {
	loop.KeyStatus
	loop *loop.Loop
}

func (k keyStatus) key() key { return key{k.loop.Name(), k.Key} }

func (r *run) keys() (all []keyStatus) {
	for _, l := range r.loops() {
		for _, status := range l.Keys() {
			all = append(all, keyStatus{status, l})
		}
	}
	return all
}

// runOne takes one due key, and reports false if there is none.
func (r *run) runOne(s *settling) bool {
	loops := r.loops()
	for range loops {
		l := loops[s.turn%len(loops)]
		if s.turn++; l.Depth() == 0 {
			continue
		}
		if report := r.step(l); report != nil {
			k := key{report.Controller, report.Key}
			s.total++
			if s.runs[k]++; s.runs[k] > maxRunsOfKey || s.total > maxRuns {
				r.abort(Settles, r.describeHotLoop(s, k))
			}
		}
		return true
	}
	return false
}

// step takes a key from a loop, and returns the report if it ran.
func (r *run) step(l *loop.Loop) (report *loop.Report) {
	r.guard.check(r, false)
	from := r.journal.mark()
	r.journal.update(func() { r.storyAt, r.lastRun = len(r.journal.story), nil })
	r.reconciling.Store(true)
	returned := r.await(func() { l.Step() })
	r.reconciling.Store(false)
	if !returned {
		r.abort(Settles, fmt.Sprintf("a reconcile of %s does not return, although its context has ended", l.Name()))
	}
	if r.journal.update(func() { report = r.lastRun }); report == nil {
		return nil
	}
	r.guard.adopt(r)
	r.lag.ran(r)
	if k, struck := (key{report.Controller, report.Key}), r.struck.Swap(false); !report.Backoff {
		delete(r.retries, k)
	} else if struck {
		r.retries[k]-- // The key is left as many tries as it has in the clean run.
	}
	for _, q := range r.journal.since(from).requests {
		if q.write && q.accepted && (!report.Backoff || q.verb == "create" || q.verb == "delete") {
			r.progressed.Store(true)
		}
	}
	r.checkInvariants()
	return report
}

// retry makes the keys in error backoff due without moving the clock, so that no requested requeue fires by the way.
func (r *run) retry() (retried bool) {
	if r.progressed.Swap(false) {
		clear(r.retries)
	}
	for _, k := range r.keys() {
		if k.State == loop.Idle && k.Last.Backoff && r.retries[k.key()] < maxRetries {
			r.retries[k.key()]++
			k.loop.Enqueue(k.Key, loop.Trigger{Reason: loop.Retry})
			retried = true
		}
	}
	return retried
}

// nextTimer returns how long it is until the first requeue or retry, and at most limit.
func (r *run) nextTimer(limit time.Duration, reasons ...loop.Reason) time.Duration {
	for _, k := range r.keys() {
		if slices.Contains(reasons, k.NextReason) {
			limit = min(limit, time.Until(k.Next))
		}
	}
	return limit
}

func (r *run) advance(d time.Duration) {
	// Timers that the loops do not know of, such as a ticker's, are noticed at the end of a stride.
	stride := max(time.Second, d/100)
	for end := time.Now().Add(d); time.Now().Before(end) && !r.aborted.Load(); {
		time.Sleep(max(1, r.nextTimer(min(stride, time.Until(end)), loop.Requeue, loop.Retry)))
		if !r.row.Once {
			r.settle(nil)
		}
	}
}

func (r *run) describeHotLoop(s *settling, k key) string {
	counts := map[string]int{}
	for _, write := range writesOf(r.journal.since(s.from).requests) {
		counts[write]++
	}
	var lines []string
	for _, write := range slices.Sorted(maps.Keys(counts)) {
		if counts[write] > maxRunsOfKey/10 {
			lines = append(lines, fmt.Sprintf("%s, %d times", write, counts[write]))
		}
	}
	text := fmt.Sprintf("a hot loop: %s has run %d times, and all keys %d times, with no end", k, s.runs[k], s.total)
	if len(lines) == 0 {
		return text + ". No write repeats: a reconcile asks to run again at once, or keeps making new keys"
	}
	return text + ". These writes repeat:\n" + indent(strings.Join(lines, "\n")) + r.lastChange()
}
