package runner

import (
	"context"
	"time"

	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/realcluster"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/trace"
)

// lull is how long nothing must be queued, once the caches are level with a real server, for a row to be settled.
// It only has to cover the way from an informer's store to its handlers.
const lull = 100 * time.Millisecond

// catchUp waits until every cache shows what a real server holds.
func (ps *processes) catchUp() {
	ctx, cancel := context.WithTimeout(context.WithValue(ps.ctx, untapped{}, true), realcluster.Patience)
	defer cancel()
	for _, scope := range ps.scopes() {
		if err := scope.Caches.BehindServer().Wait(ctx); err != nil {
			ps.findings.Abortf(trace.Settles, "the caches of %s do not catch up with the real server: %v", scope.Name, err)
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
	ps.catchUp()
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
