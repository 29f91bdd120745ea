package podmeta

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Value is the result of one rule.
type Value struct {
	Rule string
	// Value is empty, and Source zero, if the rule is unresolved. A boolean is
	// "true" or "false".
	Value  string
	Source Source
	// Conflicts are the rule's other sources that say something else, in order.
	Conflicts []Conflict
	// Legacy reports that the value came from one of the pod's legacy labels.
	Legacy bool
}

// Conflict is a source that lost, and its value as written.
type Conflict struct {
	Source Source
	Value  string
}

// ConflictMessage describes the conflicts on one line of bounded length, for a
// warning or an Event. It is empty if there are none, and names the winning
// source only if Source is set.
func (v Value) ConflictMessage() string {
	if len(v.Conflicts) == 0 {
		return ""
	}
	ignored := make([]string, len(v.Conflicts))
	for i, c := range v.Conflicts {
		ignored[i] = fmt.Sprintf("%s=%s", c.Source, excerpt(c.Value))
	}
	winner := excerpt(v.Value)
	if v.Source != (Source{}) {
		winner += " from " + v.Source.String()
	}
	return fmt.Sprintf("%s is %s; ignoring %s", v.Rule, winner, strings.Join(ignored, ", "))
}

func excerpt(text string) string {
	if start := fmt.Sprintf("%.63s", text); len(start) < len(text) {
		return strconv.Quote(start) + "..."
	}
	return strconv.Quote(text)
}

// Values holds one Value for each rule, in the policy's order.
type Values []Value

// Get returns the named rule's Value, or the zero Value if there is no such rule.
func (vs Values) Get(rule string) Value {
	for _, v := range vs {
		if v.Rule == rule {
			return v
		}
	}
	return Value{}
}

// Resolve applies every rule to the pod, whatever the policy's mode and scope.
// It returns nil if there is no pod.
func (p *Policy) Resolve(in Input) Values {
	if in.Pod == nil {
		return nil
	}
	placeholder := isPlaceholder(in.Pod)
	values := make(Values, 0, len(p.rules))
	for _, r := range p.rules {
		v := r.find(in, &in.Pod.ObjectMeta)
		switch {
		case v.Source.onPod():
		case placeholder:
			v = r.inherit(in, v)
		case v.Source == Source{}:
			v = p.fallback(r, in, values)
		}
		values = append(values, v)
	}
	return values
}

// find reads the rule's sources, with pod as the pod.
func (r rule) find(in Input, pod *metav1.ObjectMeta) Value {
	v := Value{Rule: r.Name}
	for _, s := range r.Sources {
		source := s.source()
		text, ok := in.lookup(pod, source)
		switch {
		case !ok || (text == "" && !s.KeepEmpty):
		case v.Source == Source{}:
			v.Value, v.Source, v.Legacy = r.normalize(text), source, s.Legacy
			if _, err := strconv.ParseBool(text); r.Boolean && err != nil && source.Origin == OriginAnnotation {
				return v // It means false, and later sources are not consulted, even for a conflict.
			}
		case r.normalize(text) != v.Value:
			v.Conflicts = append(v.Conflicts, Conflict{Source: source, Value: text})
		}
	}
	if r.schedulerOwned {
		v.Value = withUID(v.Value, pod.UID)
	}
	return v
}

func (r rule) normalize(text string) string {
	if r.Boolean {
		return strconv.FormatBool(isTrue(text))
	}
	return text
}

// inherit prefers a value that the owner carries. The owner's losing keys and
// legacy labels are reported on the owner, not on each of its placeholders.
func (r rule) inherit(in Input, own Value) Value {
	owner := in.owner()
	if owner == nil {
		return own
	}
	v := r.find(in, owner)
	if !v.Source.onPod() {
		return own
	}
	v.Source.Owner, v.Legacy = true, false
	v.Conflicts = slices.DeleteFunc(v.Conflicts, func(c Conflict) bool { return c.Source.onPod() })
	return v
}

func (p *Policy) fallback(r rule, in Input, earlier Values) Value {
	v := Value{Rule: r.Name}
	switch {
	case r.Default != "":
		v.Value, v.Source.Origin = r.normalize(r.Default), OriginDefault
	case r.TrueIfGenerated != "" && earlier.Get(r.TrueIfGenerated).Source.Origin == OriginGenerated:
		v.Value, v.Source.Origin = "true", OriginGenerated
	case r.Generate != "":
		if v.Value = p.generate(r, in); v.Value != "" {
			v.Source.Origin = OriginGenerated
		}
	}
	return v
}
