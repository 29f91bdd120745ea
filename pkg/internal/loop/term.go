package loop

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"go.uber.org/zap"
	"knative.dev/pkg/reconciler"
)

type termState uint8

const (
	catchingUp termState = iota
	leading
	ended
)

// term is one stretch of leading one bucket.
type term struct {
	bucket reconciler.Bucket
	// ctx has the loop's values, and ends with the Lease.
	ctx  context.Context
	held func() error
	// waits ends when the term starts to drain.
	waits context.Context
	runs  sync.WaitGroup
	// state is guarded by the loop's lock.
	state termState
	// abandoned is set once the drain has stopped waiting for the term's work.
	abandoned atomic.Bool
}

func (t *term) mayWrite() error {
	if t.abandoned.Load() {
		return errAbandoned
	}
	if t.held == nil {
		return nil
	}
	return t.held()
}

// Lead reconciles a bucket's keys until lease ends, which cancels their reconciles. Writes are refused once held errs.
// It does not block; drain stops new reconciles, and waits for the others until shortly after their contexts have
// ended.
//
// A nil held means that no other replica can have led the bucket, so there is nothing to catch up with.
func (l *Loop) Lead(lease context.Context, bucket reconciler.Bucket, held func() error) (drain func()) {
	ctx, cancel := context.WithCancel(l.ctx)
	waits, stopWaits := context.WithCancel(ctx)
	t := &term{bucket: bucket, ctx: ctx, held: held, waits: waits}
	unlink := context.AfterFunc(lease, cancel)
	release := l.env.Caches.Keep(bucket)
	context.AfterFunc(ctx, func() { l.end(t) })

	l.mu.Lock()
	l.terms = append(l.terms, t)
	l.mu.Unlock()
	var promoted atomic.Bool
	t.runs.Go(func() { promoted.Store(l.begin(t)) })

	return sync.OnceFunc(func() {
		stopWaits()
		l.end(t)
		l.awaitWork(t)
		if promoted.Load() && l.spec.Demote != nil {
			l.spec.Demote(bucket)
		}
		release()
		unlink()
		cancel()
	})
}

func (l *Loop) begin(t *term) bool {
	if t.held != nil {
		catchUp := func(ctx context.Context) error { return l.env.Caches.CatchUp(ctx, t.bucket) }
		l.awaitCaches(t, catchUp, zap.String("bucket", t.bucket.Name()))
	}
	if t.waits.Err() != nil {
		return false
	}
	l.promote(t.bucket, Initial)
	l.startLeaderWork(t)

	l.mu.Lock()
	defer l.mu.Unlock()
	if t.state == catchingUp {
		t.state = leading
		for _, e := range l.entries {
			if e.term == t {
				l.offer(e)
			}
		}
	}
	return true
}

func (l *Loop) end(t *term) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if t.state == ended {
		return
	}
	t.state = ended
	l.terms = slices.DeleteFunc(l.terms, func(other *term) bool { return other == t })
	for _, e := range l.entries {
		if e.term == t && !e.running {
			l.discard(e)
		}
	}
}

// awaitCaches gives the caches a bounded time to catch up.
func (l *Loop) awaitCaches(t *term, wait func(context.Context) error, what zap.Field) {
	ctx, cancel := context.WithTimeout(t.waits, l.spec.CacheWait)
	defer cancel()
	if wait(ctx) != nil && t.waits.Err() == nil {
		l.metrics.WaitExpired()
		l.cacheTrouble.Do(func() {
			l.env.Logger.Warn("The caches did not catch up in time; going on with what they hold", what, zap.Duration("waited", l.spec.CacheWait))
		})
	}
}
