package reconcilertest

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"os"
	"regexp"
	goruntime "runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"al.essio.dev/pkg/shellescape"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-dev/trimtab/pkg/controller"
	"github.com/trimtab-dev/trimtab/pkg/internal/host"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/capture"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/explore"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/objects"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/realcluster"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/runner"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/trace"
)

const clusterVariable = "TRIMTAB_TEST_CLUSTER"

// suite is one run of a table.
type suite struct {
	definitions []controller.Definition
	// settings holds the table's options, each loaded on first use.
	settings map[*Options]*runner.Setting
	// real is nil for rows that run in memory.
	real    *realcluster.Pool
	explore explore.Options
	// sink is nil except in the harness's own tests.
	sink *capture.Sink
}

func newSuite(table Table, definitions []controller.Definition) (s *suite, err error) {
	switch {
	case len(table) == 0:
		return nil, errors.New("the table has no rows")
	case len(definitions) == 0:
		return nil, errors.New("there is no controller or admission handler to run")
	}
	if err := host.Check(definitions); err != nil {
		return nil, err
	}
	s = &suite{definitions: definitions, settings: map[*Options]*runner.Setting{}}
	if s.explore, err = exploreOptions(table); err != nil {
		return nil, err
	}
	switch value := os.Getenv(clusterVariable); value {
	case "", "memory":
	case "real":
		s.real = realcluster.Acquire()
	default:
		return nil, fmt.Errorf("%s is %q, and must be memory or real", clusterVariable, value)
	}
	return s, nil
}

// exploreOptions reads the environment. The table's explored rows share the budget.
func exploreOptions(table Table) (o explore.Options, err error) {
	o = explore.Options{Only: os.Getenv(explore.ScheduleVariable), Workers: goruntime.GOMAXPROCS(0)}
	if parallel := flag.Lookup("test.parallel"); parallel != nil {
		n, _ := strconv.Atoi(parallel.Value.String())
		o.Workers = max(1, min(o.Workers, n))
	}
	budget, seed := cmp.Or(os.Getenv(explore.BudgetVariable), "0"), cmp.Or(os.Getenv(explore.SeedVariable), "1")
	if o.Budget, err = time.ParseDuration(budget); err != nil || o.Budget < 0 {
		return o, fmt.Errorf("%s is %q, and must be a duration such as 2m", explore.BudgetVariable, budget)
	}
	if o.Seed, err = strconv.ParseUint(seed, 10, 64); err != nil {
		return o, fmt.Errorf("%s is %q, and must be a whole number", explore.SeedVariable, seed)
	}
	explored := slices.DeleteFunc(slices.Clone(table), func(row Row) bool { return row.options == nil || !row.options.Explore || row.Once })
	o.Budget /= time.Duration(max(1, len(explored)))
	return o, nil
}

func (s *suite) close(t TestingT) {
	if s.real != nil {
		if err := s.real.Release(); err != nil {
			t.Errorf("the real cluster: %v", err)
		}
	}
}

// test runs a row, and reports what is wrong with it.
func (s *suite) test(t TestingT, row *Row) {
	t.Helper()
	result := s.run(t, row)
	for _, note := range result.Notes {
		t.Logf("%s", note)
	}
	switch {
	case s.sink != nil:
		for _, f := range result.Failures {
			f.Row = row.Name
			s.sink.Failures = append(s.sink.Failures, f)
		}
		s.sink.Notes = append(s.sink.Notes, result.Notes...)
	case len(result.Failures) > 0:
		t.Errorf("%s", result.Failures[0].Report)
	}
}

func (s *suite) run(t TestingT, row *Row) explore.Result {
	t.Helper()
	plan, err := s.plan(row)
	if err != nil {
		return explore.Result{Failures: []capture.Failure{{Rule: string(trace.BadRow), Report: err.Error()}}}
	}
	if s.real != nil && plan.Any(func(s *runner.Step) bool { return s.MovesClock }) {
		t.Skipf("%q moves the clock, which a real cluster cannot follow", row.Name)
		return explore.Result{}
	}
	options := s.explore
	if options.Command = s.command(t); row.options != nil && row.options.Serial {
		options.Workers = 1
	}
	return explore.Row(plan, options)
}

func (s *suite) plan(row *Row) (*runner.Plan, error) {
	o := cmp.Or(row.options, &Options{})
	if s.settings[row.options] == nil {
		setting, err := runner.NewSetting(runner.Config{
			Loader: objects.Loader{Scheme: o.Scheme, Namespace: cmp.Or(o.Namespace, metav1.NamespaceDefault)},
			CRDs:   o.CRDs, RBAC: o.RBAC, Given: o.Given, Context: o.Context, Ignore: o.Ignore,
			ServiceAccount: o.ServiceAccount, AdmissionServiceAccount: o.AdmissionServiceAccount,
			Explore: o.Explore, Hosted: o.Hosted, Workloads: o.Workloads, OwnerPermissions: o.OwnerPermissions,
		}, s.real, s.definitions)
		if err != nil {
			return nil, err
		}
		s.settings[row.options] = setting
	}
	final := row.Expect
	if len(row.Want) > 0 {
		final = slices.Concat(Expectations{Has(row.Want...)}, final)
	}
	loaded := runner.Row{
		Given: row.Given, Steps: unwrap(row.Steps), Final: unwrap(final), Once: row.Once, Waived: map[trace.Rule]string{},
		Invariants: unwrap(slices.Concat(o.Invariants, row.Invariants)), OwnInvariants: len(row.Invariants) > 0,
	}
	for _, q := range row.Failing {
		loaded.Failing = append(loaded.Failing, q.failure())
	}
	for _, waivers := range []Waivers{o.Waive, row.Waive} {
		for rule, reason := range waivers {
			loaded.Waived[trace.Rule(rule)] = reason
		}
	}
	return runner.NewPlan(s.settings[row.options], loaded)
}

// command is a shell command that runs only this row, from anywhere in the module.
func (s *suite) command(t TestingT) string {
	command := "go test ."
	if info, ok := debug.ReadBuildInfo(); ok && strings.HasSuffix(info.Path, ".test") && !strings.HasPrefix(info.Path, "command-line-arguments") {
		command = "go test " + strings.TrimSuffix(info.Path, ".test")
	}
	if s.real != nil {
		command = clusterVariable + "=real " + command
	}
	if _, plain := t.(*testing.T); !plain && flag.Lookup("ginkgo.focus") != nil {
		return command + " -ginkgo.focus " + shellescape.Quote(regexp.QuoteMeta(t.Name())+"$")
	}
	levels := strings.Split(t.Name(), "/")
	for i, level := range levels {
		levels[i] = "^" + regexp.QuoteMeta(level) + "$"
	}
	return command + " -run " + shellescape.Quote(strings.Join(levels, "/"))
}
