package controller

import (
	"context"

	"github.com/trimtab-dev/trimtab/pkg/internal/host"
)

// Shared returns the one value of a type that all controllers and handlers of a process share, such as a pool of
// connections. The first to ask makes it, with a context that ends when the process stops. A table row gets a fresh one
// at each start. Call Shared in a constructor.
func Shared[T any](ctx context.Context, create func(ctx context.Context) (*T, error)) (*T, error) {
	scope := host.ScopeFrom(ctx)
	if scope == nil {
		return nil, host.ErrNoScope
	}
	type result struct {
		value *T
		err   error
	}
	r := host.Shared(scope.Host, func() *result {
		value, err := create(scope.Context())
		return &result{value, err}
	})
	return r.value, r.err
}
