package helm

import (
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
)

// sameObjects says where the two worlds' objects differ.
func sameObjects(one, other []document, functions []string) error {
	refuse := func(what, properties string) error {
		return fmt.Errorf("%s would change on each render, since the chart calls %s: set %s", what, strings.Join(functions, ", "), properties)
	}
	const unknown = "the property that gives it a fixed value or names an existing Secret"
	if len(one) != len(other) {
		return refuse("the number of objects", unknown)
	}
	for i, d := range one {
		path, differs := difference(d.Object, other[i].Object)
		if !differs {
			continue
		}
		properties := unknown
		if hints := candidates(d.source, path[strings.LastIndex(path, ".")+1:]); len(hints) > 0 {
			properties += ", perhaps " + strings.Join(hints, " or ")
		}
		return refuse(fmt.Sprintf("%s of the %s in %s", strings.TrimPrefix(path, "."), d.GetKind(), d.file), properties)
	}
	return nil
}

var (
	valueReference = regexp.MustCompile(`\.Values\.([\w.]+)`)
	secretLike     = regexp.MustCompile(`(?i)pass|secret|key|token|cert|tls`)
)

// candidates are the values that a template reads where it writes a field, or else those that look like secrets.
func candidates(template, field string) []string {
	var onLine, secrets []string
	for line := range strings.Lines(template) {
		for _, match := range valueReference.FindAllStringSubmatch(line, -1) {
			if strings.Contains(line, field+":") && !slices.Contains(onLine, match[1]) {
				onLine = append(onLine, match[1])
			}
			if secretLike.MatchString(match[1]) && !slices.Contains(secrets, match[1]) {
				secrets = append(secrets, match[1])
			}
		}
	}
	if len(onLine) > 0 {
		return onLine
	}
	return secrets[:min(len(secrets), 5)]
}

func difference(a, b any) (path string, differs bool) {
	if reflect.DeepEqual(a, b) {
		return "", false
	}
	switch a := a.(type) {
	case map[string]any:
		b, _ := b.(map[string]any)
		for _, key := range slices.Sorted(maps.Keys(a)) {
			if path, differs := difference(a[key], b[key]); differs {
				return "." + key + path, true
			}
		}
	case []any:
		b, _ := b.([]any)
		for i := range min(len(a), len(b)) {
			if path, differs := difference(a[i], b[i]); differs {
				return fmt.Sprintf("[%d]%s", i, path), true
			}
		}
	}
	return "", true
}
