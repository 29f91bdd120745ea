package knative

import (
	"fmt"
	"sync"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	"knative.dev/pkg/configmap"

	"github.com/trimtab-dev/trimtab/pkg/internal/caches"
	"github.com/trimtab-dev/trimtab/pkg/internal/host"
)

// watcher follows ConfigMaps in the system namespace for one controller.
type watcher struct {
	scope *host.Scope
	// observing keeps observers from running at once, as under Knative's watcher.
	observing sync.Mutex

	mu    sync.Mutex
	begun bool
	early []*follower
}

var _ configmap.DefaultingWatcher = (*watcher)(nil)

// follower is one call of Watch.
type follower struct {
	*watcher
	name      string
	fallback  *corev1.ConfigMap
	observers []configmap.Observer
	cache     *caches.Cache
	// hold lasts until the observers have accepted a value.
	hold *caches.Hold

	seen     *corev1.ConfigMap
	accepted bool
	problem  error
}

func (w *watcher) Watch(name string, observers ...configmap.Observer) {
	w.add(&follower{name: name, observers: observers})
}

func (w *watcher) WatchWithDefault(fallback corev1.ConfigMap, observers ...configmap.Observer) {
	w.add(&follower{name: fallback.Name, fallback: &fallback, observers: observers})
}

// Start has nothing to do: the watches run with the process.
func (*watcher) Start(<-chan struct{}) error { return nil }

func (w *watcher) add(f *follower) {
	f.watcher, f.cache, f.hold = w, w.scope.ConfigMap(f.name), w.scope.Caches.Hold("ConfigMap")
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.begun {
		go f.follow()
	} else {
		w.early = append(w.early, f)
	}
}

// begin lets observers run. They often use the Impl, so that waits until the constructor has returned.
func (w *watcher) begin() {
	w.mu.Lock()
	w.begun = true
	early := w.early
	w.mu.Unlock()
	for _, f := range early {
		f.show(f.fallback)
		go f.follow()
	}
}

func (f *follower) follow() {
	changed := make(chan struct{}, 1)
	f.cache.Subscribe(func(caches.Event) {
		select {
		case changed <- struct{}{}:
		default:
		}
	})
	done := f.scope.Context().Done()
	for wake := f.cache.Filled(); ; wake = changed {
		select {
		case <-wake:
			f.refresh()
		case <-done:
			return
		}
	}
}

func (f *follower) refresh() {
	if obj, ok := f.cache.Lookup(f.scope.Host.Namespace, f.name); ok {
		f.show(obj.(*corev1.ConfigMap))
	} else if f.fallback != nil {
		f.show(f.fallback)
	} else {
		f.problem = fmt.Errorf("ConfigMap %[1]s/%[2]s does not exist: kubectl -n %[1]s create configmap %[2]s", f.scope.Host.Namespace, f.name)
	}
	if f.accepted {
		f.hold.Release()
	} else {
		f.hold.Explain(f.problem)
	}
}

// show gives the observers a value that they have not just had. One that makes them panic or call Fatal is refused.
func (f *follower) show(config *corev1.ConfigMap) {
	if config == nil || config == f.seen || f.seen != nil && config.UID != "" && config.ResourceVersion == f.seen.ResourceVersion {
		return
	}
	f.seen = config
	f.observing.Lock()
	defer f.observing.Unlock()
	defer func() {
		if value := recover(); value != nil {
			f.problem = fmt.Errorf("ConfigMap %s/%s is invalid: %v", f.scope.Host.Namespace, f.name, value)
			f.scope.Logger.Error("Ignoring a ConfigMap", zap.Error(f.problem))
		}
	}()
	for _, observe := range f.observers {
		observe(config.DeepCopy())
	}
	f.accepted = true
}
