package caches

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/clock"

	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
)

// relistBackoff is that of client-go's informers.
var relistBackoff = wait.Backoff{Duration: 800 * time.Millisecond, Cap: 30 * time.Second, Steps: 8, Factor: 2, Jitter: 1}

// store runs a part of a sharded cache in place of its informer, which can neither leave an object out nor take one
// back. It fills the informer's indexer, so reads are the same for both.
type store struct {
	part    *part
	indexer cache.Indexer
	// byOwner is the indexer of a cache of children, and otherwise nil.
	byOwner *ownerIndexer
	filled  chan struct{}
	// writing is held from deciding on a change until its event has been dispatched.
	writing sync.Mutex
	// stubs change only under both writing and the sharding's lock.
	stubs stubs
}

func newStore(p *part) *store {
	s := &store{part: p, indexer: p.informer.GetIndexer(), filled: make(chan struct{})}
	if label := p.cache.sharding.Label; label != "" {
		s.byOwner = &ownerIndexer{Indexer: s.indexer, label: label, children: map[string][]kube.Object{}}
		s.indexer = s.byOwner
	}
	return s
}

func (s *store) run(ctx context.Context) {
	p, c := s.part, s.part.cache
	reflector := cache.NewReflectorWithOptions(p.source.listWatch(), c.spec.Example, s, cache.ReflectorOptions{
		Name: c.Name(), TypeDescription: c.spec.Kind.String(), ResyncPeriod: c.registry.resync,
	})
	_ = relistBackoff.DelayWithReset(clock.RealClock{}, 2*time.Minute).Until(ctx, true, true, func(ctx context.Context) (bool, error) {
		if err := reflector.ListAndWatchWithContext(ctx); err != nil {
			p.failed(ctx, reflector, err)
		}
		return false, nil
	})
}

func (s *store) stubOf(obj kube.Object) stub {
	return stub{hashOf(s.part.cache.sharding.ownerUID(obj)), hashOf(obj.GetResourceVersion())}
}

func (s *store) buckets() *buckets {
	if c := s.part.cache; !c.keepAll.Load() {
		return c.sharding.user.share.buckets.Load()
	}
	return nil
}

func (s *store) wants(kept *buckets, obj kube.Object) bool {
	if kept == nil {
		return true
	}
	key, ok := s.part.cache.sharding.Owner(obj)
	return !ok || kept.has(key)
}

// hasStubs is false for a nil store. It waits for a change that is being decided, which may not know of a new bucket.
func (s *store) hasStubs() bool {
	if s == nil {
		return false
	}
	s.writing.Lock()
	defer s.writing.Unlock()
	return s.stubs.match("")
}

// change runs f while no read is looking. The indexer fails only on an item that is not an object.
func (s *store) change(f func()) {
	mu := &s.part.cache.sharding.mu
	mu.Lock()
	defer mu.Unlock()
	f()
}

func (s *store) Add(item any) error { return s.Update(item) }

// Update dispatches an object that is not held too, as a new one, since a reader may be waiting for it.
func (s *store) Update(item any) error {
	obj := s.part.cache.Transform(item.(kube.Object))
	name := cache.MetaObjectToName(obj)
	s.writing.Lock()
	defer s.writing.Unlock()
	old, held := s.part.lookup(name)
	switch {
	case held:
		_ = s.indexer.Update(obj)
	case s.wants(s.buckets(), obj):
		s.hold(name, obj)
	default:
		s.change(func() { s.stubs.put(name.String(), s.stubOf(obj)) })
		s.indexer.Bookmark(obj.GetResourceVersion())
	}
	s.announce(old, obj, false)
	return nil
}

func (s *store) hold(name cache.ObjectName, obj kube.Object) {
	if !s.stubs.match("") {
		_ = s.indexer.Add(obj)
		return
	}
	s.change(func() {
		_ = s.indexer.Add(obj)
		s.stubs.remove(name.String())
	})
}

func (s *store) announce(old, obj kube.Object, initial bool) {
	if old == nil {
		s.part.OnAdd(obj, initial)
	} else {
		s.part.OnUpdate(old, obj)
	}
}

