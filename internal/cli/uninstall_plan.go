package cli

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/trimtab-dev/trimtab/internal/cli/dependents"
	"github.com/trimtab-dev/trimtab/internal/cli/uninstall"
)

func (c *uninstallCommand) show(cmd *cobra.Command, plan uninstall.Plan) (err error) {
	if c.output.format == formatText {
		_, err = io.WriteString(cmd.OutOrStdout(), describePlan(plan))
	} else {
		err = c.output.write(cmd.OutOrStdout(), plan)
	}
	for _, warning := range plan.Warnings {
		warnf(cmd, "%s", warning)
	}
	return err
}

// describePlan names each object of the user's that goes, and only counts the others.
func describePlan(plan uninstall.Plan) string {
	var out strings.Builder
	section := func(title string, lines []string) {
		if len(lines) > 0 {
			out.WriteString(title + "\n")
		}
		for _, line := range lines {
			out.WriteString("  " + terminalSafe(line) + "\n")
		}
	}
	var objects, remote []string
	for _, ref := range plan.Objects {
		objects = append(objects, ref.String())
	}
	for _, d := range plan.Remote {
		remote = append(remote, fmt.Sprintf("Target %s/%s, from %s %s", d.Owner.Namespace, d.Target, d.Owner.Kind, d.Owner.Name))
		for _, command := range d.Handover {
			remote = append(remote, "  "+command)
		}
	}
	section("To delete, of yours:", objects)
	section("To delete, of the installation:", countByKind(plan.Installation))
	section("To keep, and release:", countByKind(plan.Released))
	section("To keep in other clusters. There, these commands hand the objects to a later installation:", remote)
	return out.String()
}

func countByKind(refs []dependents.Ref) (lines []string) {
	counts := map[string]int{}
	for _, ref := range refs {
		counts[ref.Kind]++
	}
	for _, kind := range slices.Sorted(maps.Keys(counts)) {
		lines = append(lines, fmt.Sprintf("%4d %s", counts[kind], kind))
	}
	return lines
}
