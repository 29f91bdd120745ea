// Package loop reconciles one controller's keys, whatever style its reconciler is written in.
//
//   - A key is never reconciled twice at once, and only while this replica leads its bucket.
//   - A fresh change overtakes the initial list and resyncs, and a higher priority a lower. Those still get one turn in ten.
//   - Namespaces take turns, and one whose reconciles hang does not keep another from its share of the workers.
//   - A key is not reconciled again until the caches show what it last wrote. The wait holds no worker.
//   - A key's own writes cut short neither its backoff nor, if they are to its status, a delay that it asked for.
//   - Every reconcile has a deadline, survives a panic, and is timed and counted by the same code.
package loop

import (
	"cmp"
	"context"
	"sync"
	"time"

	"go.opentelemetry.io/otel/trace"
	"go.uber.org/zap"
	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"knative.dev/pkg/reconciler"

	"github.com/trimtab-dev/trimtab/pkg/internal/caches"
	"github.com/trimtab-dev/trimtab/pkg/internal/instruments"
	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
)

// Key names the object to reconcile.
type Key = types.NamespacedName

// The defaults of a [Spec].
const (
	DefaultWorkers    = 4
	DefaultTimeout    = 2 * time.Minute
	DefaultCacheWait  = 30 * time.Second
	DefaultMinBackoff = 10 * time.Millisecond
	DefaultMaxBackoff = 5 * time.Minute
)

// Spec is what a loop runs.
type Spec struct {
	// Reconcile gets a context that is valid until it returns.
	Reconcile func(*Run) error
	// Promote is called when a bucket is gained, once the caches have caught up. It enqueues every key of the bucket,
	// since keys are dropped while nobody here leads them. Others are ignored.
	Promote func(bucket reconciler.Bucket, enqueue func(Key)) error
	// Demote, if set, is called after the last reconcile in a bucket.
	Demote func(reconciler.Bucket)
	// ReportsGone promises that Reconcile calls [Run.Gone]. Without it, idle keys are forgotten after a while.
	ReportsGone bool
	// Adapted marks a reconciler that was written for another framework.
	Adapted bool

	// Burst lets a namespace start its share of Workers although other namespaces have taken them all.
	Burst bool
	// RateLimiter, if set, gives the delay before a retry in place of MinBackoff and MaxBackoff.
	RateLimiter workqueue.TypedRateLimiter[Key]
	// Priority, if set, is asked whenever a key is queued, under the loop's lock. Higher ones go first.
	Priority func(Key) int
	// ConsistentReads turns [AwaitWrites] on.
	ConsistentReads bool

	Workers                                    int
	Timeout, CacheWait, MinBackoff, MaxBackoff time.Duration
}

// Env is what a loop takes from its process.
type Env struct {
	Name        string
	Logger      *zap.Logger
	Cluster     *kube.Cluster
	Caches      *caches.User
	Instruments *instruments.Set
	// Unsynced, if set, returns the injected informer for a context key and its cache, if that has yet to sync.
	Unsynced func(key any) (informer any, _ *caches.Cache)
	// Tracer returns nil while tracing is off. It may be nil itself.
	Tracer func() trace.Tracer
	// Observe, if set, is told of each reconcile before the key can be reconciled again.
	Observe func(Report)
	// Manual starts no workers: [Loop.Step] reconciles the keys, in an order that timing does not affect.
	Manual bool
	// Strict asks reconcilers' wrappers for checks that are too costly outside tests. See [Run.Flag].
	Strict bool
	// Stock reconciles an adapted controller as its own framework would: without waiting to read its own writes.
	Stock bool
}

// Loop is a running controller.
type Loop struct {
	spec    Spec
	env     Env
	ctx     context.Context
	metrics *instruments.Controller
	// leaderWork runs in the term of one bucket.
	leaderWork []func(context.Context) error
	// These limit how often trouble that many keys share is logged.
	eventTrouble, cacheTrouble rate.Sometimes
	// written is empty without ConsistentReads.
	written writeLog

	mu    sync.Mutex
	queue queue
	// startable is signalled when the queue has a key that may start, and when the loop stops.
	startable sync.Cond
	// asleep counts the workers that wait for it, and waking is set while one is on its way.
	asleep  int
	waking  bool
	stopped bool
	running []*Run
	entries map[Key]*entry
	terms   []*term
	// abandoned has the ended terms whose work has not returned.
	abandoned []*term
	// sweepAt is the number of entries at which idle ones are next looked for.
	sweepAt int
}

