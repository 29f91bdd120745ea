package host

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"k8s.io/client-go/tools/cache"

	"github.com/trimtab-dev/trimtab/pkg/internal/caches"
)

// Source is a handle on a cache, which outlives it: one that has stopped for lack of use is opened again.
type Source struct {
	scope *Scope
	spec  *caches.Spec
	err   error
	cache atomic.Pointer[caches.Cache]
}

// Sourced is embedded by informers that the framework makes, so that [SourceOf] knows them.
type Sourced struct{ source *Source }

func (s Sourced) sourced() *Source { return s.source }

// Open returns a source for spec, unless err is set. In a constructor the cache runs for good.
func Open(ctx context.Context, spec *caches.Spec, err error) Sourced {
	scope := ScopeFrom(ctx)
	if scope == nil {
		err = ErrNoScope
	}
	if err != nil {
		return Sourced{failed(scope, err)}
	}
	s := &Source{scope: scope, spec: spec}
	s.cache.Store(scope.Caches.Open(spec, scope.Building()))
	return Sourced{s}
}

// SourceOf returns the source behind a generated informer, or behind one that embeds [Sourced].
func SourceOf(ctx context.Context, informer any) *Source {
	scope := ScopeFrom(ctx)
	switch informer := informer.(type) {
	case interface{ sourced() *Source }:
		return informer.sourced()
	case interface {
		Informer() cache.SharedIndexInformer
	}:
		if scope == nil {
			return failed(nil, ErrNoScope)
		}
		s := &Source{scope: scope}
		s.cache.Store(scope.Caches.Inject(informer.Informer()))
		return s
	default:
		return failed(scope, fmt.Errorf("%T is neither a generated informer nor one from package watch", informer))
	}
}

func failed(scope *Scope, err error) *Source {
	if scope != nil {
		scope.Fail(err)
	}
	return &Source{err: err}
}

// Cache returns the running cache.
func (s *Source) Cache() (*caches.Cache, error) {
	if s == nil {
		return nil, errors.New("the lister or informer is a zero value: make it with package watch")
	}
	if s.err != nil {
		return nil, s.err
	}
	c := s.cache.Load()
	if c.Stopped() && s.spec != nil {
		if err := c.Cluster().Err(); err != nil {
			return nil, err
		}
		c = s.scope.Caches.Open(s.spec, false)
		s.cache.Store(c)
	}
	return c, nil
}

// KeepAll says that the source is read by more than its own controller, and so must not be sharded.
func (s *Source) KeepAll() {
	if s == nil {
		return
	}
	if c := s.cache.Load(); c != nil {
		c.KeepAll()
	}
}

// Read calls read with the running cache, and once more if that stopped just then.
func Read[T any](s *Source, read func(*caches.Cache) (T, error)) (result T, err error) {
	for range 2 {
		var c *caches.Cache
		if c, err = s.Cache(); err != nil {
			break
		}
		if result, err = read(c); !errors.Is(err, caches.ErrStopped) {
			break
		}
	}
	return result, err
}
