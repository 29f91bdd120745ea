package explore

import (
	"fmt"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/trimtab-dev/trimtab/pkg/message"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/capture"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/objects"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/trace"
)

// The most that a report shows, unless it is of a replay.
const (
	maxFindings = 10
	maxCauses   = 8
	maxOthers   = 5
)

// cleanName is how the replay command asks for the run with no fault.
const cleanName = "clean"

// reportRun reports a run with no fault.
func (e *explorer) reportRun(o *outcome) []capture.Failure {
	report := account(o.Findings, o.Story, e.Only != "") + replayCommand(cleanName, e.Command)
	return failuresOf(o.Findings, "", report, report)
}

// reportCauses shows the shortest schedule of each cause, and names some of the others.
func (e *explorer) reportCauses(causes [][]*trial, tried int) (failures []capture.Failure) {
	var out strings.Builder
	failed := slices.Concat(causes...)
	fmt.Fprintf(&out, "The clean run passes, but %d of %d fault schedules fail.", len(failed), tried)
	for i, group := range causes[:min(len(causes), maxCauses)] {
		if len(causes) > 1 {
			fmt.Fprintf(&out, "\n\n=== Cause %d of %d, in %d of them.", i+1, len(causes), len(group))
		}
		out.WriteString(" The shortest:" + e.section(group[0]))
		if len(group) > 1 {
			fmt.Fprintf(&out, "\nOthers that end the same way: %s", names(group[1:]))
		}
	}
	if len(causes) > maxCauses {
		fmt.Fprintf(&out, "\n\nSchedules with other causes: %s", names(slices.Concat(causes[maxCauses:]...)))
	}
	if e.awaitsWorkload() {
		out.WriteString("\n\nThe clean run ends with a requeue to come, and a workload that has no pods. If the controllers wait for it,\n" +
			"set Options.Workloads, so that ends are compared once they have finished.")
	}
	for _, t := range failed {
		failures = append(failures, failuresOf(t.findings(), t.Schedule.Name(), out.String(), e.section(t))...)
	}
	return failures
}

// awaitsWorkload reports whether the clean run seems to end while the controllers poll a workload that nothing runs.
func (e *explorer) awaitsWorkload() bool {
	if e.plan.Workloads || len(e.clean.Requeues[e.plan.Last()]) == 0 {
		return false
	}
	return slices.ContainsFunc(e.clean.Created, func(id objects.ID) bool {
		return slices.Contains([]string{"Deployment.apps", "StatefulSet.apps", "Job.batch"}, id.Kind.String()) &&
			!slices.ContainsFunc(e.clean.Versions[id.String()], hasObservedStatus)
	})
}

func hasObservedStatus(obj *objects.Object) bool {
	status, _ := obj.Object["status"].(map[string]any)
	return status["observedGeneration"] != nil || status["readyReplicas"] != nil || status["conditions"] != nil
}

func (e *explorer) section(t *trial) string {
	return "\n" + trace.Indent(t.Schedule.Words()) + "\n" + account(t.findings(), t.Story, e.Only != "") + replayCommand(t.Schedule.Name(), e.Command)
}

func names(trials []*trial) string {
	all := make([]string, len(trials))
	for i, t := range trials {
		all[i] = t.Schedule.Name()
	}
	return message.Join(all, "  ", maxOthers)
}

func account(findings []trace.Finding, story []string, whole bool) string {
	var out strings.Builder
	shown, told := findings, trace.Fold(story)
	if !whole {
		shown, told = findings[:min(len(findings), maxFindings)], trace.Abridge(story)
	}
	for _, f := range shown {
		fmt.Fprintf(&out, "\n[%s] %s\n", f.Rule, strings.ReplaceAll(f.Text, "\n", "\n  "))
	}
	if more := len(findings) - len(shown); more > 0 {
		fmt.Fprintf(&out, "\n... and %d more findings\n", more)
	}
	fmt.Fprintf(&out, "\nWhat happened:\n%s\n", trace.Indent(told...))
	return out.String()
}

func replayCommand(schedule, command string) string {
	return "\nReplay it with:\n" + trace.Indent(ScheduleVariable+"="+shellescape.Quote(schedule)+" "+command)
}

func failuresOf(findings []trace.Finding, schedule, report, section string) []capture.Failure {
	failures := make([]capture.Failure, len(findings))
	for i, f := range findings {
		failures[i] = capture.Failure{Rule: string(f.Rule), Schedule: schedule, Report: report, Section: section}
	}
	return failures
}
