package cli

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/trimtab-dev/trimtab/internal/cli/release"
	"github.com/trimtab-dev/trimtab/internal/cli/tree"
	"github.com/trimtab-dev/trimtab/pkg/apis/app/v1beta1"
)

func newReleaseCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "release [NAME | -A]",
		Short: "Make app.k8s.io Applications safe to delete",
		Long: `Turn addOwnerRef off and remove every ownerReference to app.k8s.io Applications,
so that deleting them leaves their workloads. Without NAME, all in the namespace.

Every kind is searched, in every namespace. Nothing is deleted.
Exits with 0 if no reference is left, 1 if that is not certain, and 2 if nothing could be tried.`,
		Example: `  # See what would change, in every namespace.
  trimtab release -A --dry-run

  # Delete an Application and keep its workloads.
  trimtab release shop -n prod && kubectl delete applications.app.k8s.io shop -n prod`,
		Args: atMostOneName,
	}
	connection, output := addConnectionFlags(cmd), addOutputFlag(cmd, formatText, formatJSON, formatYAML)
	var opts release.Options
	cmd.Flags().BoolVar(&opts.DryRun, "dry-run", false, "only show what would change")
	cmd.Flags().DurationVar(&opts.Patience, "controller-timeout", 2*time.Second, "how long a controller gets to confirm that addOwnerRef is off")
	cmd.ValidArgsFunction = byPosition(lookUp(namesOf(sigAppResource)))
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		config, query, err := connection.applicationQuery(args)
		if err != nil {
			return err
		}
		if query.Group != "" && query.Group != v1beta1.SchemeGroupVersion.Group {
			return fmt.Errorf("only app.k8s.io Applications need releasing: one of %s never owns what it selects", query.Group)
		}
		opts.Namespace, opts.Name = query.Namespace, query.Name
		report, err := release.Run(cmd.Context(), config, opts)
		if err != nil {
			return err
		}
		if output.format == formatText {
			err = writeRelease(cmd.OutOrStdout(), report, opts.DryRun)
		} else {
			err = output.write(cmd.OutOrStdout(), report)
		}
		return errors.Join(err, concludeRelease(cmd, report, query, opts.DryRun))
	}
	return cmd
}

func writeRelease(w io.Writer, report release.Report, dryRun bool) error {
	turned, released := "turned", "released"
	if dryRun {
		turned, released = "would turn", "would release"
	}
	var out strings.Builder
	for _, app := range report.Applications {
		fmt.Fprintln(&out, terminalSafe(app.String()))
		if app.TurnedOff {
			fmt.Fprintf(&out, "  %s addOwnerRef off\n", turned)
		}
		for _, obj := range app.Released {
			fmt.Fprintf(&out, "  %s %s\n", released, terminalSafe(obj.String()))
		}
		if !app.TurnedOff && len(app.Released) == 0 {
			fmt.Fprintln(&out, "  unchanged")
		}
	}
	_, err := io.WriteString(w, out.String())
	return err
}

func concludeRelease(cmd *cobra.Command, report release.Report, query tree.Query, dryRun bool) error {
	var problems []error
	for _, problem := range report.Problems {
		problems = append(problems, findingf("%s", problem))
	}
	switch {
	case len(problems) > 0:
		return errors.Join(append(problems, findingf("the release is incomplete: deleting these Applications may delete their objects"))...)
	case len(report.Applications) == 0:
		cmd.PrintErrf("No app.k8s.io Applications %s.\n", query.Scope())
	case dryRun:
		cmd.PrintErrln("Dry run: nothing was changed.")
	default:
		if slices.ContainsFunc(report.Applications, func(a *release.Application) bool { return a.TurnedOff && a.Unconfirmed }) {
			warnf(cmd, "no controller confirmed the change; if one is running, run this again before deleting")
		}
		cmd.PrintErrln("Safe to delete: no object refers to these Applications.")
	}
	return nil
}
