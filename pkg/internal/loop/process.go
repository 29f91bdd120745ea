package loop

import (
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"
	"go.uber.org/zap"

	"github.com/trimtab-dev/trimtab/pkg/internal/instruments"
)

// Report describes one reconcile.
type Report struct {
	Controller string
	Key        Key
	Trigger    Trigger
	Started    time.Time
	Took       time.Duration
	Verdict
	// Err is what the reconciler returned, a requeue included.
	Err error
	// Flagged is what the checks of [Env.Strict] found.
	Flagged []string
}

// work is one worker. It finishes a key and takes the next under one lock, so a busy loop wakes nobody.
func (l *Loop) work() {
	var report Report
	l.mu.Lock()
	for !l.stopped {
		e := l.queue.pop()
		if e == nil {
			l.asleep++
			l.startable.Wait()
			l.asleep--
			l.waking = false
			continue
		}
		run := l.admit(e)
		if run == nil {
			continue
		}
		if l.mayWake() && l.queue.peek() != nil {
			l.wake()
		}
		l.mu.Unlock()
		l.execute(run, &report)
		l.mu.Lock()
		l.finish(run, &report)
		report = Report{}
	}
	l.mu.Unlock()
}

// mayWake lets workers wake one at a time. Each wakes the next if it leaves a key behind.
func (l *Loop) mayWake() bool { return l.asleep > 0 && !l.waking }

func (l *Loop) wake() {
	l.waking = true
	l.startable.Signal()
}

// admit starts a reconcile of a key that the queue handed out, unless it has to wait. It needs the loop's lock.
func (l *Loop) admit(e *entry) *Run {
	if l.absorbEcho(e) {
		return nil
	}
	if len(e.writes) > 0 && !e.shown && l.park(e) {
		return nil
	}
	now := time.Now()
	run := &Run{entry: e, term: e.term, parent: e.term.ctx, started: now}
	e.current = current{trigger: e.trigger, waited: now.Sub(e.since), failures: e.failures}
	e.clearDirty()
	e.stopTimer()
	e.running, e.writes, e.shown = true, nil, false
	e.term.runs.Add(1)
	l.queue.started(e)
	l.running = append(l.running, run)
	return run
}

// park sets a key aside, off any worker, if the caches do not yet show what it wrote.
func (l *Loop) park(e *entry) bool {
	barrier := l.env.Caches.Behind(e.writes)
	if barrier == nil {
		return false
	}
	e.waiting = true
	t := e.term
	go func() {
		l.awaitCaches(t, barrier.Wait, zap.Stringer("key", e.key))
		l.mu.Lock()
		defer l.mu.Unlock()
		e.waiting, e.shown = false, true
		l.offer(e)
	}()
	return true
}

func (l *Loop) execute(run *Run, report *Report) {
	e := run.entry
	span := l.startSpan(run)
	e.reader.Begin()
	err := recovering(l.spec.Reconcile, run)
	if blocked := run.unblock(); blocked != nil {
		err = blocked
	}
	e.reader.End()
	verdict := Judge(err)
	if verdict.Again && verdict.After <= 0 {
		verdict.Backoff = true // Asking for no delay every time must not spin.
	}
	if verdict.Result.Failed() && run.parent.Err() != nil {
		// Being cancelled by a lost Lease or a shutdown is no fault of the reconciler's; the next leader reconciles the
		// key.
		verdict = Verdict{Result: instruments.Requeue}
	}
	news := verdict.Result.Failed() && e.complaint.note(err, e.current.trigger)
	if news && run.Subject != nil {
		run.failureEvent(err)
	}
	run.sendEvents()
	run.close()
	if l.spec.ConsistentReads && len(run.writes) > 0 {
		l.written.prune(l.env.Caches)
	}

	*report = Report{l.env.Name, e.key, e.current.trigger, run.started, time.Since(run.started), verdict, err, run.flagged}
	l.metrics.Reconciled(report.Result, e.current.waited, report.Took)
	l.log(run, report, news)
	l.checkRewrites(run)
	if span != nil {
		span.SetAttributes(attribute.Stringer("result", report.Result))
		if report.Result.Failed() {
			span.SetStatus(codes.Error, err.Error())
		}
		span.End()
	}
	if l.env.Observe != nil {
		l.env.Observe(*report)
	}
}

func (l *Loop) startSpan(run *Run) trace.Span {
	if l.env.Tracer == nil {
		return nil
	}
	tracer := l.env.Tracer()
	if tracer == nil {
		return nil
	}
	var span trace.Span
	run.parent, span = tracer.Start(run.parent, "reconcile "+l.env.Name, trace.WithNewRoot(), trace.WithAttributes(
		attribute.String("controller", l.env.Name),
		attribute.Stringer("key", run.entry.key),
		attribute.Stringer("trigger", run.entry.current.trigger),
	))
	return span
}

// panicError is a recovered panic.
type panicError struct {
	value string
	stack []byte
}

func (p *panicError) Error() string { return "panic: " + p.value }

// Stack is where the reconciler panicked, and is nil for any other result.
func (r Report) Stack() []byte {
	if p, ok := errors.AsType[*panicError](r.Err); ok {
		return p.stack
	}
	return nil
}

func recovering[T any](f func(T) error, argument T) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = &panicError{fmt.Sprint(value), debug.Stack()}
		}
	}()
	return f(argument)
}

// finish needs the loop's lock.
func (l *Loop) finish(run *Run, report *Report) {
	defer run.term.runs.Done()
	e := run.entry
	l.queue.finished(e)
	l.running = slices.DeleteFunc(l.running, func(other *Run) bool { return other == run })
	e.running, e.writes, e.last = false, run.writes, *report
	if l.env.Stock && l.spec.Adapted {
		e.writes = nil
	}
	if e.term.state == ended {
		l.discard(e)
		return
	}
	if report.Backoff {
		l.schedule(e, l.backoff(e.key, e.failures), Retry)
	}
	if report.Backoff || report.Result.Failed() {
		e.failures++
	} else {
		l.resetBackoff(e)
	}
	if report.Again && report.After > 0 {
		l.schedule(e, report.After, Requeue)
	}
	if run.gone && !e.dirty && e.timer == nil {
		l.discard(e)
		return
	}
	l.offer(e)
}

func (l *Loop) resetBackoff(e *entry) {
	if e.failures > 0 && l.spec.RateLimiter != nil {
		l.spec.RateLimiter.Forget(e.key)
	}
	e.failures = 0
}

func (l *Loop) backoff(key Key, failures int) time.Duration {
	if l.spec.RateLimiter != nil {
		return max(l.spec.RateLimiter.When(key), time.Millisecond)
	}
	delay := l.spec.MinBackoff
	for range failures {
		if delay >= l.spec.MaxBackoff/2 {
			return l.spec.MaxBackoff
		}
		delay *= 2
	}
	return min(delay, l.spec.MaxBackoff)
}
