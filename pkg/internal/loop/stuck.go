package loop

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"go.uber.org/zap"
)

const (
	// abandonAfter is how long a drain waits for work whose context has ended.
	abandonAfter = 10 * time.Second
	// stuckTimeouts is how many times its timeout a reconcile can last before the process counts as broken.
	stuckTimeouts = 5
)

var errAbandoned = errors.New("the bucket was released while this work was still running")

// awaitWork waits for an ended term's reconciles and leader work. Go cannot stop a goroutine, so work that outlasts
// its context is abandoned: its writes are refused, and [Loop.Stuck] asks for a restart until it returns.
func (l *Loop) awaitWork(t *term) {
	done := make(chan struct{})
	go func() {
		t.runs.Wait()
		l.mu.Lock()
		defer l.mu.Unlock()
		l.abandoned = slices.DeleteFunc(l.abandoned, func(other *term) bool { return other == t })
		close(done)
	}()
	select {
	case <-done:
		return
	case <-t.ctx.Done():
	case <-time.After(time.Until(l.lastDeadline(t))):
	}
	select {
	case <-done:
		return
	case <-time.After(abandonAfter):
	}
	l.mu.Lock()
	select {
	case <-done:
	default:
		t.abandoned.Store(true)
		l.abandoned = append(l.abandoned, t)
	}
	l.mu.Unlock()
	if err := l.Stuck(); err != nil {
		l.env.Logger.Error("Releasing a bucket without waiting any longer", zap.String("bucket", t.bucket.Name()), zap.Error(err))
	}
}

func (l *Loop) lastDeadline(t *term) time.Time {
	l.mu.Lock()
	defer l.mu.Unlock()
	last := time.Now()
	for _, run := range l.running {
		if deadline, _ := run.Deadline(); run.term == t && deadline.After(last) {
			last = deadline
		}
	}
	return last
}

// Stuck names work that ignores its context, and that only a restart of the process can end.
func (l *Loop) Stuck() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, run := range l.running {
		took := time.Since(run.started)
		overdue := took/stuckTimeouts > l.spec.Timeout && took-l.spec.Timeout > abandonAfter
		if overdue || run.term.abandoned.Load() {
			return fmt.Errorf("the reconcile of %s ignores its context, and has been running for %s", run.Key(), took.Round(time.Second))
		}
	}
	if len(l.abandoned) > 0 {
		return fmt.Errorf("work for the leader of %s ignores its context", l.abandoned[0].bucket.Name())
	}
	return nil
}
