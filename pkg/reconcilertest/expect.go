package reconcilertest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/compare"
)

// Expectation is something that must be so. As a step, one about what happened looks at what the action before it
// caused; in [Row.Expect] it looks at the whole row.
//
// [Has], [Absent] and [Check] must also hold after a crash, a failure, a timeout or a lag. The others are about the
// clean run.
type Expectation struct{ step step }

// Expectations is a list of expectations.
type Expectations = []Expectation

func (e Expectation) unwrap() step { return e.step }

// Times makes [Event], [Error], [Requeued], [Logged] or [Warned] ask for exactly n matches, rather than at least one.
// Zero asks for none.
func (e Expectation) Times(n int) Expectation {
	e.step.times = &n
	return e
}

// Has expects objects to exist with the fields given, or with no others if wrapped in [Exactly].
//
// Fields that a Go value leaves zero are not given. To ask for a zero or an absence use [YAML], with null for absent.
// In a list of objects each item given needs a match of its own, in any order; a list of scalars must be equal. An
// object with no name matches any of its kind and namespace, and each needs a match of its own. An empty map, or a
// pointer to an empty struct, asks for a field that is there and empty. An object that gives nothing fails the row.
func Has(objects ...runtime.Object) Expectation {
	return Expectation{step{verb: verbHas, objects: objects, verify: func(r *run, s *step, _ mark) error { return r.has(s.docs) }}}
}

// Absent expects that no object has these names. One with no name stands for all of its kind and namespace that have
// the fields given. A kind, field or cluster that is known not to exist fails the row.
func Absent(objects ...runtime.Object) Expectation {
	return Expectation{step{verb: verbAbsent, objects: objects, verify: func(r *run, s *step, _ mark) error { return r.absent(s.docs) }}}
}

// Check is an expectation of your own. what tells of it in reports.
func Check(what string, check func(ctx context.Context, cluster *Cluster) error) Expectation {
	return Expectation{step{verb: what, verify: func(r *run, _ *step, _ mark) error {
		if err := check(r.ctx, &Cluster{run: r}); err != nil {
			return fmt.Errorf("%s: %w", what, err)
		}
		return nil
	}}}
}

// Golden expects the row's objects and all that the controllers made, masked as for [Exactly], to be those in a file.
// `go test -update-golden` writes the file.
func Golden(path string) Expectation {
	return Expectation{step{verb: "golden", history: true, verify: func(r *run, _ *step, _ mark) error { return r.golden(path) }}}
}

// Writes expects exactly these write requests of the controllers, in order, refused ones included and Events left
// out. With no arguments it expects none. They read "create ConfigMap default/blog", "patch Website default/blog
// status", "create Pod default/blog-*" for a generated name, or "apply Secret shop/db in cluster east".
func Writes(writes ...string) Expectation {
	return Expectation{step{verb: "writes", history: true, verify: func(r *run, _ *step, since mark) error {
		if diff := compare.Lines(writes, writesOf(r.journal.since(since).requests)); diff != "" {
			return fmt.Errorf("the writes differ (-want +got):\n%s", diff)
		}
		return nil
	}}}
}

// Event expects an Event whose "TYPE REASON MESSAGE" contains text.
func Event(text string) Expectation {
	return occurs("Event", text, func(h history) []string { return h.events })
}

// Error expects a reconcile to fail or panic, or a controller to be held up, with a message that contains text. It
// also lets the row end that way.
func Error(text string) Expectation {
	return occurs(verbError, text, func(h history) []string { return h.errors })
}

// Logged expects a line at info level or above whose `LEVEL NAME: MESSAGE {"FIELD":VALUE}` contains text.
func Logged(text string) Expectation {
	return occurs("log line", text, func(h history) []string { return h.logs })
}

// Warned expects the reply to an action to carry a warning, such as an admission handler's, that contains text.
func Warned(text string) Expectation {
	return occurs("warning", text, func(h history) []string { return h.warnings })
}

// Requeued expects a reconcile to ask for another after this delay.
func Requeued(after time.Duration) Expectation {
	return occurs("requeue", requeueText(after), func(h history) []string { return h.requeues })
}

// Metric expects the sum of the series that have a name, as on the Prometheus endpoint, and labels, written
// "KEY=VALUE". It counts from the start of the row. A histogram stands for its number of observations. A name that
// no instrument has fails, even with the value 0.
func Metric(name string, value float64, labels ...string) Expectation {
	return Expectation{step{verb: verbMetric, history: true, verify: func(r *run, _ *step, _ mark) error {
		return r.metric(name, value, labels)
	}}}
}

// The verbs by which a plan knows some expectations.
const (
	verbHas    = "has"
	verbAbsent = "absent"
	verbError  = "error"
	verbMetric = "metric"
)

func requeueText(after time.Duration) string { return fmt.Sprintf("after %v.", after) }

func occurs(what, text string, lines func(history) []string) Expectation {
	return Expectation{step{verb: what, text: text, history: true, counted: true, verify: func(r *run, s *step, since mark) error {
		all, matches := lines(r.journal.since(since)), 0
		for _, line := range all {
			if strings.Contains(line, text) {
				matches++
			}
		}
		problem := fmt.Sprintf("no %s contains %q", what, text)
		switch {
		case s.times == nil && matches > 0, s.times != nil && matches == *s.times:
			return nil
		case s.times != nil:
			problem = fmt.Sprintf("want %d of %s %q, got %d", *s.times, what, text, matches)
		}
		if len(all) == 0 {
			return errors.New(problem + "; there was none at all")
		}
		return fmt.Errorf("%s; there were:\n%s", problem, indent(strings.Join(abridge(slices.Clone(all)), "\n")))
	}}}
}
