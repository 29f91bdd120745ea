package runner

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/objects"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/trace"
)

// The verbs by which a plan knows some expectations.
const (
	VerbHas    = "has"
	VerbAbsent = "absent"
	VerbError  = "error"
	VerbMetric = "metric"
)

// Step is an action or an expectation. A plan holds its own copy, with the documents loaded.
type Step struct {
	Verb    string
	Objects []runtime.Object
	Docs    []document

	Act func(*Run, *Step) error
	// Writes marks an action that only changes objects, and so can happen while the controllers are not looking.
	Writes, MovesClock bool
	Cluster, User      string
	Groups             []string
	Denied             *string
	// Requires holds the expectations without which the action cannot happen.
	Requires []*Step

	Verify func(*Run, *Step, trace.Mark) error
	// History marks an expectation about what happened, which faults are bound to change.
	History bool
	// Counted marks an expectation that looks for Text, as often as Times says.
	Counted bool
	Text    string
	Times   *int
}

func (s *Step) String() string {
	names := make([]string, len(s.Docs))
	for i, d := range s.Docs {
		names[i] = d.String()
	}
	return strings.TrimSpace(s.Verb + " " + strings.Join(names, ", "))
}

// bind returns a copy of the step with its documents loaded.
func (s *Step) bind(loader objects.Loader) (_ *Step, err error) {
	if s == nil {
		return nil, errors.New("the step is nil")
	}
	bound := *s
	switch bound.Docs, err = loader.Load(s.Objects...); {
	case err != nil:
		return nil, err
	case s.Act == nil && s.Verify == nil:
		return nil, errors.New("the step is a zero value")
	case s.Times != nil && !s.Counted:
		return nil, errors.New("only Event, Error, Requeued, Logged and Warned can be counted with Times")
	case len(bound.Docs) == 0 && (s.Writes || s.Verb == VerbHas || s.Verb == VerbAbsent):
		return nil, fmt.Errorf("%q names no object", s.Verb)
	case anyHistory(s.Requires):
		return nil, errors.New("a precondition must be made by Check, Has or Absent")
	}
	for i := range bound.Docs {
		d := &bound.Docs[i]
		d.Cluster = cmp.Or(d.Cluster, s.Cluster)
		if s.Verb == VerbHas && d.Blank() {
			return nil, fmt.Errorf("a wanted %s is empty, so any would do: give it a name, a namespace or a field", d.GetKind())
		}
	}
	bound.Requires, err = bindAll(loader, s.Requires)
	return &bound, err
}

func bindAll(loader objects.Loader, steps []*Step) (bound []*Step, _ error) {
	for _, given := range steps {
		s, err := given.bind(loader)
		if err != nil {
			return nil, err
		}
		bound = append(bound, s)
	}
	return bound, nil
}

func anyHistory(steps []*Step) bool {
	return slices.ContainsFunc(steps, func(s *Step) bool { return s.History })
}
