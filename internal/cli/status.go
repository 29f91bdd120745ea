package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"

	"github.com/trimtab-dev/trimtab/internal/cli/tree"
)

const (
	formatMermaid      = "mermaid"
	defaultWaitTimeout = 5 * time.Minute
	// firstReadTimeout lets even the shortest --timeout give one answer.
	firstReadTimeout = 15 * time.Second
)

func newStatusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status [NAME]",
		Short: "Show Applications as trees, with the reason beside whatever is not ready",
		Long: `Show an Application of trimtab.dev or app.k8s.io, or all in the namespace,
with its components, its bindings, their clusters and any rollout. Under a
workload in this cluster that is not ready it gives the cause, from the pods and
Events that you may read.

If both kinds have the name, write trimtab.dev/NAME or app.k8s.io/NAME.
Exits with 0 if all Applications and their bindings are ready, 1 if one is not,
and 2 if they cannot be read.`,
		Example: `  trimtab status shop

  # In a pipeline: fail unless it is ready within two minutes.
  trimtab status shop --wait --timeout 2m

  # Draw every Application in the cluster.
  trimtab status -A -o mermaid`,
		Args: atMostOneName,
	}
	s := &statusCommand{cmd: cmd}
	connection := addConnectionFlags(cmd)
	s.output = addOutputFlag(cmd, formatText, formatJSON, formatYAML, formatMermaid)
	cmd.Flags().BoolVarP(&s.watch, "watch", "w", false, "print again after every change")
	cmd.Flags().BoolVar(&s.wait, "wait", false, "return once all are ready")
	cmd.Flags().DurationVar(&s.timeout, "timeout", 0, "when to stop; 0 for never (default 5m with --wait)")
	cmd.ValidArgsFunction = byPosition(lookUp(namesOf(applicationResource, sigAppResource)))
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if s.timeout < 0 {
			return usageError(cmd, errors.New("--timeout cannot be negative"))
		}
		if s.wait && !cmd.Flags().Changed("timeout") {
			s.timeout = defaultWaitTimeout
		}
		config, query, err := connection.applicationQuery(args)
		if err != nil {
			return err
		}
		s.query = query
		return s.run(cmd.Context(), config)
	}
	return cmd
}

func atMostOneName(cmd *cobra.Command, args []string) error {
	if len(args) > 1 {
		return usageError(cmd, fmt.Errorf("unexpected argument %q: give one name, or none for all", args[1]))
	}
	return nil
}

// applicationQuery reads the [NAME | -A] that status and release share.
func (c *connectionFlags) applicationQuery(args []string) (config *rest.Config, query tree.Query, err error) {
	if len(args) > 0 {
		if c.allNamespaces {
			return nil, query, errors.New("a name cannot be combined with -A; give its namespace with -n")
		}
		if query, err = tree.ParseName(args[0]); err != nil {
			return nil, query, err
		}
	}
	config, query.Namespace, err = c.load()
	return config, query, err
}

type statusCommand struct {
	cmd         *cobra.Command
	output      *outputFlag
	query       tree.Query
	watch, wait bool
	timeout     time.Duration
	// printed and warned keep a watch from repeating itself.
	printed []byte
	warned  []string
}

func (s *statusCommand) run(ctx context.Context, config *rest.Config) error {
	first := ctx
	if s.timeout > 0 {
		var cancelFirst, cancel context.CancelFunc
		first, cancelFirst = context.WithTimeout(ctx, max(s.timeout, firstReadTimeout))
		defer cancelFirst()
		ctx, cancel = context.WithTimeout(ctx, s.timeout)
		defer cancel()
	}
	follow := s.watch || s.wait
	reader, err := tree.NewReader(config, s.query, follow)
	if err != nil {
		return err
	}
	defer reader.Close()
	view, err := reader.Read(first)
	if err != nil {
		return err
	}
	for follow && (!s.wait || !view.Ready()) {
		s.warn(view.Warnings)
		if s.watch && err == nil {
			if err := s.print(view); err != nil {
				return err
			}
		}
		if !reader.AwaitChange(ctx) {
			break
		}
		next, readErr := reader.Read(ctx)
		if ctx.Err() != nil {
			break
		}
		// The Application may come back, as may the server. Meanwhile it is not ready.
		if view, err = next, readErr; err != nil {
			view.Warnings = []string{err.Error()}
		}
	}
	if err != nil {
		return findingError{err}
	}
	s.warn(view.Warnings)
	if err := s.print(view); err != nil {
		return err
	}
	return s.conclude(ctx, view)
}

func (s *statusCommand) conclude(ctx context.Context, view tree.View) error {
	if len(view.Applications) == 0 {
		s.cmd.PrintErrf("No Applications %s.\n", s.query.Scope())
	}
	switch {
	case view.Ready(), len(view.Applications) == 0 && !s.wait:
		return nil
	case s.wait && errors.Is(ctx.Err(), context.DeadlineExceeded):
		return findingf("not ready after %v", s.timeout)
	}
	return errFinding
}

func (s *statusCommand) warn(warnings []string) {
	for _, warning := range warnings {
		if !slices.Contains(s.warned, warning) {
			warnf(s.cmd, "%s", warning)
		}
	}
	s.warned = warnings
}

func (s *statusCommand) print(view tree.View) (err error) {
	var out bytes.Buffer
	separator := "\n"
	switch format := s.output.format; {
	case format == formatText:
		out.WriteString(tree.Text(view.Applications, terminalSafe))
	case format == formatMermaid:
		out.WriteString(tree.Mermaid(view.Applications))
	case s.query.Name != "":
		err = s.output.write(&out, view.Applications[0])
	default:
		err = s.output.write(&out, view.Applications)
	}
	if err != nil || bytes.Equal(out.Bytes(), s.printed) {
		return err
	}
	if s.printed == nil {
		separator = ""
	} else if s.output.format == formatYAML {
		separator = "---\n"
	}
	s.printed = out.Bytes()
	_, err = fmt.Fprint(s.cmd.OutOrStdout(), separator, out.String())
	return err
}
