package host

import (
	"fmt"
	"maps"
	"strings"
	"sync"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-dev/trimtab/pkg/internal/caches"
)

// ConfigMap returns the cache of one ConfigMap in the system namespace. It watches by name, so a Role can grant just
// that one.
func (s *Scope) ConfigMap(name string) *caches.Cache {
	return s.Caches.Open(&caches.Spec{
		Kind:       corev1.SchemeGroupVersion.WithKind("ConfigMap"),
		Example:    &corev1.ConfigMap{},
		Namespaces: []string{s.Host.Namespace},
		Fields:     "metadata.name=" + name,
	}, true)
}

// FollowConfigMap calls apply, one call at a time, whenever a ConfigMap's data changes: with nil once it is deleted.
// Data that apply refuses is logged once. Call it before the host starts.
func (s *Scope) FollowConfigMap(name string, apply func(data map[string]string) error) {
	s.follow(name, func(data map[string]string, _ bool) { s.ignoreInvalid(name, apply(data)) })
}

// RequireConfigMap is FollowConfigMap for one whose defaults must not stand in for it. If apply refuses the data that
// is there at the start, the scope is blocked until it accepts some.
func (s *Scope) RequireConfigMap(name string, apply func(data map[string]string) error) {
	var hold *caches.Hold
	s.follow(name, func(data map[string]string, initial bool) {
		err := apply(data)
		if err != nil && initial {
			hold = s.Caches.Hold("ConfigMap " + name)
		}
		switch {
		case hold == nil:
			s.ignoreInvalid(name, err)
		case err != nil:
			hold.Explain(fmt.Errorf("the ConfigMap %s/%s is invalid: %w", s.Host.Namespace, name, err))
		default:
			hold.Release()
			hold = nil
		}
	})
}

func (s *Scope) follow(name string, changed func(data map[string]string, initial bool)) {
	c := s.ConfigMap(name)
	var mu sync.Mutex
	var last map[string]string
	c.Subscribe(func(e caches.Event) {
		mu.Lock()
		defer mu.Unlock()
		var data map[string]string
		if obj, ok := c.Lookup(s.Host.Namespace, name); ok {
			data = obj.(*corev1.ConfigMap).Data
		}
		if !maps.Equal(data, last) {
			last = data
			changed(maps.Clone(data), e.Initial)
		}
	})
}

func (s *Scope) ignoreInvalid(name string, err error) {
	if err != nil {
		s.Logger.Error("Ignoring an invalid ConfigMap; the last good values stay",
			zap.String("configMap", s.Host.Namespace+"/"+name), zap.String("error", strings.TrimSpace(err.Error())))
	}
}
