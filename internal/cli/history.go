package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/trimtab-dev/trimtab/internal/app/revision"
	"github.com/trimtab-dev/trimtab/internal/cli/mask"
	"github.com/trimtab-dev/trimtab/internal/render/sandbox"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
	"github.com/trimtab-dev/trimtab/pkg/message"
)

func newHistoryCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "history APPLICATION [REVISION [REVISION]]",
		Short: "List, show and compare an Application's revisions",
		Long: `List an Application's revisions, with the pin that names each, what changed in it, which field
manager changed it, and who runs or pins it.
With one revision, show its spec and definitions. With two, compare them. Properties that may end
up in a Secret are masked.

A revision is given as shop-v3, v3 or 3.`,
		Example: `  trimtab history shop

  # Show one revision, or what changed between two.
  trimtab history shop v2 -o yaml
  trimtab history shop v2 v3`,
		Args: takes(1, 3, "give an Application's name, and at most two revisions"),
	}
	connect, output := addRevisionFlags(cmd), addOutputFlag(cmd, formatText, formatJSON, formatYAML)
	showSecrets := cmd.Flags().Bool("show-secrets", false, "do not mask the properties that may end up in a Secret")
	cmd.ValidArgsFunction = byPosition(lookUp(namesOf(applicationResource)), lookUp(revisionNames), lookUp(revisionNames))
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		client, err := connect()
		if err != nil {
			return err
		}
		t, err := client.timeline(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		if len(args) == 1 {
			return listHistory(cmd, output, client, t)
		}
		var given []revision.Content
		for _, name := range args[1:] {
			content, err := t.open(name)
			if err != nil {
				return err
			}
			given = append(given, content)
		}
		changes := changesBetween(given[0], given[len(given)-1])
		if !*showSecrets {
			// The workers end with this context.
			ctx, cancel := context.WithCancel(cmd.Context())
			defer cancel()
			masker, renderer := mask.New(), sandbox.New(ctx, sandbox.DefaultLimits())
			for i := range given {
				given[i] = masker.Content(ctx, renderer, client.namespace, given[i])
			}
		}
		switch {
		case len(given) == 2:
			return compareRevisions(cmd, output, given[0], given[1], changes)
		case output.format != formatText:
			return output.write(cmd.OutOrStdout(), given[0])
		}
		var text strings.Builder
		for _, part := range partsOf(given[0]) {
			fmt.Fprintf(&text, "# %s\n%s\n", part.title, part.text)
		}
		return writeLines(cmd.OutOrStdout(), text.String())
	}
	return cmd
}

type historyEntry struct {
	Name    string    `json:"name"`
	Number  int64     `json:"number"`
	Created time.Time `json:"created"`
	Latest  bool      `json:"latest"`
	// Pin is what a binding's spec.revision takes.
	Pin string `json:"pin"`
	// Manager is the field manager that changed the spec, if it changed.
	Manager    string `json:"manager,omitempty"`
	RollbackOf string `json:"rollbackOf,omitempty"`
	// RunBy and PinnedBy name bindings, and the Application itself as application/NAME.
	RunBy    []string `json:"runBy"`
	PinnedBy []string `json:"pinnedBy"`
	// Changes are those since the revision listed before.
	Changes []string `json:"changes"`
	Error   string   `json:"error,omitempty"`
}

func listHistory(cmd *cobra.Command, output *outputFlag, client *revisionClient, t timeline) error {
	bindings, err := client.bindingsOf(cmd.Context(), t.app.Name)
	if err != nil {
		warnf(cmd, "bindings are left out: %v", err)
	}
	entries := make([]historyEntry, len(t.revisions))
	for i, r := range t.revisions {
		origin := revision.OriginOf(r.stored)
		e := historyEntry{
			Name: r.Revision, Number: r.Number, Pin: revision.PinOf(r.stored), Latest: i == len(entries)-1, Changes: []string{},
			Created: origin.Created, Manager: origin.Manager, RollbackOf: origin.RollbackOf,
		}
		e.RunBy, e.PinnedBy = t.holdersOf(r.Revision, bindings)
		if r.err != nil {
			e.Error = r.err.Error()
		} else if i > 0 && t.revisions[i-1].err == nil {
			e.Changes = changesBetween(t.revisions[i-1].Content, r.Content)
		}
		entries[i] = e
	}
	for _, b := range bindings {
		if _, ok := t.pinned(b.Spec.Revision); !ok && b.Spec.Revision != "" {
			warnf(cmd, "binding %s pins %s, which is not the pin of any revision", b.Name, b.Spec.Revision)
		}
	}
	if output.format != formatText {
		return output.write(cmd.OutOrStdout(), entries)
	}
	if len(entries) == 0 {
		cmd.PrintErrf("%s has no revisions. See 'trimtab status %[1]s -n %s'.\n", t.app.Name, t.app.Namespace)
		return nil
	}
	return writeHistory(cmd.OutOrStdout(), entries)
}

func (t timeline) holdersOf(name string, bindings []v1alpha1.ApplicationBinding) (runBy, pinnedBy []string) {
	app := t.app
	runBy, pinnedBy = []string{}, []string{}
	runs := func(d *v1alpha1.Delivery) bool {
		return d.CurrentRevision == name || slices.ContainsFunc(d.Clusters, func(c v1alpha1.ClusterDelivery) bool {
			return c.Snapshot.Revision == name || c.Canary.Revision == name
		})
	}
	if !app.Spec.BindingsOnly && runs(&app.Status.Delivery) {
		runBy = append(runBy, "application/"+app.Name)
	}
	for use := range revision.Uses(app.Spec.Components) {
		if _, by, _ := revision.Held(*use.Type); by == name {
			pinnedBy = []string{"application/" + app.Name}
		}
	}
	for _, b := range bindings {
		if runs(&b.Status.Delivery) {
			runBy = append(runBy, b.Name)
		}
		if r, _ := t.pinned(b.Spec.Revision); r.Revision == name {
			pinnedBy = append(pinnedBy, b.Name)
		}
	}
	return runBy, pinnedBy
}

func writeHistory(w io.Writer, entries []historyEntry) error {
	cell := func(items []string, separator string) string {
		return terminalSafe(cmp.Or(message.Join(items, separator, 4), "-"))
	}
	var text strings.Builder
	text.WriteString("REVISION\tPIN\tCREATED\tMANAGER\tRUN BY\tPINNED BY\tCHANGES\n")
	for _, e := range entries {
		if e.Error != "" {
			e.Changes = []string{e.Error}
		}
		if e.RollbackOf != "" {
			e.Changes = slices.Concat([]string{"rollback to " + e.RollbackOf}, e.Changes)
		}
		fmt.Fprintf(&text, "%s\t%s\t%s\t%s\t%s\t%s\t%s\n", e.Name, e.Pin, e.Created.Format(time.RFC3339), cell([]string{e.Manager}, ""),
			cell(e.RunBy, ", "), cell(e.PinnedBy, ", "), cell(e.Changes, "; "))
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	if _, err := io.WriteString(table, text.String()); err != nil {
		return err
	}
	return table.Flush()
}

// writeLines writes untrusted text with its line breaks and tabs, and no other control.
func writeLines(w io.Writer, text string) error {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		cells := strings.Split(line, "\t")
		for j := range cells {
			cells[j] = terminalSafe(cells[j])
		}
		lines[i] = strings.Join(cells, "\t")
	}
	_, err := io.WriteString(w, strings.Join(lines, "\n"))
	return err
}
