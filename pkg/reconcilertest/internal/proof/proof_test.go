package proof

import (
	"cmp"
	"errors"
	"fmt"
	"log"
	"os"
	"strings"
	"testing"

	"github.com/trimtab-dev/trimtab/pkg/controller"
	rt "github.com/trimtab-dev/trimtab/pkg/reconcilertest"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/capture"
)

// unmet is the rule of a row's own expectations, which must also hold under faults.
const unmet rt.Rule = "expectation"

// TestMain keeps these tests in memory, where faults exist, and the schedule to replay out of them.
func TestMain(m *testing.M) {
	if err := errors.Join(os.Unsetenv("TRIMTAB_TEST_CLUSTER"), os.Unsetenv("TRIMTAB_TEST_SCHEDULE")); err != nil {
		log.Fatal(err)
	}
	os.Exit(m.Run())
}

// bug is a controller that is wrong in one way, its twin that is not, and how the harness tells them apart.
type bug struct {
	story       story
	buggy, twin subject

	rule rt.Rule
	// schedule is empty for a bug that the clean run catches.
	schedule string
	// says holds words of the report.
	says []string
}

// subject is a controller under test.
type subject struct {
	definition controller.Definition
	options    rt.Options
	// oneShot is nil where the harness's single pass stands in for a fake client.
	oneShot func(testing.TB, story)
}

func (s subject) explore(t *testing.T, row rt.Row) {
	t.Helper()
	s.options.Explore = true
	rt.Table{row}.With(s.options).Run(t, s.definition)
}

func (s subject) singlePass(t *testing.T, row rt.Row) {
	t.Helper()
	row.Once, row.Waive = true, rt.Waivers{}
	for _, rule := range []rt.Rule{rt.CachesUntouched, rt.NothingDropped, rt.OwnersInScope, rt.NoLeaks} {
		row.Waive[rule] = "a one-shot test has no such check"
	}
	rt.Table{row}.With(rt.Options{Context: s.options.Context}).Run(t, s.definition)
}

func (b bug) prove(t *testing.T) {
	t.Helper()
	t.Parallel()
	if b.buggy.oneShot != nil {
		t.Run("the bug passes against a fake client", func(t *testing.T) { b.buggy.oneShot(t, b.story) })
	} else {
		b.buggy.singlePass(t, b.story.row("the bug passes a single pass"))
	}
	b.catch(t)
	b.twin.explore(t, b.story.row("the twin passes"))
}

func (b bug) catch(t *testing.T) {
	t.Helper()
	found := b.failure(t, "the bug is caught", "")
	t.Log(found.Report)
	for _, words := range b.says {
		if !strings.Contains(found.Section, words) {
			t.Errorf("the report lacks %q", words)
		}
	}
	// A replay is not abridged, so it has at least the lines of the first report.
	replay := b.failure(t, "the replay tells the same", cmp.Or(b.schedule, "clean"))
	told, _, _ := strings.Cut(found.Section, "Replay it with:")
	for line := range strings.Lines(told) {
		if !strings.Contains(line, "...") && !strings.Contains(replay.Section, line) {
			t.Errorf("the replay lacks %q:\n%s", line, replay.Section)
		}
	}
}

// failure explores the buggy controller, and returns the failure that has the bug's rule and schedule.
func (b bug) failure(t *testing.T, name, only string) capture.Failure {
	t.Helper()
	sink := &capture.Sink{Schedule: only}
	var got []string
	for _, f := range sink.Run(t, func() { b.buggy.explore(t, b.story.row(name)) }).Failures {
		if f.Rule == string(b.rule) && f.Schedule == b.schedule {
			return f
		}
		got = append(got, fmt.Sprintf("[%s] under %q", f.Rule, f.Schedule))
	}
	t.Fatalf("want [%s] under %q, got %v", b.rule, b.schedule, got)
	return capture.Failure{}
}
