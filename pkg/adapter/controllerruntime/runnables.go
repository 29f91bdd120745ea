package controllerruntime

import (
	"context"
	"fmt"
	"sync"
	"time"

	"go.uber.org/zap"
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

// lead is the controller's leader work.
func (r *runnables) lead(ctx context.Context) error {
	r.elect()
	r.leader.run(ctx)
	return nil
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

// run returns once ctx has ended and the members have returned.
func (g *group) run(ctx context.Context) {
	running := &sync.WaitGroup{}
	g.mu.Lock()
	g.ctx, g.running = ctx, running
	for _, f := range g.members {
		running.Go(func() { f(ctx) })
	}
	g.mu.Unlock()
	<-ctx.Done()
	g.mu.Lock()
	if g.running == running {
		g.ctx = nil
	}
	g.mu.Unlock()
	running.Wait()
}
