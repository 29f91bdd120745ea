package reconcilertest

import (
	"context"
	"flag"
	"fmt"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/expect"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/runner"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/trace"
)

var updateGolden = func() *bool {
	if !testing.Testing() {
		return new(bool)
	}
	return flag.Bool("update-golden", false, "write the golden files of reconcilertest tables, rather than compare with them")
}()

// Expectation is something that must be so. As a step, one about what happened looks at what the action before it
// caused; in [Row.Expect] it looks at the whole row.
//
// [Has], [Absent] and [Check] must also hold after a crash, a failure, a timeout or a lag. The others are about the
// clean run.
type Expectation struct{ step runner.Step }

// Expectations is a list of expectations.
type Expectations = []Expectation

func (e Expectation) unwrap() runner.Step { return e.step }

// Times makes [Event], [Error], [Requeued], [Logged] or [Warned] ask for exactly n matches, rather than at least one.
// Zero asks for none.
func (e Expectation) Times(n int) Expectation {
	e.step.Times = &n
	return e
}

// Has expects objects to exist with the fields given, or with no others if wrapped in [Exactly].
//
// Fields that a Go value leaves zero are not given. To ask for a zero or an absence use [YAML], with null for absent.
// In a list of objects each item given needs a match of its own, in any order; a list of scalars must be equal. An
// object with no name matches any of its kind and namespace, and each needs a match of its own. An empty map, or a
// pointer to an empty struct, asks for a field that is there and empty. An object that gives nothing fails the row.
func Has(objects ...runtime.Object) Expectation {
	return Expectation{runner.Step{Verb: runner.VerbHas, Objects: objects, Verify: func(r *runner.Run, s *runner.Step, _ trace.Mark) error { return r.Has(s.Docs) }}}
}

// Absent expects that no object has these names. One with no name stands for all of its kind and namespace that have
// the fields given. A kind, field or cluster that is known not to exist fails the row.
func Absent(objects ...runtime.Object) Expectation {
	return Expectation{runner.Step{Verb: runner.VerbAbsent, Objects: objects, Verify: func(r *runner.Run, s *runner.Step, _ trace.Mark) error { return r.Absent(s.Docs) }}}
}

// Check is an expectation of your own. what tells of it in reports.
func Check(what string, check func(ctx context.Context, cluster *Cluster) error) Expectation {
	return Expectation{runner.Step{Verb: what, Verify: func(r *runner.Run, _ *runner.Step, _ trace.Mark) error {
		if err := check(r.Context, &Cluster{run: r}); err != nil {
			return fmt.Errorf("%s: %w", what, err)
		}
		return nil
	}}}
}

// Golden expects the row's objects and all that the controllers made, masked as for [Exactly], to be those in a file.
// `go test -update-golden` writes the file.
func Golden(path string) Expectation {
	return Expectation{runner.Step{Verb: "golden", History: true, Verify: func(r *runner.Run, _ *runner.Step, _ trace.Mark) error {
		if !*updateGolden {
			return r.Golden(path)
		}
		if r.Canonical() {
			return r.WriteGolden(path)
		}
		return nil
	}}}
}

// Writes expects exactly these write requests of the controllers, in order, refused ones included. Events and
// the framework's records of children are left out. With no arguments it expects none.
//
// They read "create ConfigMap default/blog", "patch Website default/blog
// status", "create Pod default/blog-*" for a generated name, or "apply Secret shop/db in cluster east". Writes that one
// reconcile makes in parallel may be in any order.
func Writes(writes ...string) Expectation {
	return Expectation{runner.Step{Verb: "writes", History: true, Verify: func(r *runner.Run, _ *runner.Step, since trace.Mark) error {
		return expect.Writes(writes, r.Trace().Requests(since))
	}}}
}

// Event expects an Event whose "TYPE REASON MESSAGE" contains text.
func Event(text string) Expectation {
	return occurs("Event", text, trace.Events)
}

// Error expects a reconcile to fail or panic, or a controller to be blocked, with a message that contains text. It
// also lets the row end that way.
func Error(text string) Expectation {
	return occurs(runner.VerbError, text, trace.Errors)
}

// Logged expects a line at info level or above whose `LEVEL NAME: MESSAGE {"FIELD":VALUE}` contains text.
func Logged(text string) Expectation {
	return occurs("log line", text, trace.Logs)
}

// Warned expects the reply to an action to carry a warning, such as an admission handler's, that contains text.
func Warned(text string) Expectation {
	return occurs("warning", text, trace.Warnings)
}

// Requeued expects a reconcile to ask for another after this delay.
func Requeued(after time.Duration) Expectation {
	return occurs("requeue", runner.RequeueText(after), trace.Requeues)
}

// Metric expects the sum of the series that have a name, as on the Prometheus endpoint, and labels, written
// "KEY=VALUE". It counts from the start of the row. A histogram stands for its number of observations. A name that
// no instrument has fails, even with the value 0.
func Metric(name string, value float64, labels ...string) Expectation {
	return Expectation{runner.Step{Verb: runner.VerbMetric, History: true, Verify: func(r *runner.Run, _ *runner.Step, _ trace.Mark) error {
		return r.Meters.Check(r.Context, name, value, labels)
	}}}
}

func occurs(what, text string, stream trace.Stream) Expectation {
	return Expectation{runner.Step{Verb: what, Text: text, History: true, Counted: true, Verify: func(r *runner.Run, s *runner.Step, since trace.Mark) error {
		return expect.Occurs(what, text, s.Times, r.Trace().Lines(stream, since))
	}}}
}
