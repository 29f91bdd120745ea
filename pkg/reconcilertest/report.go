package reconcilertest

import (
	"fmt"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"al.essio.dev/pkg/shellescape"

	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/capture"
)

// The most that a report shows, and the most lines in a repetition that it folds.
const (
	maxLines    = 60
	maxWidth    = 400
	maxFindings = 10
	maxPeriod   = 6
)

// failures turns a run's findings into one report.
func (p *plan) failures(t *testing.T, o *outcome, lead string) []capture.Failure {
	var out strings.Builder
	if o.schedule.rule != "" {
		fmt.Fprintf(&out, "%s\n%s\n", lead, indent(o.schedule.words))
	}
	for _, f := range o.findings[:min(len(o.findings), maxFindings)] {
		fmt.Fprintf(&out, "\n[%s] %s\n", f.rule, strings.ReplaceAll(f.text, "\n", "\n  "))
	}
	if more := len(o.findings) - maxFindings; more > 0 {
		fmt.Fprintf(&out, "\n... and %d more findings\n", more)
	}
	fmt.Fprintf(&out, "\nWhat happened:\n%s\n\nReplay it with:\n%s", indent(strings.Join(abridge(o.story), "\n")), indent(p.replay(t, o.schedule)))
	failures := make([]capture.Failure, len(o.findings))
	for i, f := range o.findings {
		failures[i] = capture.Failure{Row: p.row.Name, Rule: string(f.rule), Schedule: o.schedule.name, Report: out.String()}
	}
	return failures
}

// replay is a shell command that runs only this row, and only this schedule, from anywhere in the module.
func (p *plan) replay(t *testing.T, s schedule) string {
	levels := strings.Split(t.Name(), "/")
	for i, level := range levels {
		levels[i] = "^" + regexp.QuoteMeta(level) + "$"
	}
	pkg := "."
	if info, ok := debug.ReadBuildInfo(); ok && strings.HasSuffix(info.Path, ".test") && !strings.HasPrefix(info.Path, "command-line-arguments") {
		pkg = strings.TrimSuffix(info.Path, ".test")
	}
	command := fmt.Sprintf("go test %s -run %s", pkg, shellescape.Quote(strings.Join(levels, "/")))
	switch {
	case s.name != "":
		return scheduleVariable + "=" + shellescape.Quote(s.name) + " " + command
	case p.suite.real != nil:
		return clusterVariable + "=real " + command
	}
	return command
}

func indent(text string) string { return "  " + strings.ReplaceAll(text, "\n", "\n  ") }

func depth(line string) int { return len(line) - len(strings.TrimLeft(line, " ")) }

// abridge cuts the middle out of a long list, but keeps the first line there that tells of a fault.
func abridge(lines []string) []string {
	folded := fold(lines)
	if len(folded) <= maxLines {
		return folded
	}
	head, middle, tail := folded[:maxLines/2], folded[maxLines/2:len(folded)-maxLines/3], folded[len(folded)-maxLines/3:]
	var kept []string
	if i := slices.IndexFunc(middle, func(line string) bool { return strings.Contains(line, "FAULT") }); i >= 0 {
		kept = []string{middle[i], "..."}
	}
	return slices.Concat(head, []string{fmt.Sprintf("... %d lines ...", len(middle))}, kept, tail)
}

// fold tells once of a few lines that repeat, and cuts those that are too long to read.
func fold(lines []string) (folded []string) {
	for len(lines) > 0 {
		period, times := 1, 1
		for p := 1; p <= maxPeriod && times == 1; p++ {
			for (times+1)*p <= len(lines) && slices.Equal(lines[:p], lines[times*p:(times+1)*p]) {
				period, times = p, times+1
			}
		}
		// What repeats starts with a run, and not with the last request of the run before.
		if slices.ContainsFunc(lines[1:period], func(line string) bool { return depth(line) < depth(lines[0]) }) {
			period, times = 1, 1
		}
		for _, line := range lines[:period] {
			if len(line) > maxWidth {
				line = strings.ToValidUTF8(line[:maxWidth], "") + "..."
			}
			folded = append(folded, line)
		}
		switch {
		case times > 1 && period == 1:
			folded[len(folded)-1] += fmt.Sprintf(" (%d times)", times)
		case times > 1:
			folded = append(folded, fmt.Sprintf("  (these %d lines, %d times)", period, times))
		}
		lines = lines[period*times:]
	}
	return folded
}
