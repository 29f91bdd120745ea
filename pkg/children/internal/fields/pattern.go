package fields

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Pattern selects fields. In a map a step is a key or "*". In a list it is "*", an index or FIELD=VALUE, and any other
// step applies to every item.
type Pattern []string

var (
	patternList = regexp.MustCompile(`(?:\[[^\]]*\]|[^,\s])+`)
	patternStep = regexp.MustCompile(`^(?:\.?((?:\\\.|[^.\[\]])+)|\.?\[([^\]]+)\])`)
	pointerKey  = strings.NewReplacer("~1", "/", "~0", "~")
	unquoted    = strings.NewReplacer(`"`, "", `'`, "", `\.`, ".")
)

// ParsePatterns reads paths that are separated by commas or white space. Each is a JSON pointer, or is written like
// spec.containers[name=app].image or metadata.annotations[example.com/key].
func ParsePatterns(text string) ([]Pattern, error) {
	var patterns []Pattern
	for _, path := range patternList.FindAllString(text, -1) {
		var p Pattern
		if pointer, ok := strings.CutPrefix(path, "/"); ok {
			for step := range strings.SplitSeq(pointer, "/") {
				p = append(p, pointerKey.Replace(step))
			}
		} else {
			for rest := path; rest != ""; {
				step := patternStep.FindStringSubmatch(rest)
				if step == nil {
					return nil, fmt.Errorf("invalid field path %q: write it like spec.containers[name=app].image", path)
				}
				p, rest = append(p, unquoted.Replace(step[1]+step[2])), rest[len(step[0]):]
			}
		}
		// The server stores a Secret's stringData as data.
		if p[0] == "stringData" {
			p[0] = "data"
		}
		patterns = append(patterns, p)
	}
	return patterns, nil
}

// PatternOf selects one path.
func PatternOf(path Path) (p Pattern) {
	for _, step := range path {
		switch {
		case step.FieldName != nil:
			p = append(p, *step.FieldName)
		case step.Key != nil:
			p = append(p, strings.Trim(Format(Path{step}), "[]"))
		default:
			return p
		}
	}
	return p
}

// Blank returns desired with nulls for the selected fields. With ifSet it leaves those for which live has no value.
// Like [Pattern.Keep] it changes no argument, and leaves a field alone if live lacks the map or item around it.
func (p Pattern) Blank(desired, live Object, ifSet bool) Object {
	return p.edit(desired, live, nil, func(s slot) (any, bool) {
		if ifSet && s.live == nil {
			return s.desired, s.desired != nil
		}
		return nil, true
	}).(Object)
}

// Keep returns desired, changed so that applying it leaves the selected fields as they are. It repeats what is owned,
// which an apply would otherwise remove, and omits the rest. With ifSet, a field that live lacks gets its desired value.
func (p Pattern) Keep(desired, live Object, owned *Set, ifSet bool) Object {
	return p.edit(desired, live, owned, func(s slot) (any, bool) {
		switch {
		case s.live == nil:
			return s.desired, ifSet && s.desired != nil
		case s.atomic:
			return s.live, true
		}
		return extract(s.parts, s.live), s.owned
	}).(Object)
}

// slot is one selected field. It is atomic unless its parent is known to be owned field by field.
type slot struct {
	desired, live any
	parts         *Set
	owned, atomic bool
}

type editor func(slot) (value any, present bool)

func (p Pattern) edit(desired, live any, owned *Set, f editor) any {
	switch desired := desired.(type) {
	case Object:
		if stored, ok := live.(Object); ok {
			return p.editObject(desired, stored, owned, f)
		}
	case []any:
		if stored, ok := live.([]any); ok {
			return p.editItems(desired, stored, owned, f)
		}
	}
	return desired
}

func (p Pattern) editObject(desired, live Object, owned *Set, f editor) Object {
	names, rest := []string(p[:1]), p[1:]
	if p[0] == "*" {
		names = slices.Collect(maps.Keys(desired))
	} else if dotted := strings.Join(p, "."); desired[dotted] != nil || live[dotted] != nil {
		names, rest = []string{dotted}, nil
	}
	edited := maps.Clone(desired)
	for _, name := range names {
		parts, ours := at(owned, field(name))
		if len(rest) > 0 {
			if desired[name] != nil {
				edited[name] = rest.edit(desired[name], live[name], parts, f)
			}
		} else if value, present := f(slot{desired[name], live[name], parts, ours, owned == nil}); present {
			edited[name] = value
		} else {
			delete(edited, name)
		}
	}
	return edited
}

func (p Pattern) editItems(desired, live []any, owned *Set, f editor) []any {
	key := keyOf(owned)
	pairs := key.pair(desired, live)
	if len(key) == 0 {
		pairs = pairByNameOrIndex(desired, live)
	}
	edited := make([]any, 0, len(desired))
	for i, item := range desired {
		rest, selected := p.selects(i, item)
		if !selected || pairs[i] < 0 {
			edited = append(edited, item)
			continue
		}
		stored := live[pairs[i]]
		parts, ours := at(owned, key.step(stored))
		if len(rest) > 0 {
			edited = append(edited, rest.edit(item, stored, parts, f))
		} else if value, present := f(slot{item, stored, nil, ours, owned == nil}); present && value != nil {
			edited = append(edited, value)
		}
	}
	return edited
}

// selects reports whether the pattern goes on into a list's item, and with which steps.
func (p Pattern) selects(index int, item any) (rest Pattern, selected bool) {
	if n, err := strconv.Atoi(p[0]); err == nil || p[0] == "*" {
		return p[1:], err != nil || n == index
	}
	if !strings.Contains(p[0], "=") {
		return p, true
	}
	obj, _ := item.(Object)
	given := false
	for term := range strings.SplitSeq(p[0], ",") {
		name, want, _ := strings.Cut(term, "=")
		if obj[name] != nil && fmt.Sprint(obj[name]) != want {
			return nil, false
		}
		given = given || obj[name] != nil
	}
	return p[1:], given
}

func pairByNameOrIndex(desired, live []any) []int {
	pairs := itemKey{"name"}.pair(desired, live)
	for i, item := range desired {
		if obj, _ := item.(Object); obj["name"] == nil {
			if pairs[i] = i; i >= len(live) {
				pairs[i] = -1
			}
		}
	}
	return pairs
}
