package reconcilertest

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// setting is a table's options, loaded.
type setting struct {
	options            Options
	crds, rbac, shared []document
	// users gives who each process runs as, or nothing for an administrator.
	users map[string]string
	// implied holds the kinds that get a CRD in every row, unless the row brings its own.
	implied []schema.GroupVersionKind
	roles   roles
}

func newSetting(given *Options) (*setting, error) {
	s := &setting{}
	if given != nil {
		s.options = *given
	}
	o := &s.options
	o.Namespace = cmp.Or(o.Namespace, "default")
	var err error
	if s.crds, err = load(o, o.CRDs...); err != nil {
		return nil, fmt.Errorf("Options.CRDs: %w", err)
	}
	s.crds = slices.DeleteFunc(s.crds, func(d document) bool { return d.GroupVersionKind() != crdKind })
	if len(o.CRDs) > 0 && len(s.crds) == 0 {
		return nil, fmt.Errorf("Options.CRDs holds no CustomResourceDefinition of %s", crdKind.GroupVersion())
	}
	if s.shared, err = load(o, o.Given...); err != nil {
		return nil, fmt.Errorf("Options.Given: %w", err)
	}
	if err = s.loadRBAC(); err != nil {
		return nil, fmt.Errorf("Options.RBAC: %w", err)
	}
	return s, nil
}

// plan is a row, loaded and checked. Every run of the row reads it, and none changes it.
type plan struct {
	*setting
	suite *suite
	row   *Row
	given []document
	// phases starts with the start of the controllers, which has no action.
	phases            []phase
	final, invariants []*step
	waived            Waivers
	// inferred holds the CRDs that nobody gave.
	inferred []document
	// kinds names the resources of the CRDs in the row.
	kinds map[schema.GroupResource]string
}

// phase is an action, the settling after it, and the expectations that follow.
type phase struct {
	action *step
	then   []*step
}

func newPlan(suite *suite, s *setting, row *Row) (*plan, error) {
	p := &plan{setting: s, suite: suite, row: row, phases: []phase{{}}, waived: Waivers{}}
	var err error
	if p.given, err = load(&s.options, row.Given...); err != nil {
		return nil, fmt.Errorf("in Given: %w", err)
	}
	for i, given := range row.Steps {
		st, err := p.bind(given)
		switch {
		case err != nil:
			return nil, fmt.Errorf("in Steps[%d]: %w", i, err)
		case st.act != nil:
			p.phases = append(p.phases, phase{action: st})
		default:
			last := &p.phases[len(p.phases)-1]
			last.then = append(last.then, st)
		}
	}
	final := row.Expect
	if len(row.Want) > 0 {
		final = slices.Concat(Expectations{Has(row.Want...)}, final)
	}
	if p.final, err = p.bindAll(final); err != nil {
		return nil, fmt.Errorf("in Want or Expect: %w", err)
	}
	if p.invariants, err = p.bindAll(slices.Concat(s.options.Invariants, row.Invariants)); err != nil {
		return nil, fmt.Errorf("in Invariants: %w", err)
	}
	maps.Copy(p.waived, s.options.Waive)
	maps.Copy(p.waived, row.Waive)
	p.infer()
	return p, p.validate()
}

func (p *plan) bindAll(expectations Expectations) (steps []*step, _ error) {
	for _, e := range expectations {
		s, err := p.bind(e)
		if err != nil {
			return nil, err
		}
		steps = append(steps, s)
	}
	return steps, nil
}

func (p *plan) bind(given Step) (*step, error) {
	if given == nil {
		return nil, errors.New("the step is nil")
	}
	s := given.unwrap()
	var err error
	switch s.docs, err = load(&p.options, s.objects...); {
	case err != nil:
		return nil, err
	case s.act == nil && s.verify == nil:
		return nil, errors.New("the step is a zero value")
	case s.times != nil && !s.counted:
		return nil, errors.New("only Event, Error, Requeued, Logged and Warned can be counted with Times")
	case len(s.docs) == 0 && (s.writes || s.verb == verbHas || s.verb == verbAbsent):
		return nil, fmt.Errorf("%q names no object", s.verb)
	}
	for i := range s.docs {
		s.docs[i].cluster = cmp.Or(s.docs[i].cluster, s.cluster)
		if s.verb == verbHas && s.docs[i].blank() {
			return nil, fmt.Errorf("a wanted %s is empty, so any would do: give it a name, a namespace or a field", s.docs[i].GetKind())
		}
	}
	return &s, nil
}

func (p *plan) validate() error {
	for _, rule := range slices.Sorted(maps.Keys(p.waived)) {
		if !slices.Contains(waivable, rule) {
			return fmt.Errorf("there is no rule %q to waive", rule)
		}
		if strings.TrimSpace(p.waived[rule]) == "" {
			return fmt.Errorf("the waiver of %q needs a reason", rule)
		}
	}
	if slices.ContainsFunc(p.invariants, func(s *step) bool { return s.history }) {
		return errors.New("an invariant must be made by Check, Has or Absent")
	}
	if len(p.row.Invariants) == 0 && !p.any(func(s *step) bool { return s.verify != nil || s.denied != nil }) {
		return errors.New("the row expects nothing: give it Want, Expect, or an expectation among its Steps")
	}
	return nil
}

// steps returns every action and expectation, invariants aside.
func (p *plan) steps() (all []*step) {
	for _, ph := range p.phases {
		if ph.action != nil {
			all = append(all, ph.action)
		}
		all = append(all, ph.then...)
	}
	return append(all, p.final...)
}

func (p *plan) any(match func(*step) bool) bool { return slices.ContainsFunc(p.steps(), match) }

// documents returns every object that the row gives, acts on or wants.
func (p *plan) documents() []document {
	docs := slices.Concat(p.shared, p.given)
	for _, s := range p.steps() {
		if s.verb != verbAbsent {
			docs = append(docs, s.docs...)
		}
	}
	return docs
}

// expectsError reports whether an [Error] of the row matches a message.
func (p *plan) expectsError(message string) bool {
	return p.any(func(s *step) bool {
		return s.counted && s.verb == verbError && strings.Contains(message, s.text) && (s.times == nil || *s.times > 0)
	})
}
