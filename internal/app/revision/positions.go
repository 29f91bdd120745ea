package revision

import (
	"context"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/trimtab-dev/trimtab/internal/render"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
)

// AmbiguousEdit is an edit of unnamed k8s-objects entries after which it cannot be told which object each one is.
const AmbiguousEdit render.Reason = "AmbiguousEdit"

// KeepNames sets c.Positions, so that each unnamed entry of a k8s-objects component stays the object that it was. Such an
// object is named after its entry's position, which removing an earlier entry would shift. Each component is compared
// with the first of the earlier contents that has it.
func (c *Content) KeepNames(earlier ...Content) error { return c.keepNames(earlier, nil) }

// keepNames is KeepNames, in which an entry that returns as it was in history, the newest first, is that object again.
// So a rollback finds the claim that was retained for the entry, and not that of another.
func (c *Content) keepNames(earlier, history []Content) error {
	c.Positions = nil
	for _, component := range c.Spec.Components {
		now := c.unnamed(component)
		if len(now) == 0 {
			continue
		}
		var was map[string][]*unnamedEntry
		if versions := unnamedIn(earlier, component.Name); len(versions) > 0 {
			was = versions[0]
		}
		versions := unnamedIn(history, component.Name)
		for _, kind := range slices.Sorted(maps.Keys(now)) {
			var former []*unnamedEntry
			for _, version := range versions {
				former = append(former, version[kind]...)
			}
			if !follow(was[kind], now[kind], former) {
				return render.Errorf(AmbiguousEdit, "component %q: cannot tell which of its unnamed %s entries became which: "+
					"give each the metadata.name that its object has now, or add, remove and edit them in separate steps", component.Name, now[kind][0].kind)
			}
		}
		c.record(component.Name, now)
	}
	return nil
}

// unnamedIn returns a component's unnamed entries in each of the contents that has it.
func unnamedIn(contents []Content, component string) (versions []map[string][]*unnamedEntry) {
	for _, c := range contents {
		if i := slices.IndexFunc(c.Spec.Components, func(other v1alpha1.Component) bool { return other.Name == component }); i >= 0 {
			versions = append(versions, c.unnamed(c.Spec.Components[i]))
		}
	}
	return versions
}

// annotationPositions repeats the Positions of an owner's latest copy, for an owner that is restored before its copies.
const annotationPositions = "revisions.trimtab.dev/positions"

// keepNames compares c with an owner's newest copy and with the one that it runs. It returns the value for annotationPositions.
func (r *Reader) keepNames(ctx context.Context, of series, all []entry, delivery *v1alpha1.Delivery, c *Content) (string, error) {
	if !slices.ContainsFunc(c.Spec.Components, func(component v1alpha1.Component) bool { return len(c.unnamed(component)) > 0 }) {
		return "", nil
	}
	newest, _ := of.latest()
	own := of.own(all)
	if len(own) > 0 {
		newest = max(newest, numberOf(own[0]))
	}
	var earlier []Content
	for _, number := range []int64{max(newest, of.number(delivery.Desired.Name)), of.number(delivery.CurrentSnapshot)} {
		if number == 0 {
			continue
		}
		content, err := load[Content](ctx, r, of.owner.GetNamespace(), of.name(number), of.has)
		if reasonOf(err) != "" {
			content = *c
			// An annotation that has been damaged says nothing.
			_ = json.Unmarshal([]byte(of.owner.GetAnnotations()[annotationPositions]), &content.Positions)
		} else if err != nil {
			return "", err
		}
		earlier = append(earlier, content)
	}
	var history []Content
	if len(earlier) > 0 && !c.Matches(earlier[0]) {
		for _, e := range own {
			if content, err := load[Content](ctx, r, e.Namespace, e.Name, of.has); err == nil {
				history = append(history, content)
			} else if reasonOf(err) == "" {
				return "", err
			}
		}
	}
	if err := c.keepNames(earlier, history); err != nil || c.Positions == nil {
		return "", err
	}
	text, err := json.Marshal(c.Positions)
	return string(text), err
}

