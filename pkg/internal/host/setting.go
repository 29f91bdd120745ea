package host

import (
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
	c := s.ConfigMap(name)
	var mu sync.Mutex
	var last map[string]string
	follow := func() {
		mu.Lock()
		defer mu.Unlock()
		var data map[string]string
		if obj, ok := c.Lookup(s.Host.Namespace, name); ok {
			data = obj.(*corev1.ConfigMap).Data
		}
		if maps.Equal(data, last) {
			return
		}
		last = data
		if err := apply(maps.Clone(data)); err != nil {
			s.Logger.Error("Ignoring an invalid ConfigMap; the last good values stay",
				zap.String("configMap", s.Host.Namespace+"/"+name), zap.String("error", strings.TrimSpace(err.Error())))
		}
	}
	c.Subscribe(func(caches.Event) { follow() })
}
