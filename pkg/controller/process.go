package controller

import (
	"context"
	"errors"

	"github.com/trimtab-dev/trimtab/pkg/internal/host"
)

// Shared returns the one value of a type that all controllers and handlers of a process share, such as a pool of
// connections. The first to ask makes it, with a context that ends when the process stops. A table row gets a fresh one
// at each start. Call Shared in a constructor.
//
// The type is the key, as with a context's values, so use one that your package declares. Ask for informers and settings
// outside create, since only the first to ask would wait for those inside.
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

// Go runs f on every replica, from when the caches of the controller or handler have synced. f must return when its
// context ends. Call Go in a constructor.
func Go(ctx context.Context, f func(ctx context.Context)) error {
	scope := host.ScopeFrom(ctx)
	if scope == nil || !scope.Building() {
		return errors.New("controller.Go needs the context of a constructor")
	}
	scope.Go(f)
	return nil
}

// GoOnLeader runs f on one replica at a time, once the controller's caches are synced. Its context ends when the
// replica stops leading, and writes made with it are refused once the Lease is lost. If f fails or panics, it is logged
// and started again with backoff. If it returns nil, it is done until the next change of leader. Call GoOnLeader in a
// controller's constructor.
func GoOnLeader(ctx context.Context, f func(ctx context.Context) error) error {
	scope := host.ScopeFrom(ctx)
	if scope == nil || !scope.Building() {
		return errors.New("controller.GoOnLeader needs the context of a constructor")
	}
	scope.GoOnLeader(f)
	return nil
}
