package controller

import (
	"context"
	"errors"

	"github.com/trimtab-dev/trimtab/pkg/internal/host"
)

// Definition is a named controller or admission handler that has not been built yet. Package sharedmain runs
// definitions, and reconcilertest tests them. It holds no state, so any number of processes and tests can share one.
type Definition struct {
	definition
}

// The alias keeps the embedded field unexported.
type definition = host.Definition

// Name is the one that it was defined with.
func (d Definition) Name() string { return host.NameOf(d.definition) }

// Define names a controller. The name is a DNS label, and appears in flags, logs, metrics, Leases and its finalizer.
// The constructor is called once for each process or table row, and never if the controller is disabled.
func Define(name string, constructor func(ctx context.Context) (*Controller, error)) Definition {
	return host.Define[Definition](name, func(scope *host.Scope) error {
		c, err := constructor(scope.Context())
		if err == nil && (c == nil || c.scope != scope) {
			return errors.New("the constructor must return the result of controller.New or controller.ForKeys")
		}
		return err
	})
}
