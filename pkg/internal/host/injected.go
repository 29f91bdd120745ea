package host

import (
	"k8s.io/client-go/tools/cache"

	"github.com/trimtab-dev/trimtab/pkg/internal/caches"
)

// use returns the cache behind a context's value, which starts it, or nil if the value is no generated informer.
func (s *Scope) use(value any) *caches.Cache {
	generated, ok := value.(interface {
		Informer() cache.SharedIndexInformer
	})
	if !ok {
		return nil
	}
	return s.Caches.Inject(generated.Informer())
}

// unsynced returns the injected informer for a context key and its cache, if that has yet to sync. The scope's own
// context would wait for it without limit, so contexts with a deadline ask here first.
func (s *Scope) unsynced(key any) (informer any, _ *caches.Cache) {
	if key == (scopeKey{}) {
		return nil, nil
	}
	informer = s.Host.ctx.Value(key)
	if c := s.use(informer); c != nil && !c.Synced() {
		return informer, c
	}
	return nil, nil
}

func awaitSynced(c *caches.Cache, stop <-chan struct{}) {
	select {
	case <-c.Filled():
	case <-stop:
	}
}
