package admission

import (
	"context"
	"errors"
	"fmt"

	"github.com/trimtab-dev/trimtab/pkg/controller"
	"github.com/trimtab-dev/trimtab/pkg/internal/host"
)

// Define names a handler, to run under sharedmain or in a table beside controllers. The constructor can use injected
// clients and package watch as a controller's does. Until its caches are filled, the handler's failure policy applies.
func Define(name string, constructor func(ctx context.Context) (*Handler, error)) controller.Definition {
	return host.Define[controller.Definition](name, func(scope *host.Scope) error {
		handler, err := constructor(scope.Context())
		if err != nil {
			return err
		}
		if handler == nil || len(handler.hooks) == 0 {
			return errors.New("the constructor must return the result of Mutate, Validate or FromMethods")
		}
		hooks, err := handler.resolve(scope.KindOf)
		if err != nil {
			return fmt.Errorf("%w, or pass admission.Kind", err)
		}
		for _, hook := range hooks {
			scope.AddHook(hook)
		}
		return nil
	})
}
