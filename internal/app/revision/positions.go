package revision

import (
	"context"
	"encoding/json"
	"maps"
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
func (c *Content) KeepNames(earlier ...Content) error { return c.keepNames(earlier, nil, nil) }

// keepNames is KeepNames, in which an entry that returns as it was in history, the newest first, is that object again.
// So a rollback finds the claim that was retained for the entry, and not that of another.
//
// A binding may pass over many edits at once, each of which the Application has followed. bases are the revisions of c
// and of the earlier contents, where their positions can be compared.
func (c *Content) keepNames(earlier, history, bases []Content) error {
	c.Positions = nil
	for _, component := range c.Spec.Components {
		now := c.traced(component, bases)
		if len(now) == 0 {
			continue
		}
		var was map[string][]*unnamedEntry
		if versions := unnamedIn(earlier, component.Name, bases); len(versions) > 0 {
			was = versions[0]
		}
		versions := unnamedIn(history, component.Name, nil)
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
func unnamedIn(contents []Content, component string, bases []Content) (versions []map[string][]*unnamedEntry) {
	for _, c := range contents {
		if i := slices.IndexFunc(c.Spec.Components, func(other v1alpha1.Component) bool { return other.Name == component }); i >= 0 {
			versions = append(versions, c.traced(c.Spec.Components[i], bases))
		}
	}
	return versions
}

// traced is [Content.unnamed], with the origin of each entry that c has unchanged from its revision.
func (c *Content) traced(component v1alpha1.Component, bases []Content) map[string][]*unnamedEntry {
	entries := c.unnamed(component)
	i := slices.IndexFunc(bases, func(base Content) bool { return base.Revision == c.Revision })
	if i < 0 {
		return entries
	}
	for _, inBase := range unnamedIn(bases[i:i+1], component.Name, nil) {
		for kind, ofKind := range entries {
			if slices.EqualFunc(ofKind, inBase[kind], (*unnamedEntry).equals) {
				for j, e := range ofKind {
					e.origin = inBase[kind][j]
				}
			}
		}
	}
	return entries
}

// basesOf returns the revisions of a binding's snapshots, from those of its Application, the newest first. It stops at
// the first that was migrated, since the release that stored it did not follow entries from one revision to the next.
func basesOf(snapshots []Content, revisions []entry, open func(entry) (Content, error)) (bases []Content, err error) {
	for _, e := range revisions {
		if slices.ContainsFunc(snapshots, func(c Content) bool { return c.Revision == e.Name }) {
			if base, err := open(e); err == nil {
				bases = append(bases, base)
			} else if reasonOf(err) == "" {
				return nil, err
			}
		}
		if e.Labels[labelMigrated] != "" {
			break
		}
	}
	return bases, nil
}

// keepNames compares c with an owner's newest copy and with the one that it runs. app is nil unless the owner is a binding.
func (r *Reader) keepNames(ctx context.Context, of series, all []entry, delivery *v1alpha1.Delivery, c *Content, app *v1alpha1.Application) error {
	if !slices.ContainsFunc(c.Spec.Components, func(component v1alpha1.Component) bool { return len(c.unnamed(component)) > 0 }) {
		return nil
	}
	newest := of.latest().number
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
			return err
		}
		earlier = append(earlier, content)
	}
	if len(earlier) == 0 || c.Matches(earlier[0]) {
		return c.keepNames(earlier, nil, nil)
	}
	var history, bases []Content
	for _, e := range own {
		if content, err := load[Content](ctx, r, e.Namespace, e.Name, of.has); err == nil {
			history = append(history, content)
		} else if reasonOf(err) == "" {
			return err
		}
	}
	if app != nil {
		ofApp := series{applicationKind, app}
		revisions, err := r.list(ctx, ofApp)
		if err == nil {
			bases, err = basesOf(append(earlier, *c), revisions, func(e entry) (Content, error) { return load[Content](ctx, r, e.Namespace, e.Name, ofApp.has) })
		}
		if err != nil {
			return err
		}
	}
	return c.keepNames(earlier, history, bases)
}

func (c *Content) positionsAnnotation() string {
	if c.Positions == nil {
		return ""
	}
	text, _ := json.Marshal(c.Positions) // It holds only strings and numbers.
	return string(text)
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
		entries[key] = append(entries[key], &unnamedEntry{kind: u.GetKind(), object: object, index: index, position: position})
	}
	return entries
}
