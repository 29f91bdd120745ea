package probe

import (
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// work is how long each reconcile of a race takes.
const work = time.Millisecond

// race follows a resync, and the one fresh key that is enqueued during it.
type race struct {
	mu   sync.Mutex
	seen map[string]bool
	// fresh is empty until it has been enqueued.
	fresh  string
	behind int
}

func (r *race) pass(name string) {
	r.mu.Lock()
	if r.fresh != "" && name != r.fresh && !r.seen[r.fresh] {
		r.behind++
	}
	r.seen[name] = true
	r.mu.Unlock()
	time.Sleep(work)
}

func (r *race) await(keys int) {
	for seen := 0; seen < keys; time.Sleep(work) {
		r.mu.Lock()
		seen = len(r.seen)
		r.mu.Unlock()
	}
}

// overtake counts the resync keys that begin between a fresh key's enqueue and its own beginning.
func (p *Probe) overtake(keys []types.NamespacedName, queue Queue) int {
	r := &race{seen: map[string]bool{}}
	p.race.Store(r)
	defer p.race.Store(nil)
	queue.Resync(keys)
	r.await(len(keys) / 100)

	r.mu.Lock()
	for _, key := range slices.Backward(keys) {
		if !r.seen[key.Name] {
			r.fresh = key.Name
			queue.Enqueue(key)
			break
		}
	}
	r.mu.Unlock()
	r.await(len(keys))
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.behind
}
