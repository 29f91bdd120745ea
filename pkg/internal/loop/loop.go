// Package loop runs one controller's keys, whatever style its reconciler is written in.
//
//   - A key never runs twice at once, and only while this replica leads its bucket.
//   - A fresh change overtakes the initial list and resyncs, which still get one turn in ten.
//   - A key does not run again until the caches show what its last run wrote. The wait holds no worker.
//   - A failed key backs off, and the echo of its own writes does not cut that short.
//   - Every run has a deadline, survives a panic, and is timed and counted by the same code.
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
	// Demote, if set, is called after the last run in a bucket.
	Demote func(reconciler.Bucket)
	// ReportsGone promises that Reconcile calls [Run.Gone]. Without it, idle keys are forgotten after a while.
	ReportsGone bool
	// Adapted marks a reconciler that was written for another framework.
	Adapted bool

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
	// Tracer returns nil while tracing is off. It may be nil itself.
	Tracer func() trace.Tracer
	// Observe, if set, is told of each run before the key can run again.
	Observe func(Report)
	// Manual starts no workers: [Loop.Step] runs the keys, in an order that timing does not affect.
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
	lanes   *lanes
	queue   *workqueue.Typed[*entry]
	// These limit how often trouble that many keys share is logged.
	eventTrouble, cacheTrouble rate.Sometimes

	// mu is taken before the queue's own lock.
	mu      sync.Mutex
	entries map[Key]*entry
	terms   []*term
	// sweepAt is the number of entries at which idle ones are next looked for.
	sweepAt int
	active  int
}

// New returns a loop that leads nothing yet. Runs inherit the values of ctx, and are cancelled when it ends.
func New(ctx context.Context, env Env, spec Spec) (*Loop, error) {
	spec.Workers = cmp.Or(spec.Workers, DefaultWorkers)
	spec.Timeout = cmp.Or(spec.Timeout, DefaultTimeout)
	spec.CacheWait = cmp.Or(spec.CacheWait, DefaultCacheWait)
	spec.MinBackoff = cmp.Or(spec.MinBackoff, DefaultMinBackoff)
	spec.MaxBackoff = cmp.Or(spec.MaxBackoff, DefaultMaxBackoff)
	l := &Loop{spec: spec, env: env, ctx: ctx, entries: map[Key]*entry{}, lanes: &lanes{sorted: env.Manual}, sweepAt: minSweep}
	l.queue = workqueue.NewTypedWithConfig(workqueue.TypedQueueConfig[*entry]{Queue: l.lanes})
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
	return l.queue.Len(), l.active
}

// Work runs the workers until the loop's context ends and their runs have returned.
func (l *Loop) Work() {
	defer l.metrics.Close()
	var workers sync.WaitGroup
	for i := 0; i < l.spec.Workers && !l.env.Manual; i++ {
		workers.Go(func() {
			for l.next() {
			}
		})
	}
	<-l.ctx.Done()
	l.queue.ShutDown()
	workers.Wait()
}

// Step takes one due key of a manual loop, and reports false if there was none. The key runs, unless it turns out to
// be waiting for the caches or to be due only to its own echo.
func (l *Loop) Step() bool {
	return l.queue.Len() > 0 && l.next()
}

// StepKey is [Loop.Step], but takes the given key first if it is queued.
func (l *Loop) StepKey(key Key) bool {
	l.mu.Lock()
	l.lanes.chosen = l.entries[key]
	l.mu.Unlock()
	return l.Step()
}

// Enqueue makes a key due. It is dropped unless this replica leads it.
func (l *Loop) Enqueue(key Key, trigger Trigger) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if e := l.entry(key); e != nil {
		l.makeDue(e, trigger)
	}
}

// EnqueueAfter makes a key due after a delay, unless it runs or is to be retried before then.
func (l *Loop) EnqueueAfter(key Key, delay time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if e := l.entry(key); e != nil {
		l.schedule(e, delay, Requeue)
	}
}

// Resync makes every key that this replica leads due, behind fresh changes.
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
