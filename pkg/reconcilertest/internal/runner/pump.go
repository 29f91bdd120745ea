package runner

import (
	"testing/synctest"
	"time"

	"github.com/trimtab-dev/trimtab/pkg/internal/loop"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/apiserver"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/cluster"
)

// pump releases watch events, and lets time pass. It belongs to the goroutine that drives the run.
type pump struct {
	*env
	// lag is nil while no cache is held back.
	lag *lag
	// catchUp stands in on a real cluster for waiting until every goroutine is blocked.
	catchUp func()
	// delivered is told of each event, once its handlers have run.
	delivered func(*cluster.Cluster, apiserver.Delivery)
}

// wait returns once the processes have done all that they can without the harness.
func (p *pump) wait() {
	if p.isReal() {
		p.catchUp()
		return
	}
	synctest.Wait()
}

// deliver releases the watch events that are not to lag, one at a time, and reports whether there were any.
func (p *pump) deliver() (delivered bool) {
	p.wait()
	for p.releaseOne(func(c *cluster.Cluster, w apiserver.Watch) bool { return !p.lag.holds(c, w) }) {
		delivered = true
	}
	return delivered
}

func (p *pump) releaseOne(match func(*cluster.Cluster, apiserver.Watch) bool) bool {
	for _, c := range p.clusters.All() {
		if c.Server == nil {
			continue
		}
		if d, ok := c.Server.ReleaseNext(func(w apiserver.Watch) bool { return match(c, w) }); ok {
			p.wait()
			p.delivered(c, d)
			return true
		}
	}
	return false
}

// idleUntil lets time pass, as little as it can, until done. It reports false if the limit came first.
func (p *pump) idleUntil(limit time.Duration, done func() bool) bool {
	start := time.Now()
	for pause := time.Millisecond; ; pause = min(2*pause, max(time.Second, limit/100)) {
		if p.wait(); done() {
			return true
		}
		if p.deliver() {
			continue
		}
		if time.Since(start) >= limit {
			return false
		}
		time.Sleep(pause)
	}
}

// await calls f, which may block on caches or the clock, and reports whether it returned.
func (p *pump) await(f func()) bool {
	done := make(chan struct{})
	go func() {
		defer close(done)
		f()
	}()
	if p.isReal() {
		select {
		case <-done:
			return true
		case <-time.After(maxWaiting + loop.DefaultTimeout):
			return false
		}
	}
	return p.idleUntil(maxBlocked, func() bool {
		select {
		case <-done:
			return true
		default:
			return false
		}
	})
}
