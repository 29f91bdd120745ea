package proof

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/trimtab-dev/trimtab/pkg/controller"
	rt "github.com/trimtab-dev/trimtab/pkg/reconcilertest"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/capture"
)

// unmet is the rule of a row's own expectations, which must also hold under faults.
const unmet rt.Rule = "expectation"

const scheduleVariable = "TRIMTAB_TEST_SCHEDULE"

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
	rbac       rt.Objects
	// oneShot is nil where the harness's single pass stands in for a fake client.
	oneShot func(*testing.T, story)
}

func (s subject) explore(t *testing.T, row rt.Row) {
	t.Helper()
	rt.Table{row}.With(rt.Options{Explore: true, RBAC: s.rbac}).Run(t, s.definition)
}

func (s subject) singlePass(t *testing.T, row rt.Row) {
	t.Helper()
	row.Once, row.Waive = true, rt.Waivers{}
	for _, rule := range []rt.Rule{rt.CachesUntouched, rt.NothingDropped, rt.OwnersInScope, rt.NoLeaks} {
		row.Waive[rule] = "a one-shot test has no such check"
	}
	rt.Table{row}.Run(t, s.definition)
}

func (b bug) prove(t *testing.T) {
	t.Helper()
	// Faults exist only in memory, and the schedule to replay would be missing from the other rows.
	t.Setenv("TRIMTAB_TEST_CLUSTER", "memory")
	t.Setenv(scheduleVariable, "")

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
	found := b.failure(t, "the bug is caught")
	t.Log(found.Report)
	for _, words := range b.says {
		if !strings.Contains(found.Report, words) {
			t.Errorf("the report lacks %q", words)
		}
	}

	t.Setenv(scheduleVariable, b.schedule)
	defer t.Setenv(scheduleVariable, "")
	if diff := cmp.Diff(account(found), account(b.failure(t, "the replay tells the same"))); diff != "" {
		t.Errorf("the replay differs (-first +replay):\n%s", diff)
	}
}

// failure explores the buggy controller, and returns the failure that has the bug's rule and schedule.
func (b bug) failure(t *testing.T, name string) capture.Failure {
	t.Helper()
	failures := capture.Failures(t, func() { b.buggy.explore(t, b.story.row(name)) })
	var got []string
	for _, f := range failures {
		if f.Rule == string(b.rule) && f.Schedule == b.schedule {
			return f
		}
		got = append(got, fmt.Sprintf("[%s] under %q", f.Rule, f.Schedule))
	}
	t.Fatalf("want [%s] under %q, got %v", b.rule, b.schedule, got)
	return capture.Failure{}
}

// account is a report's findings and story, without the count of schedules and the name of the row.
func account(f capture.Failure) string {
	_, text, _ := strings.Cut(f.Report, "\n")
	text, _, _ = strings.Cut(text, "Replay it with:")
	return text
}
