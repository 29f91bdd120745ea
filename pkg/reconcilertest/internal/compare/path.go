package compare

import (
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// A path names a field as in spec.containers[web].args[0]. An item of a keyed list is named by its key, and any other
// by its index. A map's keys are written as they are, dots included.

func fieldPath(path, name string) string { return strings.TrimPrefix(path+"."+name, ".") }

// listKeys are the fields by which Kubernetes' lists and most operators' tell their items apart.
var listKeys = []string{"name", "type", "key", "mountPath", "containerPort", "port", "ip"}

// itemKeys returns the keys of a list's items, or nil if it is not keyed.
func itemKeys(list []any) []string {
	for _, field := range listKeys {
		var keys []string
		for _, item := range list {
			fields, _ := item.(map[string]any)
			if key := fmt.Sprint(fields[field]); fields[field] != nil && !slices.Contains(keys, key) {
				keys = append(keys, key)
			}
		}
		if len(keys) == len(list) {
			return keys
		}
	}
	return nil
}

// children returns the fields of a map or the items of a list, by path. It is nil for any other value.
func children(path string, value any) (byPath map[string]any) {
	switch value := value.(type) {
	case map[string]any:
		byPath = make(map[string]any, len(value))
		for name, field := range value {
			byPath[fieldPath(path, name)] = field
		}
	case []any:
		byPath = make(map[string]any, len(value))
		for i, itemPath := range itemPaths(path, value) {
			byPath[itemPath] = value[i]
		}
	}
	return byPath
}

func itemPaths(path string, list []any) []string {
	keys, paths := itemKeys(list), make([]string, len(list))
	for i := range list {
		if keys != nil {
			paths[i] = path + "[" + keys[i] + "]"
		} else {
			paths[i] = path + "[" + strconv.Itoa(i) + "]"
		}
	}
	return paths
}

// valueAt returns the value at a path below the one given, or nil.
func valueAt(path string, value any, wanted string) any {
	if path == wanted {
		return value
	}
	for childPath, child := range children(path, value) {
		if strings.HasPrefix(wanted, childPath) {
			if found := valueAt(childPath, child, wanted); found != nil {
				return found
			}
		}
	}
	return nil
}

// rewrite returns a copy of decoded JSON, with keyed lists sorted. edit gets each value after those inside it, and
// returns what is to stand there, or nil for nothing.
func rewrite(path string, value any, edit func(path string, value any) any) any {
	switch given := value.(type) {
	case map[string]any:
		fields := make(map[string]any, len(given))
		for name, field := range given {
			if edited := rewrite(fieldPath(path, name), field, edit); edited != nil {
				fields[name] = edited
			}
		}
		if value = fields; len(fields) == 0 && len(given) > 0 {
			return nil
		}
	case []any:
		byPath, paths := children(path, given), itemPaths(path, given)
		if itemKeys(given) != nil {
			slices.Sort(paths)
		}
		items := make([]any, 0, len(given))
		for _, itemPath := range paths {
			if edited := rewrite(itemPath, byPath[itemPath], edit); edited != nil {
				items = append(items, edited)
			}
		}
		value = items
	}
	return edit(path, value)
}

// Ignored matches the fields that an author has asked not to compare.
type Ignored []*regexp.Regexp

// Ignore compiles patterns that are written "KIND PATH", in which * stands for any text.
func Ignore(patterns ...string) (ignored Ignored, _ error) {
	for _, pattern := range patterns {
		kind, path, _ := strings.Cut(strings.TrimSpace(pattern), " ")
		if path = strings.TrimLeft(path, " ."); path == "" {
			return nil, fmt.Errorf("%q must be a kind and a path, such as %q", pattern, "Secret data.password")
		}
		wild := func(text, as string) string { return strings.ReplaceAll(regexp.QuoteMeta(text), `\*`, as) }
		ignored = append(ignored, regexp.MustCompile("^"+wild(kind, `\S*`)+" "+wild(path, ".*")+"$"))
	}
	return ignored, nil
}

func (ig Ignored) matches(kind, path string) bool {
	return slices.ContainsFunc(ig, func(pattern *regexp.Regexp) bool { return pattern.MatchString(kind + " " + path) })
}

// Same reports whether two versions of an object differ at most in ignored fields.
func (ig Ignored) Same(a, b *unstructured.Unstructured) bool {
	if same := a.GetResourceVersion() == b.GetResourceVersion(); same || len(ig) == 0 {
		return same
	}
	drop := func(path string, value any) any {
		if ig.matches(a.GetKind(), path) || path == "metadata.resourceVersion" || path == "metadata.managedFields" || path == "metadata.generation" {
			return nil
		}
		return value
	}
	return reflect.DeepEqual(rewrite("", a.Object, drop), rewrite("", b.Object, drop))
}
