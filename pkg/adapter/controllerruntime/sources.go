package controllerruntime

import (
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/trimtab-dev/trimtab/pkg/adapter/internal/bridge"
	"github.com/trimtab-dev/trimtab/pkg/internal/caches"
	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
	"github.com/trimtab-dev/trimtab/pkg/internal/loop"
)

// sources is the queue that a controller's event sources fill.
//
// Nothing lists a controller's keys: they are whatever its handlers make of the objects that they watch. A new stock
// leader learns them from its initial list, so gaining a bucket plays that list through the handlers again.
type sources struct {
	bridge.Queue[reconcile.Request]
	// started is set before the first promotion.
	started atomic.Bool
	// gaining enqueues for the bucket that is being replayed, and is otherwise nil.
	gaining atomic.Pointer[func(loop.Key)]
	// live is held shared for an event, and alone for a replay, so a handler never gets both at once.
	live sync.RWMutex

	mu       sync.Mutex
	handlers map[*sourceHandler]struct{}
}

var _ priorityqueue.PriorityQueue[reconcile.Request] = (*sources)(nil)

func newSources(b *bridge.Bridge) *sources {
	key := func(r reconcile.Request) (loop.Key, bool) { return r.NamespacedName, true }
	return &sources{Queue: bridge.Queue[reconcile.Request]{Bridge: b, Key: key}, handlers: map[*sourceHandler]struct{}{}}
}

// AddWithOpts sends a priority below zero to the slow lane.
func (s *sources) AddWithOpts(options priorityqueue.AddOpts, requests ...reconcile.Request) {
	for _, request := range requests {
		delay := options.After
		if options.RateLimited {
			// As in controller-runtime, the shorter of the two counts.
			if limited := s.When(request); delay <= 0 || limited < delay {
				delay = limited
			}
		}
		slow := options.Priority != nil && *options.Priority < 0 && delay <= 0
		switch gaining := s.gaining.Load(); {
		case !slow:
			s.AddAfter(request, delay)
		case gaining != nil:
			(*gaining)(request.NamespacedName)
		default:
			s.Bridge.Enqueue(request.NamespacedName, loop.Resync, 0)
		}
	}
}

func (s *sources) GetWithPriority() (request reconcile.Request, priority int, shutdown bool) {
	request, shutdown = s.Get()
	return request, 0, shutdown
}

func (s *sources) replay(enqueue func(loop.Key)) {
	s.mu.Lock()
	handlers := slices.Collect(maps.Keys(s.handlers))
	s.mu.Unlock()

	s.live.Lock()
	defer s.live.Unlock()
	s.gaining.Store(&enqueue)
	defer s.gaining.Store(nil)
	for _, h := range handlers {
		h.cache.Each(func(obj kube.Object) { h.next.OnAdd(obj, true) })
	}
}

// adopt wraps a handler that one of controller-runtime's sources made. It returns nil for any other, which may keep
// state and must not see an object created twice.
func (s *sources) adopt(c *caches.Cache, handler toolscache.ResourceEventHandler) *sourceHandler {
	t := reflect.TypeOf(handler)
	if t == nil || t.Kind() != reflect.Pointer || !strings.HasPrefix(t.Elem().PkgPath(), "sigs.k8s.io/controller-runtime/") {
		return nil
	}
	h := &sourceHandler{sources: s, cache: c, next: handler, late: s.started.Load()}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.handlers[h] = struct{}{}
	return h
}

func (s *sources) drop(h *sourceHandler) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.handlers, h)
}

type sourceHandler struct {
	sources *sources
	cache   *caches.Cache
	next    toolscache.ResourceEventHandler
	// late is set if a promotion may have come before the handler, which then needs its own initial list.
	late bool
}

func (h *sourceHandler) OnAdd(obj any, initial bool) {
	if initial && !h.late {
		return
	}
	h.sources.live.RLock()
	defer h.sources.live.RUnlock()
	h.next.OnAdd(obj, initial)
}

func (h *sourceHandler) OnUpdate(before, after any) {
	h.sources.live.RLock()
	defer h.sources.live.RUnlock()
	h.next.OnUpdate(before, after)
}

func (h *sourceHandler) OnDelete(obj any) {
	h.sources.live.RLock()
	defer h.sources.live.RUnlock()
	h.next.OnDelete(obj)
}
