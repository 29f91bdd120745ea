package podmeta

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

const (
	// maxValueBytes bounds each key's value.
	maxValueBytes = 64 << 10
	// exampleKey holds documentation, by Knative's convention.
	exampleKey = "_example"
)

// KeyError is a fault in one key of a policy.
type KeyError struct {
	Key string
	Err error
}

func (e *KeyError) Error() string { return fmt.Sprintf("policy key %s: %v", excerpt(e.Key), e.Err) }

func (e *KeyError) Unwrap() error { return e.Err }

// Preset returns the named preset with every setting at its default.
func Preset(name string) (*Policy, error) {
	return Parse(map[string]string{"preset": name}, "")
}

// Parse reads a policy from the data of the ConfigMap [ConfigMapName]. No data
// gives the default policy. systemNamespace is the caller's own namespace,
// trimtab-system if empty, which like kube-system is excluded by default.
//
// Nothing is guessed: an unknown key, an unknown value or an empty restriction
// is an error. The error is errors.Join of one [*KeyError] for each faulty key.
func Parse(data map[string]string, systemNamespace string) (*Policy, error) {
	p := &Policy{
		settings:        settings{Mode: ModeReport, Preset: PresetAnnotationsFirst, BackfillRate: 10},
		systemNamespace: cmp.Or(systemNamespace, "trimtab-system"),
	}
	setters := p.setters()
	var errs []error
	for _, key := range slices.Sorted(maps.Keys(data)) {
		var err error
		switch set := setters[key]; {
		case key == exampleKey:
		case set == nil:
			err = fmt.Errorf("unknown; the keys are %s", strings.Join(slices.Sorted(maps.Keys(setters)), ", "))
		case len(data[key]) > maxValueBytes:
			err = fmt.Errorf("longer than the limit of %d KiB", maxValueBytes>>10)
		default:
			err = set(data[key])
		}
		if err != nil {
			errs = append(errs, &KeyError{Key: key, Err: err})
		}
	}
	if len(errs) == 0 {
		_, queueGiven := data["defaultQueue"]
		errs = append(errs, p.assembleRules(queueGiven), p.checkSchedulers())
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	canonical, err := json.Marshal(p.settings)
	if err != nil {
		return nil, fmt.Errorf("computing the policy's version: %w", err)
	}
	p.version = digest(string(canonical))
	return p, nil
}

func (p *Policy) setters() map[string]setter {
	s := &p.settings
	return map[string]setter{
		"mode":                     oneOf(&s.Mode, ModeReport, ModeEnforce, ModeOff),
		"preset":                   oneOf(&s.Preset, PresetAnnotationsFirst, PresetYuniKorn, presetNone),
		"rules":                    ruleList(&s.Rules),
		"defaultQueue":             word(&s.DefaultQueue, checkQueue),
		"uniqueIDs":                boolean(&s.UniqueIDs),
		"schedulerNames":           restriction(&s.SchedulerNames, checkSchedulerName),
		"setSchedulerName":         word(&s.SetSchedulerName, checkSchedulerName),
		"includeNamespaces":        restriction(&s.IncludeNamespaces, checkPattern),
		"excludeNamespaces":        list(&s.ExcludeNamespaces, checkPattern),
		"includeNamespaceSelector": selector(&p.include, &s.IncludeNamespaceSelector),
		"excludeNamespaceSelector": selector(&p.exclude, &s.ExcludeNamespaceSelector),
		"backfillLabels":           boolean(&s.BackfillLabels),
		"backfillRate":             rate(&s.BackfillRate),
		"warnLegacyLabels":         boolean(&s.WarnLegacyLabels),
	}
}

// assembleRules adds the operator's rules to the preset's. One with a preset
// rule's name takes its place.
func (p *Policy) assembleRules(queueGiven bool) error {
	s := &p.settings
	hasDefaultQueue := s.Preset == PresetAnnotationsFirst && indexOfRule(s.Rules, RuleQueue) < 0
	switch {
	case hasDefaultQueue && !queueGiven:
		s.DefaultQueue = "root.default"
	case !hasDefaultQueue && s.DefaultQueue != "":
		return &KeyError{Key: "defaultQueue", Err: fmt.Errorf("applies only to the queue rule of the preset %s; give a rule of your own a default instead", PresetAnnotationsFirst)}
	}
	p.rules = presetRules(s.Preset, s.DefaultQueue)
	for n, r := range s.Rules {
		switch i := indexOfRule(p.rules, r.Name); {
		case indexOfRule(s.Rules[:n], r.Name) >= 0:
			return &KeyError{Key: "rules", Err: fmt.Errorf("two rules are named %q", r.Name)}
		case i >= 0:
			p.rules[i] = r
		default:
			p.rules = append(p.rules, r)
		}
	}
	if len(p.rules) == 0 {
		return &KeyError{Key: "preset", Err: errors.New("none needs rules; to do nothing, set mode to off")}
	}
	if err := validateRules(p.rules); err != nil {
		return &KeyError{Key: "rules", Err: err}
	}
	return nil
}

// checkSchedulers makes sure that a pod is in scope both before and after its
// scheduler is set.
func (p *Policy) checkSchedulers() error {
	names, target := p.settings.SchedulerNames, p.settings.SetSchedulerName
	switch {
	case target == corev1.DefaultSchedulerName:
		return &KeyError{Key: "setSchedulerName", Err: fmt.Errorf("only pods of %s are changed, so this has no effect", target)}
	case target != "" && len(names) > 0 && (!slices.Contains(names, corev1.DefaultSchedulerName) || !slices.Contains(names, target)):
		return &KeyError{Key: "setSchedulerName", Err: fmt.Errorf("moves pods from %s to %s, so schedulerNames must list both", corev1.DefaultSchedulerName, target)}
	}
	return nil
}