func (s *store) Delete(item any) error {
	obj := s.part.cache.Transform(item.(kube.Object))
	s.writing.Lock()
	defer s.writing.Unlock()
	if s.stubs.match("") {
		s.change(func() { s.stubs.remove(cache.MetaObjectToName(obj).String()) })
	}
	_ = s.indexer.Delete(obj)
	s.part.OnDelete(obj)
	return nil
}

func (s *store) Bookmark(version string) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	s.indexer.Bookmark(version)
	return nil
}

func (s *store) Resync() error {
	s.writing.Lock()
	defer s.writing.Unlock()
	for _, item := range s.indexer.List() {
		s.part.OnUpdate(item, item)
	}
	return nil
}

// Transformer is applied to a list as it arrives.
func (s *store) Transformer() cache.TransformFunc {
	return func(item any) (any, error) { return s.reduce(item), nil }
}

// reduce returns an object as it is held, or a *streamedStub.
func (s *store) reduce(item any) any {
	obj, ok := item.(kube.Object)
	if !ok {
		return item
	}
	obj = s.part.cache.Transform(obj)
	name, kept := cache.MetaObjectToName(obj), s.buckets()
	if _, held := s.part.lookup(name); held || s.wants(kept, obj) {
		return obj
	}
	return &streamedStub{s.stubOf(obj), name, kept}
}

// Replace takes a whole list.
func (s *store) Replace(items []any, version string) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	before := map[cache.ObjectName]kube.Object{}
	for _, item := range s.indexer.List() {
		before[cache.MetaObjectToName(item.(kube.Object))] = item.(kube.Object)
	}
	var held []any
	var olds []kube.Object
	var omitted stubs
	// outdated is set if what should be held has changed while the list arrived.
	outdated := false
	for _, item := range items {
		switch item := s.reduce(item).(type) {
		case *streamedStub:
			omitted.put(item.name.String(), item.stub)
			outdated = outdated || item.without != s.buckets() || before[item.name] != nil
			delete(before, item.name)
		case kube.Object:
			name := cache.MetaObjectToName(item)
			held, olds = append(held, item), append(olds, before[name])
			delete(before, name)
		}
	}
	s.change(func() {
		s.stubs = omitted
		_ = s.indexer.Replace(held, version)
	})

	first := !closed(s.filled)
	for _, gone := range before {
		s.part.OnDelete(gone)
	}
	for i, item := range held {
		s.announce(olds[i], item.(kube.Object), first)
	}
	if first {
		close(s.filled)
	}
	if outdated {
		s.part.cache.refill()
		s.part.cache.wakeAll()
	}
	return nil
}

// fill holds a listed object in place of its stub, if that is of the same version. asked is set if a read needs it.
func (s *store) fill(obj kube.Object, asked bool) {
	name := cache.MetaObjectToName(obj)
	s.writing.Lock()
	defer s.writing.Unlock()
	if st, ok := s.stubs.byKey[name.String()]; !ok || st != s.stubOf(obj) || !asked && !s.wants(s.buckets(), obj) {
		return
	}
	obj = s.part.cache.Transform(obj)
	version := s.part.version()
	s.hold(name, obj)
	s.indexer.Bookmark(version)
	s.part.OnAdd(obj, true)
}

// evict turns what is no longer wanted into stubs. It replaces the indexer's maps, since those do not shrink.
func (s *store) evict() {
	s.writing.Lock()
	defer s.writing.Unlock()
	var held []any
	var evicted []kube.Object
	kept := s.buckets()
	for _, item := range s.indexer.List() {
		if obj := item.(kube.Object); s.wants(kept, obj) {
			held = append(held, obj)
		} else {
			evicted = append(evicted, obj)
		}
	}
	if len(evicted) == 0 {
		return
	}
	s.change(func() {
		for _, obj := range evicted {
			s.stubs.put(cache.MetaObjectToName(obj).String(), s.stubOf(obj))
		}
		_ = s.indexer.Replace(held, s.part.version())
	})
	s.part.cache.wakeReadersOf(evicted)
}

// wakeReadersOf has those who read evicted objects fetch them again: a stub could not tell them of a change of label.
func (c *Cache) wakeReadersOf(evicted []kube.Object) {
	var woken []*dependency
	c.mu.Lock()
	for _, obj := range evicted {
		woken = append(woken, c.readers.affected(cache.MetaObjectToName(obj), obj, nil)...)
	}
	c.mu.Unlock()
	wake(woken, Change{Kind: c.Name()})
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
