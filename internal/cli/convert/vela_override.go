package convert

import (
	"maps"
	"regexp"
	"slices"
	"strings"
)

// override is an override policy, or the patch and selector of an environment.
type override struct {
	patches []patch
	// selector names the components that remain. Nil keeps all of them, and an empty one none.
	selector []string
}

// patch changes the components whose names match, or with no name those of its type.
type patch struct {
	component
	pattern *regexp.Regexp
	// disabled holds the indexes of the traits that it removes.
	disabled map[int]bool
}

func (v *velaApp) readOverride(components, selector node) override {
	var o override
	if selector.present() {
		o.selector = append([]string{}, selector.texts()...)
	}
	for _, n := range components.items() {
		p := patch{disabled: map[int]bool{}, component: component{
			name: n.get("name").text(), typ: n.get("type").text(), properties: n.get("properties").object(), at: n,
		}}
		p.instanceName = p.name
		var err error
		if p.pattern, err = regexp.Compile(strings.ReplaceAll(p.name, "*", ".*")); err != nil {
			n.get("name").invalid("is not a name or a pattern: %v", err)
			continue
		}
		for i, item := range n.get("traits").items() {
			p.traits, p.disabled[i] = append(p.traits, velaTrait(item)), item.get("disable").flag()
		}
		n.sweep(Lost)
		o.patches = append(o.patches, p)
		v.components = append(v.components, p.component)
	}
	return o
}

// apply gives what KubeVela would deploy.
func (o override) apply(components []component) []component {
	components = slices.Clone(components)
	for _, p := range o.patches {
		matched := false
		for i, c := range components {
			otherType := p.typ != "" && p.typ != c.typ
			if !p.pattern.MatchString(c.name) || p.name == "" && otherType {
				continue
			}
			matched = true
			if p.name != "" && p.name != c.name && regexp.QuoteMeta(p.name) == p.name {
				p.at.get("name").report(Note, "also changes component %q, since KubeVela matches any part of a name", c.name)
			}
			if otherType {
				c = p.alone()
			} else {
				c = p.onto(c)
			}
			components[i] = c
		}
		switch {
		case matched:
		case p.name != "" && p.typ != "" && !strings.Contains(p.name, "*"):
			components = append(components, p.alone())
		default:
			p.at.report(Lost, "matches no component")
		}
	}
	if o.selector != nil {
		components = slices.DeleteFunc(components, func(c component) bool { return !slices.Contains(o.selector, c.name) })
	}
	return components
}

// alone is the component that a patch adds, or puts in place of one of another type.
func (p patch) alone() component {
	return p.onto(component{name: p.name, instanceName: p.name, typ: p.typ, at: p.at})
}

func (p patch) onto(c component) component {
	c.properties, c.traits = merge(c.properties, p.properties), slices.Clone(c.traits)
	for i, t := range p.traits {
		sameType := func(other trait) bool { return other.typ == t.typ }
		switch at := slices.IndexFunc(c.traits, sameType); {
		case p.disabled[i]:
			c.traits = slices.DeleteFunc(c.traits, sameType)
		case at < 0:
			c.traits = append(c.traits, t)
		case slices.ContainsFunc(c.traits[at+1:], sameType):
			t.at.report(Lost, "component %q has several %s traits, so it is unclear which to change", c.name, t.typ)
		default:
			c.traits[at].properties = merge(c.traits[at].properties, t.properties)
		}
	}
	return c
}

// merge is KubeVela's: maps merge, and any other value replaces, null included.
func merge(base, changes map[string]any) map[string]any {
	out := map[string]any{}
	maps.Copy(out, base)
	for key, value := range changes {
		before, wasMap := out[key].(map[string]any)
		if after, isMap := value.(map[string]any); wasMap && isMap {
			value = merge(before, after)
		}
		out[key] = value
	}
	return out
}