func (c *Content) record(component string, entries map[string][]*unnamedEntry) {
	for _, ofKind := range entries {
		for _, e := range ofKind {
			if e.position == e.index {
				continue
			}
			if c.Positions == nil {
				c.Positions = map[string]map[int]int{}
			}
			if c.Positions[component] == nil {
				c.Positions[component] = map[int]int{}
			}
			c.Positions[component][e.index] = e.position
		}
	}
}

// NamedAfter returns the renderer's keys for a component's entries in Positions: from the one at its index to the one
// that its name comes from.
func (c *Content) NamedAfter(component string) map[string]string {
	key := func(position int) string {
		if position == 0 {
			return ""
		}
		return "objects-" + strconv.Itoa(position)
	}
	var keys map[string]string
	for index, position := range c.Positions[component] {
		if keys == nil {
			keys = map[string]string{}
		}
		keys[key(index)] = key(position)
	}
	return keys
}

// unnamedEntry is at index in its list, and is named after position.
type unnamedEntry struct {
	kind            string
	object          map[string]any
	index, position int
}

// unnamed returns a component's unnamed entries by kind and namespace, if it is of the built-in type k8s-objects.
func (c *Content) unnamed(component v1alpha1.Component) map[string][]*unnamedEntry {
	d := c.Definitions[render.ComponentKind][component.Type]
	var properties struct {
		Objects []map[string]any `json:"objects"`
	}
	// Rendering says what is wrong with properties that do not fit.
	if d.Name != "k8s-objects" || component.Properties == nil || json.Unmarshal(component.Properties.Raw, &properties) != nil {
		return nil
	}
	entries := map[string][]*unnamedEntry{}
	for index, object := range properties.Objects {
		u := unstructured.Unstructured{Object: object}
		if u.GetName() != "" {
			continue
		}
		position, moved := c.Positions[component.Name][index]
		if !moved {
			position = index
		}
		key := u.GroupVersionKind().GroupKind().String() + "/" + u.GetNamespace()
		entries[key] = append(entries[key], &unnamedEntry{u.GetKind(), object, index, position})
	}
	return entries
}

// follow gives each entry of one kind the position of its earlier or former self, and each new one a free position. It
// reports false if that would be a guess.
func follow(was, now, former []*unnamedEntry) bool {
	// An unchanged entry is itself, wherever it has moved.
	earlier := map[*unnamedEntry]*unnamedEntry{}
	gone := slices.Clone(was)
	var added []*unnamedEntry
	for i, e := range now {
		if len(was) == len(now) && e.equals(was[i]) {
			earlier[e], gone = was[i], slices.DeleteFunc(gone, func(old *unnamedEntry) bool { return old == was[i] })
		}
	}
	for _, e := range now {
		if earlier[e] != nil {
			continue
		}
		if i := slices.IndexFunc(gone, e.equals); i >= 0 {
			earlier[e] = gone[i]
			gone = slices.Delete(gone, i, i+1)
		} else {
			added = append(added, e)
		}
	}
	switch {
	case len(added) == 0:
		// Of two equal entries, either may be the one that was removed.
		if slices.ContainsFunc(gone, func(old *unnamedEntry) bool { return slices.ContainsFunc(now, old.equals) }) {
			return false
		}
	case len(gone) == len(added):
		// They have been edited, provided that nothing has also changed places.
		for i, e := range added {
			earlier[e] = gone[i]
		}
		if !slices.IsSortedFunc(now, func(a, b *unnamedEntry) int { return earlier[a].index - earlier[b].index }) {
			return false
		}
	case len(gone) > 0:
		return false
	}
	occupied := map[int]bool{}
	for _, old := range was {
		occupied[old.position] = true
	}
	for _, e := range added {
		if i := slices.IndexFunc(former, func(old *unnamedEntry) bool { return !occupied[old.position] && e.equals(old) }); i >= 0 {
			earlier[e], occupied[former[i].position] = former[i], true
		}
	}
	taken := map[int]bool{}
	for e, old := range earlier {
		e.position, taken[old.position] = old.position, true
	}
	for _, e := range added {
		if earlier[e] != nil {
			continue
		}
		for taken[e.position] {
			e.position++
		}
		taken[e.position] = true
	}
	return true
}

func (e *unnamedEntry) equals(other *unnamedEntry) bool {
	return reflect.DeepEqual(e.object, other.object)
}
