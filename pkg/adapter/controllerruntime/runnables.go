package controllerruntime

import (
	"context"
	"fmt"
	"sync"
	"time"

	"go.uber.org/zap"
	"knative.dev/pkg/reconciler"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/trimtab-dev/trimtab/pkg/internal/host"
	"github.com/trimtab-dev/trimtab/pkg/internal/loop"
)

// runnables runs what a manager is given besides its controller.
type runnables struct {
	scope *host.Scope
	// elected is closed when the leader's group first starts.
	elected chan struct{}
	elect   func()

	// Other clusters start first, since a source may wait for their caches.
	clusters, everywhere, leader group
}

func newRunnables(scope *host.Scope) *runnables {
	elected := make(chan struct{})
	return &runnables{scope: scope, elected: elected, elect: sync.OnceFunc(func() { close(elected) })}
}

func needsLeader(r manager.Runnable) bool {
	choosy, ok := r.(manager.LeaderElectionRunnable)
	return !ok || choosy.NeedLeaderElection()
}

func (r *runnables) add(runnable manager.Runnable) {
	g := &r.everywhere
	if _, ok := runnable.(interface{ GetCache() cache.Cache }); ok {
		g = &r.clusters
	} else if needsLeader(runnable) {
		g = &r.leader
	}
	g.add(func(ctx context.Context) { r.keep(ctx, runnable) })
}

func (r *runnables) empty() bool {
	return r.clusters.empty() && r.everywhere.empty() && r.leader.empty()
}

func (r *runnables) startClusters() { r.clusters.start(r.scope.Context()) }

func (r *runnables) run(ctx context.Context) {
	r.everywhere.start(ctx)
	<-ctx.Done()
	r.leader.stop()
	r.everywhere.stop()
	r.clusters.stop()
}

// singleton picks the one bucket whose leader runs the leader's group.
func (r *runnables) singleton(bucket reconciler.Bucket) bool {
	return bucket.Has(loop.Key{Name: r.scope.Name})
}

func (r *runnables) promote(bucket reconciler.Bucket) {
	if r.singleton(bucket) {
		r.leader.start(r.scope.Context())
		r.elect()
	}
}

func (r *runnables) demote(bucket reconciler.Bucket) {
	if r.singleton(bucket) {
		r.leader.stop()
	}
}

// keep starts a Runnable again when it fails, where a stock manager would end the process to the same effect.
func (r *runnables) keep(ctx context.Context, runnable manager.Runnable) {
	for pause := time.Second; ctx.Err() == nil; pause = min(2*pause, loop.DefaultMaxBackoff) {
		err := runnable.Start(ctx)
		if err == nil || ctx.Err() != nil {
			return
		}
		err = fmt.Errorf("the Runnable %T failed: %w", runnable, err)
		r.scope.Logger.Error("Starting a Runnable again", zap.Duration("after", pause), zap.Error(err))
		hold := r.scope.Caches.Hold("a Runnable")
		hold.Explain(err)
		select {
		case <-time.After(pause):
		case <-ctx.Done():
		}
		hold.Release()
	}
}

// group is functions that start and stop together. One that is added while it runs starts at once.
type group struct {
	mu      sync.Mutex
	members []func(context.Context)
	// ctx is nil while the group does not run.
	ctx     context.Context
	cancel  context.CancelFunc
	running *sync.WaitGroup
}

func (g *group) add(f func(context.Context)) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.members = append(g.members, f)
	if ctx := g.ctx; ctx != nil {
		g.running.Go(func() { f(ctx) })
	}
}

func (g *group) empty() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return len(g.members) == 0
}

func (g *group) start(parent context.Context) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.ctx != nil || parent.Err() != nil {
		return
	}
	ctx, cancel := context.WithCancel(parent)
	g.ctx, g.cancel, g.running = ctx, cancel, &sync.WaitGroup{}
	for _, f := range g.members {
		g.running.Go(func() { f(ctx) })
	}
}

// stop waits for the members to return.
func (g *group) stop() {
	g.mu.Lock()
	cancel, running := g.cancel, g.running
	g.ctx = nil
	g.mu.Unlock()
	if running != nil {
		cancel()
		running.Wait()
	}
}
