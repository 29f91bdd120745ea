package reconcilertest_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/trimtab-dev/trimtab/pkg/controller"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
	rt "github.com/trimtab-dev/trimtab/pkg/reconcilertest"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/capture"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

// found searches with a budget that it never uses up, and returns the first failure once its replay has failed too.
func found(t *testing.T, row rt.Row, d controller.Definition) capture.Failure {
	t.Helper()
	table := rt.Table{row}.With(explore)
	table.Run(t, d)
	search := (&capture.Sink{Budget: time.Minute}).Run(t, func() { table.Run(t, d) })
	if len(search.Failures) == 0 {
		t.Fatal("the search finds nothing")
	}
	first := search.Failures[0]
	if replay := (&capture.Sink{Schedule: first.Schedule}).Run(t, func() { table.Run(t, d) }); len(replay.Failures) == 0 || replay.Failures[0].Rule != first.Rule {
		t.Errorf("the replay of %s gives %+v", first.Schedule, replay.Failures)
	}
	return first
}

func TestABudgetFindsAndShrinksACombination(t *testing.T) {
	t.Parallel()
	triesTwice := define(func(ctx context.Context, e *env, w *widget) error {
		if page := ownedBy(w, configMap("page", "")); w.Status.ObservedGeneration == 0 && e.ensure(ctx, page) != nil {
			_ = e.ensure(ctx, page)
		}
		return nil
	})
	got := found(t, anyChild, triesTwice)
	if want := "fail:create:ConfigMap:default/page:1,fail:create:ConfigMap:default/page:2"; got.Schedule != want {
		t.Errorf("the schedule is %s, want %s", got.Schedule, want)
	}
}

func TestABudgetReordersKeys(t *testing.T) {
	t.Parallel()
	// It counts on the primary being reconciled first, as it is by name. Only the order can break that.
	impatient := controller.Define("site", func(ctx context.Context) (*controller.Controller, error) {
		first := ""
		return controller.New(ctx, watch.Typed[*widget](ctx), reconciler.Func[*widget](func(_ context.Context, w *widget) error {
			first = cmp.Or(first, w.Name)
			w.Status.Value = first
			return nil
		}))
	})
	got := found(t, rt.Row{Given: rt.Objects{site("primary", ""), site("replica", "")}, Want: rt.Objects{site("replica", "")}}, impatient)
	if got.Rule != string(rt.SurvivesReordering) || strings.Contains(got.Schedule, ",") {
		t.Errorf("want one reordering, got %s", got.Report)
	}
}

func TestACorrectControllerSurvivesCombinations(t *testing.T) {
	t.Parallel()
	contains(t, passes(t, capture.Sink{Budget: 200 * time.Millisecond}, typicalRow(), rt.Options{}, website), "combinations of faults pass")
}

func TestAReportShowsOneScheduleOfEachCause(t *testing.T) {
	t.Parallel()
	forgetful := define(func(ctx context.Context, _ *env, w *widget) error {
		if w.Status.ObservedGeneration == 0 {
			_, _ = create(ctx, ownedBy(w, configMap("left", ""))), create(ctx, ownedBy(w, configMap("right", "")))
		}
		return nil
	})
	report := fails(t, rt.Table{anyChild}.With(explore), rt.SurvivesFailures, nil, forgetful).Report
	contains(t, report, "Cause 2 of 2", "ConfigMap default/left is missing", "ConfigMap default/right is missing")
}

// spec is a test with no subtests, as Ginkgo's are.
type spec struct {
	*testing.T
	errors []string
}

func (s *spec) Errorf(format string, args ...any) {
	s.errors = append(s.errors, fmt.Sprintf(format, args...))
}

func TestARowRunsWithoutSubtests(t *testing.T) {
	t.Parallel()
	s, row := &spec{T: t}, servesRow().With(explore)[0]
	if row.Run(s, sites); len(s.errors) > 0 {
		t.Fatal(s.errors)
	}
	row.Want = rt.Objects{configMap("other", "")}
	row.Run(s, sites)
	contains(t, strings.Join(s.errors, "\n"), "ConfigMap default/other does not exist")
}

func TestARowCanFailOutsideCalls(t *testing.T) {
	t.Parallel()
	calling := define(func(ctx context.Context, _ *env, w *widget) error {
		if w.Status.Value != "" {
			return nil
		}
		return rt.Call(ctx, rt.Write, "register "+w.Name, func() error {
			w.Status.Value = "registered"
			return nil
		})
	})
	rt.Table{{
		Given: rt.Objects{site("blog", "")}, Failing: []rt.Request{{Call: "register", Times: rt.Forever, Err: errors.New("closed today")}},
		Steps: rt.Steps{
			rt.Error("closed today"),
			rt.Check("the row's own calls succeed", func(ctx context.Context, _ *rt.Cluster) error {
				return rt.Call(ctx, rt.Write, "register other", func() error { return nil })
			}),
			rt.Heal(), rt.Writes("call register blog", "patch Widget default/blog status"),
		},
	}}.Run(t, calling)
}
