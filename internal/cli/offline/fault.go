package offline

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/trimtab-dev/trimtab/internal/render"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
)

// Fault is why an instance does not render.
type Fault struct {
	Instance *Instance
	// Path is the field of the instance's document that is nearest to the cause.
	Path    []string
	Reason  render.Reason
	Message string
	// overridable is set if a binding may fix it.
	overridable bool
}

func (f *Fault) Error() string {
	return f.Instance.Document.Errorf(f.Path, "%s: %s", f.Instance, f.Message).Error()
}

// fault makes a [*Fault] of a [*render.Error]. Any other error is not the input's.
func (i *Instance) fault(path []string, err error) error {
	if cause, ok := errors.AsType[*render.Error](err); ok {
		return &Fault{i, path, cause.Reason, err.Error(), cause.Overridable()}
	}
	return fmt.Errorf("%s: %w", i, err)
}

// pathOf is where a component is written, or one of its traits if trait is not negative. For a binding that is the
// override, if there is one.
func (i *Instance) pathOf(c *v1alpha1.Component, trait int) []string {
	if i.binding == nil {
		at := indexOf(i.application.Spec.Components, c.Name)
		if trait < 0 {
			return []string{"spec", "components", strconv.Itoa(at)}
		}
		return []string{"spec", "components", strconv.Itoa(at), "traits", strconv.Itoa(trait)}
	}
	for at, o := range i.binding.Spec.Overrides {
		if o.Component != c.Name {
			continue
		}
		for j, t := range o.Traits {
			if trait >= 0 && unversioned(t.Type) == unversioned(c.Traits[trait].Type) {
				return []string{"spec", "overrides", strconv.Itoa(at), "traits", strconv.Itoa(j)}
			}
		}
		return []string{"spec", "overrides", strconv.Itoa(at)}
	}
	return []string{"spec", "application"}
}

var (
	namedProperty = regexp.MustCompile(`\bproperty (\S+)`)
	propertyStep  = regexp.MustCompile(`"[^"]*"|[^.\[\]]+`)
	namedWaiter   = regexp.MustCompile(`(?:cycle: |component ")([^" ]+)`)
)

// propertyIn returns the path of the first property that a renderer's error names, if it names any.
func propertyIn(err error) (path []string) {
	if match := namedProperty.FindStringSubmatch(err.Error()); match != nil {
		for _, step := range propertyStep.FindAllString(match[1], -1) {
			path = append(path, strings.Trim(step, `"`))
		}
	}
	return path
}

// dependencyIn returns the path of the dependsOn that an error of compose names, or else that of all components.
func dependencyIn(err error, components []v1alpha1.Component) []string {
	if match := namedWaiter.FindStringSubmatch(err.Error()); match != nil {
		if at := indexOf(components, match[1]); at >= 0 {
			return []string{"spec", "components", strconv.Itoa(at), "dependsOn"}
		}
	}
	return []string{"spec", "components"}
}

func indexOf(components []v1alpha1.Component, name string) int {
	return slices.IndexFunc(components, func(c v1alpha1.Component) bool { return c.Name == name })
}

func unversioned(typ string) string {
	name, _, _ := strings.Cut(typ, "@")
	return name
}
