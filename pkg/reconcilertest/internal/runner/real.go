package runner

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/trimtab-dev/trimtab/pkg/internal/caches"
	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/apiserver"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/realcluster"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/trace"
)

// lull is how long nothing must be queued, once the caches are level with a real server, for a row to be settled.
// It only has to cover the way from an informer's store to its handlers.
const lull = 100 * time.Millisecond

// unseen holds the writes to real servers that the caches have not been seen to show. It is safe for concurrent use.
type unseen struct {
	mu      sync.Mutex
	targets []kube.Target
}

func (u *unseen) add(asked apiserver.Request) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.targets = append(u.targets, kube.Target{Resource: asked.Resource, Namespace: asked.Namespace, Name: asked.Name})
}

func (u *unseen) take() (targets []kube.Target) {
	u.mu.Lock()
	defer u.mu.Unlock()
	targets, u.targets = u.targets, nil
	return targets
}

// catchUp waits until the caches show every write of the run. What the server's own controllers do is left to atRest.
func (ps *processes) catchUp() {
	var writes []kube.Write
	for _, target := range ps.wire.unseen.take() {
		// A process's connections do not tell which of the row's clusters they lead to, so each is asked.
		for _, c := range ps.caches() {
			if !slices.ContainsFunc(writes, func(w kube.Write) bool { return w.Cluster == c.Cluster() && w.Target == target }) && c.Problem() == nil {
				writes = append(writes, kube.Write{Cluster: c.Cluster(), Target: target})
			}
		}
	}
	if len(writes) > 0 {
		ps.awaitCaches(func(user *caches.User) *caches.Barrier { return user.Behind(writes) })
	}
}

func (ps *processes) awaitCaches(behind func(*caches.User) *caches.Barrier) {
	ctx, cancel := context.WithTimeout(context.WithValue(ps.ctx, untapped{}, true), realcluster.Patience)
	defer cancel()
	for _, scope := range ps.scopes() {
		if barrier := behind(scope.Caches); barrier != nil && !scope.Blocked() {
			if err := barrier.Wait(ctx); err != nil {
				ps.findings.Abortf(trace.Settles, "the caches of %s do not catch up with the real server: %v", scope.Name, err)
			}
		}
	}
	time.Sleep(lull / 20)
}

// atRest waits for a real cluster's own controllers, and reports whether that has left the row's with nothing to do.
func (ps *processes) atRest() bool {
	for _, c := range ps.clusters.All() {
		if tenancy, ok := c.Backend.(*realcluster.Tenancy); ok {
			if err := tenancy.AwaitCollected(); err != nil {
				ps.findings.Abortf(trace.Settles, "%v", err)
			}
		}
	}
	if len(ps.blocked()) > 0 {
		// A CRD or a permission takes a moment to have effect.
		time.Sleep(10 * lull)
		ps.retryCaches()
		time.Sleep(10 * lull)
	}
	ps.awaitCaches((*caches.User).BehindServer)
	ps.awaitQuiet()
	return !ps.queued() && !ps.waiting()
}

// awaitQuiet waits for a lull in the processes' requests, since one made in the background, such as a probe of another
// cluster, may be about to queue a key. A process that is never quiet gets a bounded time.
func (ps *processes) awaitQuiet() {
	for range 50 {
		ended := ps.wire.ended.Load()
		if time.Sleep(lull); ps.wire.started.Load() == ended || ps.queued() {
			return
		}
	}
}
