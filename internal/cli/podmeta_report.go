package cli

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"text/tabwriter"

	"github.com/trimtab-dev/trimtab/pkg/podmeta"
)

type explanation struct {
	podSubject
	mode   podmeta.Mode
	values podmeta.Values
	plan   podmeta.Plan
}

// explanationJSON is the contract of -o json and -o yaml.
type explanationJSON struct {
	Object   string                        `json:"object"`
	Values   map[string]explainedValueJSON `json:"values"`
	Mode     podmeta.Mode                  `json:"mode"`
	Skipped  string                        `json:"skipped,omitempty"`
	Fill     podmeta.Changes               `json:"fill"`
	Withheld map[string]podmeta.Reason     `json:"withheld,omitempty"`
	Warnings []string                      `json:"warnings,omitempty"`
}

type explainedValueJSON struct {
	Value     string         `json:"value"`
	Source    string         `json:"source"`
	Conflicts []conflictJSON `json:"conflicts"`
}

type conflictJSON struct {
	Source string `json:"source"`
	Value  string `json:"value"`
}

// write prints the explanation in one write, after a separator unless it is the first.
func (e explanation) write(w io.Writer, output *outputFlag, first bool) (err error) {
	var out bytes.Buffer
	if !first {
		out.WriteString(map[string]string{formatText: "\n", formatYAML: "---\n"}[output.format])
	}
	if output.format == formatText {
		table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
		var text bytes.Buffer
		e.writeValues(&text)
		e.writePlan(&text)
		_, _ = text.WriteTo(table) // It writes to memory.
		err = table.Flush()
	} else {
		err = output.write(&out, e.structured())
	}
	if err == nil {
		_, err = out.WriteTo(w)
	}
	return err
}

func (e explanation) structured() explanationJSON {
	out := explanationJSON{
		Object: e.title(), Values: map[string]explainedValueJSON{}, Mode: e.mode, Skipped: e.plan.Skip,
		Fill: e.plan.Proposed, Withheld: map[string]podmeta.Reason{}, Warnings: e.plan.Warnings,
	}
	for _, v := range e.values {
		conflicts := []conflictJSON{}
		for _, c := range v.Conflicts {
			conflicts = append(conflicts, conflictJSON{c.Source.String(), c.Value})
		}
		out.Values[v.Rule] = explainedValueJSON{v.Value, v.Source.String(), conflicts}
	}
	for _, w := range e.plan.Withheld {
		out.Withheld[w.Key.String()] = w.Reason
	}
	return out
}

func (e explanation) writeValues(w *bytes.Buffer) {
	fmt.Fprintf(w, "%s\n  RULE\tVALUE\tSOURCE\n", terminalSafe(e.title()))
	for _, v := range e.values {
		source := cmp.Or(v.Source.String(), "unresolved")
		if v.Legacy {
			source += " (legacy)"
		}
		fmt.Fprintf(w, "  %s\t%s\t%s\n", v.Rule, cmp.Or(terminalSafe(v.Value), "-"), source)
		for _, c := range v.Conflicts {
			fmt.Fprintf(w, "    conflict\t%s\t%s (ignored)\n", terminalSafe(c.Value), c.Source)
		}
	}
}

var withheldBecause = map[podmeta.Reason]string{
	podmeta.ReasonIllegalLabel:    "the value is not a valid label value",
	podmeta.ReasonAnnotationsFull: "the annotations would pass 256 KiB",
	podmeta.ReasonLeavesSelector:  "it would take the pod out of its controller's selector",
	podmeta.ReasonSelectorUnknown: "the pod's controller is not in the input, so its selector is unknown",
}

func (e explanation) writePlan(w *bytes.Buffer) {
	fill := e.plan.Proposed
	switch {
	case e.plan.Skip != "":
		fmt.Fprintf(w, "Left alone: %s.\n", terminalSafe(e.plan.Skip))
	case fill.Empty():
		w.WriteString("Nothing to fill in.\n")
	case e.mode == podmeta.ModeEnforce:
		w.WriteString("Fills in:\n")
	default:
		w.WriteString("Would fill in, with mode enforce:\n")
	}
	for _, key := range slices.Sorted(maps.Keys(fill.Annotations)) {
		fmt.Fprintf(w, "  annotation %s=%s\n", key, terminalSafe(fill.Annotations[key]))
	}
	for _, key := range slices.Sorted(maps.Keys(fill.Labels)) {
		fmt.Fprintf(w, "  label %s=%s\n", key, fill.Labels[key])
	}
	if fill.SchedulerName != "" {
		fmt.Fprintf(w, "  schedulerName %s\n", fill.SchedulerName)
	}
	for _, withheld := range e.plan.Withheld {
		fmt.Fprintf(w, "Withholds %s: %s.\n", withheld.Key, withheldBecause[withheld.Reason])
	}
}
