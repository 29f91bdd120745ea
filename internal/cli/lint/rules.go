package lint

import (
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/trimtab-dev/trimtab/internal/cli/crdschema"
)

// checkValues reports what the API server's own validation refuses, unless a finding gives the cause already.
func (c *checker) checkValues(served crdschema.Served) {
	errs := served.Validate(c.document.Object)
	slices.SortStableFunc(errs, func(a, b *field.Error) int { return strings.Compare(a.Field, b.Field) })
	for _, err := range errs {
		at := locate(c.document.Object, strings.TrimPrefix(err.Field, "<nil>"))
		key, _ := err.BadValue.(map[string]any)
		switch name, named := key["name"].(string); {
		case err.Type == field.ErrorTypeDuplicate && named:
			c.add(at.child("name"), DuplicateName, Error, "%.80q is already in the list", name)
		case len(at) > 0 && strings.HasSuffix(strings.ToLower(at[min(1, len(at)-1)]), "selector") && c.hasErrorUnder(at):
			// A selector's rule covers all of its labels, and checkSelector has named the one.
		default:
			c.invalid(at, crdschema.Describe(err))
		}
	}
}

func (c *checker) hasErrorUnder(at path) bool {
	prefix := at.String()
	return slices.ContainsFunc(c.findings, func(f Finding) bool { return f.Severity == Error && strings.HasPrefix(f.Message, prefix) })
}

// locate splits a field path as the API server prints it. A key may hold dots and brackets, so value decides.
func locate(value any, printed string) (at path) {
	for printed != "" {
		printed = strings.TrimLeft(printed, ".[")
		fields, _ := value.(map[string]any)
		end := strings.IndexAny(printed+".", ".[]")
		for i := len(printed); i > end; i-- {
			if _, ok := fields[printed[:i]]; ok && (i == len(printed) || strings.ContainsRune(".[]", rune(printed[i]))) {
				end = i
			}
		}
		step := printed[:end]
		at, printed = append(at, step), strings.TrimPrefix(printed[end:], "]")
		items, _ := value.([]any)
		if i, err := strconv.Atoi(step); err == nil && 0 <= i && i < len(items) {
			value = items[i]
		} else {
			value = fields[step]
		}
	}
	return at
}
