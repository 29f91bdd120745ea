package podmeta

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

const (
	maxRules      = 32
	maxRuleKeys   = 16
	namespaceSlot = "{namespace}"
)

// rule says how one value is found and where it is written.
type rule struct {
	Name    string    `yaml:"name"`
	Boolean bool      `yaml:"boolean"`
	Sources []reading `yaml:"sources"`
	// The fallbacks, of which a rule has at most one.
	Default         string `yaml:"default"`
	Generate        string `yaml:"generate"`
	TrueIfGenerated string `yaml:"trueIfGenerated"`

	Fill []podKey `yaml:"fill"`

	// schedulerOwned marks YuniKorn's own ID, which is reported as that
	// scheduler makes it and is left for it to make.
	schedulerOwned bool
}

type podKey struct {
	Annotation string `yaml:"annotation"`
	Label      string `yaml:"label"`
}

func (k podKey) source() Source {
	if k.Label != "" {
		return Source{Origin: OriginLabel, Key: k.Label}
	}
	return Source{Origin: OriginAnnotation, Key: k.Annotation}
}

type reading struct {
	podKey              `yaml:",inline"`
	NamespaceAnnotation string `yaml:"namespaceAnnotation"`
	Legacy              bool   `yaml:"legacy"`
	KeepEmpty           bool   `yaml:"keepEmpty"`
}

func (r reading) source() Source {
	if r.NamespaceAnnotation != "" {
		return Source{Origin: OriginNamespaceAnnotation, Key: r.NamespaceAnnotation}
	}
	return r.podKey.source()
}

func (r rule) reads(key Source) bool {
	return slices.ContainsFunc(r.Sources, func(s reading) bool { return s.source() == key })
}

func (r rule) fills(key Source) bool {
	return slices.ContainsFunc(r.Fill, func(k podKey) bool { return k.source() == key })
}

// validateRules also refuses rules that feed each other, since a second
// invocation would then find something that the first did not.
func validateRules(rules []rule) error {
	for i, r := range rules {
		if err := r.validate(rules[:i]); err != nil {
			return fmt.Errorf("rule %q: %w", r.Name, err)
		}
		for _, k := range r.Fill {
			for j, other := range rules {
				if i != j && (other.reads(k.source()) || other.fills(k.source())) {
					return fmt.Errorf("rule %q fills %s, which rule %q also uses", r.Name, k.source(), other.Name)
				}
			}
		}
	}
	return nil
}

func (r rule) validate(earlier []rule) error {
	switch {
	case len(validation.IsDNS1123Label(r.Name)) > 0:
		return errors.New("name must be 1 to 63 lower-case letters, digits and '-'")
	case len(r.Sources) == 0:
		return errors.New("sources is empty")
	case len(r.Sources) > maxRuleKeys || len(r.Fill) > maxRuleKeys:
		return fmt.Errorf("sources and fill are limited to %d entries each", maxRuleKeys)
	}
	for i, s := range r.Sources {
		if countSet(s.Annotation, s.Label, s.NamespaceAnnotation) != 1 {
			return fmt.Errorf("sources[%d] needs exactly one of annotation, label and namespaceAnnotation", i)
		}
		if err := validateKey(s.source()); err != nil {
			return err
		}
		if (rule{Sources: r.Sources[:i]}).reads(s.source()) {
			return fmt.Errorf("sources has %s twice", s.source())
		}
	}
	for i, k := range r.Fill {
		switch key := k.source(); {
		case countSet(k.Annotation, k.Label) != 1:
			return fmt.Errorf("fill[%d] needs exactly one of annotation and label", i)
		case (rule{Fill: r.Fill[:i]}).fills(key):
			return fmt.Errorf("fill has %s twice", key)
		case slices.Contains(placeholderKeys, key) || key == mirrorKey:
			return fmt.Errorf("%s decides how a pod is treated, so it cannot be filled", key)
		case r.Generate != "" && !r.reads(key):
			return fmt.Errorf("%s is filled with a generated value, so it must be a source too", key)
		}
		if err := validateKey(k.source()); err != nil {
			return err
		}
	}
	return r.validateFallback(earlier)
}

func (r rule) validateFallback(earlier []rule) error {
	_, notBoolean := strconv.ParseBool(r.Default)
	switch {
	case countSet(r.Default, r.Generate, r.TrueIfGenerated) > 1:
		return errors.New("give at most one of default, generate and trueIfGenerated")
	case r.Boolean && r.Default != "" && notBoolean != nil:
		return fmt.Errorf("default %q is not true or false", r.Default)
	case r.Boolean && r.Generate != "":
		return errors.New("a boolean cannot be generated")
	case r.Generate != "" && !isLabelValue(strings.ReplaceAll(r.Generate, namespaceSlot, "x")):
		return fmt.Errorf("generate %q must be a label value, in which only %s is replaced", r.Generate, namespaceSlot)
	case r.TrueIfGenerated != "" && !r.Boolean:
		return errors.New("trueIfGenerated needs boolean: true")
	case r.TrueIfGenerated != "" && indexOfRule(earlier, r.TrueIfGenerated) < 0:
		return fmt.Errorf("trueIfGenerated %q names no earlier rule", r.TrueIfGenerated)
	}
	return nil
}

func validateKey(s Source) error {
	key := s.Key
	if s.Origin != OriginLabel {
		key = strings.ToLower(key) // as the API server checks annotations
	}
	if problems := validation.IsQualifiedName(key); len(problems) > 0 {
		return fmt.Errorf("%q is not a valid %s key: %s", s.Key, s.Origin, problems[0])
	}
	return nil
}

func isLabelValue(value string) bool { return len(validation.IsValidLabelValue(value)) == 0 }

func indexOfRule(rules []rule, name string) int {
	return slices.IndexFunc(rules, func(r rule) bool { return r.Name == name })
}

func countSet(values ...string) int {
	return len(slices.DeleteFunc(values, func(v string) bool { return v == "" }))
}
