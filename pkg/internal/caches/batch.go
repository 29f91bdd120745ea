package caches

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"
)

const (
	// batchGap is the least time between two batches of one informer.
	batchGap     = 50 * time.Millisecond
	batchTimeout = time.Minute
	// maxNarrowLists is how many objects a batch asks for one by one, before one wider list is the cheaper.
	maxNarrowLists = 16
	// maxOwnersInList keeps a URL within the 8 KiB that proxies commonly allow.
	maxOwnersInList = 180
)

// batch answers the live lists of one informer that were asked for before it started. Batches run one at a time, with a
// gap that grows when the server is slow or failing, so the load on the server does not grow with the number of keys.
type batch struct {
	part     *part
	previous *batch
	// These are guarded by the cache's lock until the batch starts.
	names  sets.Set[cache.ObjectName]
	owners sets.Set[string]

	// The rest is set when done is closed.
	done     chan struct{}
	expected []expectation
	err      error
	ended    time.Time
	took     time.Duration
	failures int
}

// join adds the list to a batch that has not started. Whoever creates one must run it.
func (q liveList) join() (b *batch, created bool) {
	p := q.part
	p.cache.mu.Lock()
	defer p.cache.mu.Unlock()
	if created = p.nextBatch == nil; created {
		p.nextBatch = &batch{part: p, previous: p.lastBatch, names: sets.New[cache.ObjectName](), owners: sets.New[string](), done: make(chan struct{})}
		p.lastBatch = p.nextBatch
	}
	if q.owner != "" {
		p.nextBatch.owners.Insert(q.owner)
	} else {
		p.nextBatch.names.Insert(q.name)
	}
	return p.nextBatch, created
}

// run outlives ctx, since others may have joined. With gather set it waits briefly for them.
func (b *batch) run(ctx context.Context, gather bool) {
	defer close(b.done)
	c := b.part.cache
	select {
	case <-time.After(b.awaitPrevious(gather)):
	case <-c.ctx.Done():
	}
	c.mu.Lock()
	b.part.nextBatch = nil
	c.mu.Unlock()

	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), batchTimeout)
	defer cancel()
	defer context.AfterFunc(c.ctx, cancel)()
	began := time.Now()
	for _, request := range b.requests() {
		var expected []expectation
		if expected, b.err = request.run(ctx, b.owners); b.err != nil {
			break
		}
		b.expected = append(b.expected, expected...)
	}
	b.ended, b.took = time.Now(), time.Since(began)
	if b.err != nil {
		b.failures = 1
		if b.previous != nil {
			b.failures += b.previous.failures
		}
	}
	b.previous, b.names, b.owners = nil, nil, nil
}

// awaitPrevious returns how much longer to wait once the previous batch has ended.
func (b *batch) awaitPrevious(gather bool) time.Duration {
	last := b.previous
	if last != nil {
		<-last.done
	}
	switch {
	case last != nil && last.failures > 0:
		return time.Until(last.ended.Add(retryPause(last.failures - 1)))
	case gather:
		return batchGap
	case last != nil:
		return time.Until(last.ended.Add(max(batchGap, last.took)))
	}
	return 0
}

// requests returns the lists that answer the batch. The server reads every object of the kind for each, however few it
// selects, so one list of everything is cheaper than many by owner.
func (b *batch) requests() (requests []listRequest) {
	whole := cache.ObjectName{Namespace: b.part.location.Load().namespace}
	if len(b.owners) > 2*maxOwnersInList {
		return []listRequest{{part: b.part, name: whole}}
	}
	for _, name := range plan(b.names, whole.Namespace) {
		requests = append(requests, listRequest{part: b.part, name: name})
	}
	for owners := range slices.Chunk(b.owners.UnsortedList(), maxOwnersInList) {
		requests = append(requests, listRequest{b.part, whole, owners})
	}
	return requests
}

// plan returns the lists that cover names, within the informer's namespace.
func plan(names sets.Set[cache.ObjectName], within string) []cache.ObjectName {
	namespaces, narrow := sets.New[string](), len(names) <= maxNarrowLists
	for name := range names {
		namespaces.Insert(name.Namespace)
		narrow = narrow && name.Name != ""
	}
	if narrow {
		return names.UnsortedList()
	}
	if len(namespaces) == 1 {
		within, _ = namespaces.PopAny()
	}
	return []cache.ObjectName{{Namespace: within}}
}

// ask turns what is unsure into expectations, trying until ctx ends.
func (b *Barrier) ask(ctx context.Context) error {
	for len(b.unsure) > 0 {
		var failed []liveList
		for i, joined := range b.joinBatches(ctx) {
			select {
			case <-joined.done:
			case <-ctx.Done():
				return ctx.Err()
			}
			q := b.unsure[i]
			if joined.err != nil && !q.part.cache.Stopped() {
				failed = append(failed, q)
			}
			for _, e := range joined.expected {
				if q.covers(&e) {
					b.expected = append(b.expected, e)
				}
			}
		}
		b.unsure = failed
	}
	return nil
}

func (b *Barrier) joinBatches(ctx context.Context) []*batch {
	joined := make([]*batch, len(b.unsure))
	var created []*batch
	for i, q := range b.unsure {
		var isNew bool
		if joined[i], isNew = q.join(); isNew {
			created = append(created, joined[i])
		}
	}
	for _, next := range created {
		go next.run(ctx, b.gather)
	}
	return joined
}
