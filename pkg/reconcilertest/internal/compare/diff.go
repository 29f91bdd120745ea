// Package compare holds the harness's pure comparisons: an object against the fields that a row gives, one cluster
// state against another with what varies masked, and the diffs that show the difference.
package compare

import (
	"fmt"
	"strings"

	"sigs.k8s.io/yaml"
)

const (
	// contextLines is how many unchanged lines are shown around a change.
	contextLines = 3
	// maxCells bounds the table of a diff. Past it, the differing middles are shown whole.
	maxCells = 1 << 22
)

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

func split(text string) []string {
	if text == "" {
		return nil
	}
	return strings.Split(strings.TrimSuffix(text, "\n"), "\n")
}

// Lines marks what only want has with "-" and what only got has with "+". It is empty if they are equal. Unlike
// go-cmp's, its output is stable, so a report can be compared and quoted.
func Lines(want, got []string) string {
	edits := align(want, got)
	shown := make([]bool, len(edits))
	for i, edit := range edits {
		for j := max(0, i-contextLines); edit[0] != ' ' && j < min(len(edits), i+contextLines+1); j++ {
			shown[j] = true
		}
	}
	var out []string
	for i, edit := range edits {
		if !shown[i] {
			continue
		}
		if i > 0 && !shown[i-1] {
			out = append(out, "  ...")
		}
		out = append(out, edit)
	}
	return strings.Join(out, "\n")
}

func align(a, b []string) (edits []string) {
	for len(a) > 0 && len(b) > 0 && a[0] == b[0] {
		edits, a, b = append(edits, "  "+a[0]), a[1:], b[1:]
	}
	common := commonLengths(a, b)
	for i, j := 0, 0; i < len(a) || j < len(b); {
		switch {
		case i < len(a) && j < len(b) && a[i] == b[j]:
			edits, i, j = append(edits, "  "+a[i]), i+1, j+1
		case i < len(a) && (j == len(b) || common == nil || common[i+1][j] >= common[i][j+1]):
			edits, i = append(edits, "- "+a[i]), i+1
		default:
			edits, j = append(edits, "+ "+b[j]), j+1
		}
	}
	return edits
}

// commonLengths gives the length of the longest common subsequence of every two suffixes.
func commonLengths(a, b []string) [][]int32 {
	if len(a)*len(b) > maxCells {
		return nil
	}
	common := make([][]int32, len(a)+1)
	for i := len(a); i >= 0; i-- {
		common[i] = make([]int32, len(b)+1)
		for j := len(b) - 1; j >= 0 && i < len(a); j-- {
			if common[i][j] = max(common[i+1][j], common[i][j+1]); a[i] == b[j] {
				common[i][j] = common[i+1][j+1] + 1
			}
		}
	}
	return common
}
