package convert

import (
	"regexp"
	"slices"
)

// applyOnceRule is one rule of an apply-once policy. An empty list picks everything.
type applyOnceRule struct {
	components, types, kinds, names, paths []string
}

var listIndex = regexp.MustCompile(`\[\d+\]`)

// wholeObject is what stands for the path "*".
var wholeObject = []string{"spec", "data", "binaryData"}

func (v *velaApp) readApplyOnce(n node, name string) {
	properties := n.get("properties")
	switch {
	case !properties.get("enable").flag():
		n.drop(Note, "apply-once policy %q: is not enabled", name)
		return
	case properties.get("rules").empty():
		n.drop(Safeguard, "apply-once policy %q names no fields, and to ignore them all would stop your own edits too: "+
			"give it rules with the paths that others change", name)
		return
	}
	for _, item := range properties.get("rules").items() {
		selector, strategy := item.get("selector"), item.get("strategy")
		rule := applyOnceRule{
			components: selector.get("componentNames").texts(), types: selector.get("componentTypes").texts(),
			kinds: selector.get("resourceTypes").texts(), names: selector.get("resourceNames").texts(),
		}
		if !selector.get("oamTypes").empty() || !selector.get("traitTypes").empty() {
			item.drop(Safeguard, "Trimtab would undo changes to these fields: pick the objects by resourceTypes or resourceNames")
			continue
		}
		if len(rule.components)+len(rule.types)+len(rule.kinds)+len(rule.names) == 0 {
			item.drop(Note, "has no selector, so it picks no object")
			continue
		}
		for _, path := range strategy.get("path").items() {
			switch text := path.text(); {
			case text == "*":
				rule.paths = append(rule.paths, wholeObject...)
			case listIndex.MatchString(text):
				path.report(Note, "is ignored in every item of the list, and not only at that index")
				rule.paths = append(rule.paths, listIndex.ReplaceAllString(text, "[*]"))
			default:
				rule.paths = append(rule.paths, text)
			}
		}
		if affect := strategy.get("affect"); affect.text() != "" && affect.text() != "always" {
			affect.report(Lost, "the fields are always ignored once the object exists, also when the Application is edited")
		}
		v.applyOnce = append(v.applyOnce, rule)
	}
	properties.sweep(Safeguard)
}

// ignoreFields gives each component that a rule picks the trait ignore-fields. It comes last, to reach all objects.
func (v *velaApp) ignoreFields(components []component) []component {
	components = slices.Clone(components)
	for i, c := range components {
		var rules []any
		for _, r := range v.applyOnce {
			if len(r.components) > 0 && !slices.Contains(r.components, c.name) || len(r.types) > 0 && !slices.Contains(r.types, c.typ) {
				continue
			}
			rule := map[string]any{}
			for key, values := range map[string][]string{"paths": r.paths, "kinds": r.kinds, "names": r.names} {
				if len(values) > 0 {
					rule[key] = values
				}
			}
			rules = append(rules, rule)
		}
		if len(rules) > 0 {
			components[i].traits = append(slices.Clip(c.traits), trait{"ignore-fields", map[string]any{"rules": rules}, c.at})
		}
	}
	return components
}
