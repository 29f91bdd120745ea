package reconcilertest

import (
	"fmt"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/capture"
)

// maxLines is the most lines of a list that a report shows, and maxFindings the most findings.
const (
	maxLines    = 60
	maxFindings = 10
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
	command := fmt.Sprintf("go test %s -run %s", pkg, shellQuote(strings.Join(levels, "/")))
	switch {
	case s.name != "":
		return scheduleVariable + "=" + shellQuote(s.name) + " " + command
	case p.suite.real != nil:
		return clusterVariable + "=real " + command
	}
	return command
}

func shellQuote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

func indent(text string) string { return "  " + strings.ReplaceAll(text, "\n", "\n  ") }

// abridge folds a line that repeats, and cuts the middle out of a long list, keeping the lines that tell of a fault.
func abridge(lines []string) []string {
	var folded []string
	for i := 0; i < len(lines); {
		n := 1
		for i+n < len(lines) && lines[i+n] == lines[i] {
			n++
		}
		if folded = append(folded, lines[i]); n > 1 {
			folded[len(folded)-1] += fmt.Sprintf(" (%d times)", n)
		}
		i += n
	}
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
