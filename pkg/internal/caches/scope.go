package caches

import "fmt"

// The scopes of a kind. Zero is one that is not known yet.
const (
	namespaced = iota + 1
	clusterScoped
)

func (c *Cache) setScope(isNamespaced bool) {
	if isNamespaced {
		c.scope.Store(namespaced)
	} else {
		c.scope.Store(clusterScoped)
	}
}

// CheckScope says why a read can never find anything, if the kind's scope is the cause. A list has no name.
func (c *Cache) CheckScope(namespace, name string) error {
	switch scope := c.scope.Load(); {
	case scope == clusterScoped && namespace != "":
		return fmt.Errorf(`%s is cluster-scoped: read it with the namespace "", not %q`, c.Name(), namespace)
	case scope == namespaced && namespace == "" && name != "":
		return fmt.Errorf("%s is namespaced: getting %q needs a namespace", c.Name(), name)
	}
	return nil
}