// New returns a loop that leads nothing yet. Reconciles inherit the values of ctx, and are cancelled when it ends.
func New(ctx context.Context, env Env, spec Spec) (*Loop, error) {
	spec.Workers = cmp.Or(spec.Workers, DefaultWorkers)
	spec.Timeout = cmp.Or(spec.Timeout, DefaultTimeout)
	spec.CacheWait = cmp.Or(spec.CacheWait, DefaultCacheWait)
	spec.MinBackoff = cmp.Or(spec.MinBackoff, DefaultMinBackoff)
	spec.MaxBackoff = cmp.Or(spec.MaxBackoff, DefaultMaxBackoff)
	l := &Loop{spec: spec, env: env, ctx: ctx, entries: map[Key]*entry{}, sweepAt: minSweep}
	l.queue = queue{workers: spec.Workers, burst: spec.Burst, sorted: env.Manual, namespaces: map[string]*namespace{}, lines: map[lineID]*line{}}
	l.startable.L = &l.mu
	l.eventTrouble.Interval, l.cacheTrouble.Interval = remindAfter, time.Minute
	var err error
	l.metrics, err = env.Instruments.For(env.Name, l.gauges)
	return l, err
}

// Name is the controller's.
func (l *Loop) Name() string { return l.env.Name }

// Adapted reports whether the reconciler was written for another framework.
func (l *Loop) Adapted() bool { return l.spec.Adapted }

func (l *Loop) gauges() (depth, active int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.queue.length, l.queue.active
}

// Work runs the workers until the loop's context ends and their reconciles have returned.
func (l *Loop) Work() {
	defer l.metrics.Close()
	var workers sync.WaitGroup
	for i := 0; i < l.queue.limit() && !l.env.Manual; i++ {
		workers.Go(l.work)
	}
	<-l.ctx.Done()
	l.mu.Lock()
	l.stopped = true
	l.mu.Unlock()
	l.startable.Broadcast()
	workers.Wait()
}

// Step takes one queued key of a manual loop, and reports false if there was none. The key is reconciled, unless it
// turns out to be waiting for the caches or to be queued only by its own writes.
func (l *Loop) Step() bool { return l.step(l.queue.pop) }

// StepKey is [Loop.Step], but takes the given key first if it is queued.
func (l *Loop) StepKey(key Key) bool {
	return l.step(func() *entry {
		if e := l.entries[key]; e != nil && e.queued() {
			l.queue.take(e)
			return e
		}
		return l.queue.pop()
	})
}

func (l *Loop) step(next func() *entry) bool {
	l.mu.Lock()
	var run *Run
	e := next()
	if e != nil {
		run = l.admit(e)
	}
	l.mu.Unlock()
	if run != nil {
		var report Report
		l.execute(run, &report)
		l.mu.Lock()
		l.finish(run, &report)
		l.mu.Unlock()
	}
	return e != nil
}

// Enqueue queues a key, or reports false if this replica does not lead it.
func (l *Loop) Enqueue(key Key, trigger Trigger) (led bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	e := l.entry(key)
	if e != nil {
		l.markDirty(e, trigger)
	}
	return e != nil
}

// EnqueueAfter queues a key after a delay, unless it is reconciled or is to be retried before then.
func (l *Loop) EnqueueAfter(key Key, delay time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if e := l.entry(key); e != nil {
		l.schedule(e, delay, Requeue)
	}
}

// Resync queues every key that this replica leads, behind fresh changes.
func (l *Loop) Resync() {
	l.mu.Lock()
	var buckets []reconciler.Bucket
	for _, t := range l.terms {
		if t.state == leading {
			buckets = append(buckets, t.bucket)
		}
	}
	l.mu.Unlock()
	for _, bucket := range buckets {
		l.promote(bucket, Resync)
	}
}

func (l *Loop) promote(bucket reconciler.Bucket, reason Reason) {
	err := l.spec.Promote(bucket, func(key Key) {
		if bucket.Has(key) {
			l.Enqueue(key, Trigger{Reason: reason})
		}
	})
	if err != nil {
		l.env.Logger.Error("Cannot list the keys of a bucket", zap.String("bucket", bucket.Name()), zap.Error(err))
	}
}
