package runner

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/objects"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/trace"
)

// Row is a row as package reconcilertest documents it, with its table's invariants and waivers added.
type Row struct {
	Given                    []runtime.Object
	Failing                  []Failure
	Steps, Final, Invariants []*Step
	// OwnInvariants is set if the row itself has one, and so expects something.
	OwnInvariants bool
	Once          bool
	Waived        map[trace.Rule]string
}

// Plan is a row, loaded and checked. Every run of the row reads it, and none changes it.
type Plan struct {
	*Setting
	Row Row
	// Phases starts with the start of the controllers, which has no action.
	Phases []Phase
	Kinds  objects.Kinds

	given             []document
	final, invariants []*Step
	// inferred holds the CRDs that nobody gave.
	inferred []document
}

// Phase is an action, the settling after it, and the expectations that follow.
type Phase struct {
	Action *Step
	then   []*Step
}

// NewPlan loads a row.
func NewPlan(s *Setting, row Row) (p *Plan, err error) {
	p = &Plan{Setting: s, Row: row, Phases: []Phase{{}}}
	if p.given, err = s.Load(row.Given...); err != nil {
		return nil, fmt.Errorf("in Given: %w", err)
	}
	for i, given := range row.Steps {
		step, err := given.bind(s.Loader)
		switch {
		case err != nil:
			return nil, fmt.Errorf("in Steps[%d]: %w", i, err)
		case step.Act != nil:
			p.Phases = append(p.Phases, Phase{Action: step})
		default:
			last := &p.Phases[p.Last()]
			last.then = append(last.then, step)
		}
	}
	if p.final, err = bindAll(s.Loader, row.Final); err != nil {
		return nil, fmt.Errorf("in Want or Expect: %w", err)
	}
	if p.invariants, err = bindAll(s.Loader, row.Invariants); err != nil {
		return nil, fmt.Errorf("in Invariants: %w", err)
	}
	p.Kinds, p.inferred = objects.Infer(s.implied, slices.Concat(s.crds, p.documents()))
	return p, p.validate()
}

func (p *Plan) validate() error {
	for _, rule := range slices.Sorted(maps.Keys(p.Row.Waived)) {
		if !rule.Waivable() {
			return fmt.Errorf("there is no rule %q to waive", rule)
		}
		if strings.TrimSpace(p.Row.Waived[rule]) == "" {
			return fmt.Errorf("the waiver of %q needs a reason", rule)
		}
	}
	if anyHistory(p.invariants) {
		return errors.New("an invariant must be made by Check, Has or Absent")
	}
	if !p.Row.OwnInvariants && !p.Any(func(s *Step) bool { return s.Verify != nil || s.Denied != nil }) {
		return errors.New("the row expects nothing: give it Want, Expect, or an expectation among its Steps")
	}
	return nil
}

// Last is the number of the last phase.
func (p *Plan) Last() int { return len(p.Phases) - 1 }

// Waives reports whether a rule is turned off.
func (p *Plan) Waives(rule trace.Rule) bool { return p.Row.Waived[rule] != "" }

// Moment names a phase.
func (p *Plan) Moment(phase int) string {
	if phase == 0 {
		return "the start"
	}
	return fmt.Sprintf("step %d (%s)", phase, p.Phases[phase].Action)
}

// steps returns every action and expectation, invariants aside.
func (p *Plan) steps() (all []*Step) {
	for _, ph := range p.Phases {
		if ph.Action != nil {
			all = append(all, ph.Action)
		}
		all = append(all, ph.then...)
	}
	return append(all, p.final...)
}

// Any reports whether an action or expectation matches.
func (p *Plan) Any(match func(*Step) bool) bool { return slices.ContainsFunc(p.steps(), match) }

// documents returns every object that the row gives, acts on or wants.
func (p *Plan) documents() []document {
	docs := slices.Concat(p.shared, p.given)
	for _, s := range p.steps() {
		if s.Verb != VerbAbsent {
			docs = append(docs, s.Docs...)
		}
	}
	return docs
}

// wanted returns the objects that the row expects to exist at its end.
func (p *Plan) wanted() (docs []document) {
	for _, s := range slices.Concat(p.Phases[p.Last()].then, p.final) {
		if s.Verb == VerbHas {
			docs = append(docs, s.Docs...)
		}
	}
	return docs
}

// expectsError reports whether an Error of the row matches a message.
func (p *Plan) expectsError(text string) bool {
	return p.Any(func(s *Step) bool {
		return s.Counted && s.Verb == VerbError && strings.Contains(text, s.Text) && (s.Times == nil || *s.Times > 0)
	})
}
