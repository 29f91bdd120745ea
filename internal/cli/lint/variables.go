package lint

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
)

var variable = regexp.MustCompile(`\$\([^()]+\)|\$\{[^{}]+\}|\$[A-Za-z_]\w*|\{\{[^{}]+\}\}`)

// checkVariables reports placeholders in names, selectors and versions. Prose
// is left alone: notes often hold shell commands.
func (c *checker) checkVariables(at path, value any) {
	switch v := value.(type) {
	case string:
		c.checkVariable(at, v)
	case []any:
		for i, item := range v {
			c.checkVariables(at.child(strconv.Itoa(i)), item)
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(v)) {
			if field := at.child(key); !c.checkVariable(field, key) {
				c.checkVariables(field, v[key])
			}
		}
	}
}

func (c *checker) checkVariable(at path, text string) bool {
	found := variable.FindString(text)
	if found == "" || !identifies(at) {
		return false
	}
	c.add(at, UnexpandedVariable, Error, "%.80q looks like a variable that was never expanded; render the file first", found)
	return true
}

// identifies reports whether a field is a name, a version or part of a selector.
func identifies(at path) bool {
	for _, prefix := range []path{
		{"metadata", "name"}, {"metadata", "generateName"}, {"metadata", "namespace"}, {"metadata", "labels"},
		{"spec", "selector"}, {"spec", "componentKinds"}, {"spec", "kinds"}, {"spec", "namespaces"},
		{"spec", "serviceAccountName"}, {"spec", "descriptor", "version"}, {"spec", "version"},
	} {
		if at.under(prefix...) {
			return true
		}
	}
	// The object that spec.info[i].valueFrom.xRef names.
	return at.under("spec", "info") && len(at) == 6 && (at[5] == "name" || at[5] == "namespace")
}
