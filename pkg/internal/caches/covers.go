package caches

import "github.com/trimtab-dev/trimtab/pkg/internal/kube"

// Covers reports whether a write was to the cache's resource, in a namespace that it watches.
func (c *Cache) Covers(w *kube.Write) bool {
	for _, p := range c.parts {
		if at := p.location.Load(); at != nil && w.Cluster == c.cluster && at.covers(w) {
			return true
		}
	}
	return false
}
