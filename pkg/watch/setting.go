package watch

import (
	"context"
	"errors"
	"fmt"

	"github.com/trimtab-dev/trimtab/pkg/internal/host"
)

// Setting is a ConfigMap in the system namespace, parsed.
type Setting[T any] struct {
	value *Value[T]
}

// NewSetting follows a ConfigMap, and must be called in a constructor. The controller starts once it has been read or
// found absent. parse gets nil while there is no such ConfigMap, and must then give the defaults.
//
// Data that parse refuses is logged, and the last good value stays. At the start there is none, and the defaults may
// allow what the ConfigMap forbids, so the controller is blocked and unready until that is fixed or deleted.
func NewSetting[T any](ctx context.Context, name string, parse func(data map[string]string) (T, error)) (Setting[T], error) {
	scope := host.ScopeFrom(ctx)
	if scope == nil || !scope.Building() {
		return Setting[T]{}, errors.New("watch.NewSetting needs the context of a constructor")
	}
	defaults, err := parse(nil)
	if err != nil {
		return Setting[T]{}, fmt.Errorf("the defaults of ConfigMap %s: %w", name, err)
	}
	value := NewValue("ConfigMap "+name, defaults)
	scope.RequireConfigMap(name, func(data map[string]string) error {
		parsed, err := parse(data)
		if err == nil {
			value.Set(parsed)
		}
		return err
	})
	return Setting[T]{value}, nil
}

// Get returns the last good value, which is shared and must not be changed. A new one reconciles the key again.
func (s Setting[T]) Get(ctx context.Context) T { return s.value.Get(ctx) }

// SystemNamespace is where the process keeps its ConfigMaps and Leases. It is "" for a context that is not a
// controller's or a handler's.
func SystemNamespace(ctx context.Context) string {
	if scope := host.ScopeFrom(ctx); scope != nil {
		return scope.Host.Namespace
	}
	return ""
}
