package loop

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/trimtab-dev/trimtab/pkg/internal/caches"
	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
)

// writeLife is how long a write can block reads. One that was lost in a restore of etcd would never show.
const writeLife = 10 * time.Minute

// writeLog has the writes of all a loop's keys that the caches may not show yet.
type writeLog struct {
	mu     sync.Mutex
	writes []*loggedWrite
}

type loggedWrite struct {
	kube.Write
	at time.Time
}

func (g *writeLog) add(w kube.Write) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.writes = append(g.writes, &loggedWrite{w, time.Now()})
}

func (g *writeLog) remove(done func(*loggedWrite) bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.writes = slices.DeleteFunc(g.writes, done)
}

// prune keeps a deletion while an earlier write may yet bring the object into a cache.
func (g *writeLog) prune(user *caches.User) {
	behind := map[kube.Target]bool{}
	g.remove(func(w *loggedWrite) bool {
		object := kube.Target{Resource: w.Resource, Namespace: w.Namespace, Name: w.Name}
		behind[object] = time.Since(w.at) < writeLife && (behind[object] || user.Behind([]kube.Write{w.Write}) != nil)
		return !behind[object]
	})
}

// concerning returns the writes that a read could show, in their order. An empty namespace or name means all.
func (g *writeLog) concerning(c *caches.Cache, namespace, name string) (writes []kube.Write, logged map[*loggedWrite]bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	logged = map[*loggedWrite]bool{}
	for _, w := range g.writes {
		if (namespace == "" || namespace == w.Namespace) && (name == "" || w.Name == "" || name == w.Name) && c.Covers(&w.Write) {
			writes, logged[w] = append(writes, w.Write), true
		}
	}
	return writes, logged
}

// AwaitWrites comes before a read of a cache. In a reconcile of a loop with [Spec.ConsistentReads], it waits until the
// cache shows what the loop has written there. An empty namespace or name means all.
func AwaitWrites(ctx context.Context, c *caches.Cache, namespace, name string) error {
	run := From(ctx)
	if run == nil || !run.entry.loop.spec.ConsistentReads {
		return nil
	}
	l := run.entry.loop
	if !c.Synced() {
		_ = c.AwaitFilled(ctx) // Its first list may predate a write. The read reports a failure.
	}
	writes, logged := l.written.concerning(c, namespace, name)
	barrier := l.env.Caches.Behind(writes)
	if barrier == nil {
		return nil
	}
	patience, cancel := context.WithTimeout(ctx, l.spec.CacheWait)
	defer cancel()
	if err := barrier.Wait(patience); err != nil {
		l.metrics.WaitExpired()
		return fmt.Errorf("waiting for the cache of %s to show this controller's writes: %w", c.Name(), kube.ErrStale)
	}
	l.written.remove(func(w *loggedWrite) bool { return logged[w] })
	return nil
}
