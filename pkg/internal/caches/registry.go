package caches

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"
	"golang.org/x/time/rate"
	"k8s.io/client-go/tools/cache"

	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
)

// defaultLinger keeps a reconcile that fails early from costing a new list.
const defaultLinger = 30 * time.Second

// Registry holds every cache of a process.
type Registry struct {
	// Linger is how long an unused cache keeps running. Change it before any is opened on demand.
	Linger time.Duration

	ctx    context.Context
	home   *kube.Cluster
	resync time.Duration
	log    *zap.Logger
	// These limit how often passing trouble is logged.
	outages, recoveries rate.Sometimes

	mu       sync.Mutex
	started  bool
	deferred []func()
	// injected goes by the indexer, since from client-go v0.37 each call of Informer returns a new wrapper.
	injected map[cache.Indexer]*Cache
	owned    map[specKey]*Cache
	// retry is closed, and replaced, to end every pause between attempts.
	retry chan struct{}
}

// NewRegistry returns a registry whose informers run from [Registry.Start] until ctx ends.
func NewRegistry(ctx context.Context, home *kube.Cluster, resync time.Duration, log *zap.Logger) *Registry {
	return &Registry{
		Linger: defaultLinger, ctx: ctx, home: home, resync: resync, log: log,
		outages: rate.Sometimes{Interval: time.Minute}, recoveries: rate.Sometimes{Interval: time.Minute},
		injected: map[cache.Indexer]*Cache{},
		owned:    map[specKey]*Cache{},
		retry:    make(chan struct{}),
	}
}

// Start runs the caches asked for so far. Later ones start at once.
func (r *Registry) Start() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.started = true
	for _, c := range r.all() {
		c.start()
	}
	for _, f := range r.deferred {
		go f()
	}
	r.deferred = nil
}

// AfterStart calls f in a goroutine of its own when the registry starts. Call it before that.
func (r *Registry) AfterStart(f func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.deferred = append(r.deferred, f)
}

// All returns the caches that exist now, in no order.
func (r *Registry) All() []*Cache {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.all()
}

func (r *Registry) all() []*Cache {
	return slices.AppendSeq(slices.Collect(maps.Values(r.injected)), maps.Values(r.owned))
}

// Retry makes the caches that wait for a CRD or a permission try again now.
func (r *Registry) Retry() {
	r.mu.Lock()
	defer r.mu.Unlock()
	close(r.retry)
	r.retry = make(chan struct{})
}

// Disconnect stops every cache of a cluster, and wakes those who read them.
func (r *Registry) Disconnect(cluster *kube.Cluster) {
	for _, c := range r.All() {
		if c.cluster == cluster {
			r.mu.Lock()
			r.remove(c)
			r.mu.Unlock()
			c.wakeAll()
		}
	}
}

// retryPause is a quarter of a second at first and eight seconds at most.
func retryPause(attempt int) time.Duration { return 250 * time.Millisecond << min(attempt, 5) }

func (r *Registry) pause(ctx context.Context, attempt int) error {
	r.mu.Lock()
	retry := r.retry
	r.mu.Unlock()
	timer := time.NewTimer(retryPause(attempt))
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-retry:
	case <-ctx.Done():
	}
	return ctx.Err()
}

// retain keeps a cache running, and reports false if it has already stopped.
func (r *Registry) retain(c *Cache) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if c.ctx.Err() != nil {
		return false
	}
	c.refs++
	if c.idle != nil {
		c.idle.Stop()
		c.idle = nil
	}
	return true
}

func (r *Registry) release(c *Cache) {
	r.mu.Lock()
	defer r.mu.Unlock()
	c.refs--
	r.lingerIfUnused(c)
}

func (r *Registry) lingerIfUnused(c *Cache) {
	if c.refs > 0 || c.ctx.Err() != nil {
		return
	}
	var timer *time.Timer
	timer = time.AfterFunc(r.Linger, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		if c.idle == timer {
			r.remove(c)
		}
	})
	c.idle = timer
}

func (r *Registry) remove(c *Cache) {
	c.stop()
	if r.owned[c.key] == c {
		delete(r.owned, c.key)
	}
}
