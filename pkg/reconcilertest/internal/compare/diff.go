// Package compare holds the harness's pure comparisons: an object against the fields that a row gives, one cluster
// state against another with what varies masked, and the diffs that show the difference.
package compare

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pmezard/go-difflib/difflib"
	"sigs.k8s.io/yaml"
)

// contextLines is how many unchanged lines are shown around a change.
const contextLines = 3

// YAML renders decoded JSON with sorted keys.
func YAML(value any) string {
	text, err := yaml.Marshal(value)
	if err != nil {
		return fmt.Sprintln(value)
	}
	return string(text)
}

// Objects diffs two values as YAML.
func Objects(want, got any) string { return Text(YAML(want), YAML(got)) }

// Text diffs two texts by line.
func Text(want, got string) string { return Lines(split(want), split(got)) }

func split(text string) (lines []string) {
	for line := range strings.Lines(text) {
		lines = append(lines, strings.TrimRight(line, "\r\n"))
	}
	return lines
}

// Lines marks what only want has with "-" and what only got has with "+". It is empty if they are equal. Unlike
// go-cmp's, its output is stable, so a report can be compared and quoted.
func Lines(want, got []string) string {
	if slices.Equal(want, got) {
		return ""
	}
	var out []string
	add := func(prefix string, lines []string) {
		for _, line := range lines {
			out = append(out, prefix+line)
		}
	}
	for _, hunk := range difflib.NewMatcherWithJunk(want, got, false, nil).GetGroupedOpCodes(contextLines) {
		if hunk[0].I1 > 0 {
			out = append(out, "  ...")
		}
		for _, op := range hunk {
			if op.Tag == 'e' {
				add("  ", want[op.I1:op.I2])
				continue
			}
			add("- ", want[op.I1:op.I2])
			add("+ ", got[op.J1:op.J2])
		}
	}
	return strings.Join(out, "\n")
}
