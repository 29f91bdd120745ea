package trace

import (
	"fmt"
	"slices"
	"strings"

	"github.com/trimtab-dev/trimtab/pkg/message"
)

// The most that an abridged list shows, and the most lines in a repetition that it folds.
const (
	maxLines  = 60
	maxWidth  = 400
	maxPeriod = 6
)

// Indent joins lines, and indents them all.
func Indent(lines ...string) string {
	return "  " + strings.ReplaceAll(strings.Join(lines, "\n"), "\n", "\n  ")
}

func depth(line string) int { return len(line) - len(strings.TrimLeft(line, " ")) }

// Abridge cuts the middle out of a long list, but keeps the first line there that tells of a fault.
func Abridge(lines []string) []string {
	folded := Fold(lines)
	for i, line := range folded {
		folded[i] = message.Truncate(line, maxWidth)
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

// Fold tells once of a few lines that repeat, and how often they do.
func Fold(lines []string) (folded []string) {
	for len(lines) > 0 {
		period, times := 1, 1
		for p := 1; p <= maxPeriod && times == 1; p++ {
			for (times+1)*p <= len(lines) && slices.Equal(lines[:p], lines[times*p:(times+1)*p]) {
				period, times = p, times+1
			}
		}
		// What repeats starts with a reconcile, and not with the last request of the one before.
		if slices.ContainsFunc(lines[1:period], func(line string) bool { return depth(line) < depth(lines[0]) }) {
			period, times = 1, 1
		}
		folded = append(folded, lines[:period]...)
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
