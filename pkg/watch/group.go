package watch

import "github.com/trimtab-dev/trimtab/pkg/internal/caches"

// Group is for a reconciler that lists many kinds by one selector. Tracking a list takes about 400 bytes for each key
// and kind, and in a group about as much for all the kinds together.
//
// A key is reconciled when a matching object changes in any kind that any key has listed through the group, and the
// informers of all those kinds run until no key uses it.
type Group struct{ group *caches.Group }

// NewGroup returns a group whose name shows in triggers and in lists of dependencies.
func NewGroup(name string) Group { return Group{caches.NewGroup(name)} }

// InGroup returns a lister whose List is tracked in a group, for every update. The zero Group tracks each kind apart.
func (l Lister[T]) InGroup(g Group) Lister[T] {
	l.group = g.group
	return l
}
