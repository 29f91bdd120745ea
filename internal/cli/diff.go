package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/trimtab-dev/trimtab/internal/cli/diff"
	"github.com/trimtab-dev/trimtab/internal/cli/lint"
	"github.com/trimtab-dev/trimtab/internal/process/stack"
	"github.com/trimtab-dev/trimtab/internal/render/sandbox"
)

func newDiffCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "diff -f FILE",
		Short: "Show what applying Applications, bindings and definitions would change",
		Long: `Show which objects would be created, changed, replaced, pruned and retained if the files were applied.

It covers the Applications, bindings and definitions in the files, the Applications that use those definitions,
and the bindings of both. It makes the controller's own plan, and stores nothing. Secrets' values are masked.
Exits with 0 if nothing would change, 1 if something would, and 2 on an error or a change that would be refused.`,
		Example: "  trimtab diff -f shop.yaml\n  trimtab diff -f definitions/ -n shop -o json",
		Args:    onlyFileFlags,
	}
	files, connection, output := addFileFlags(cmd), addNamespaceFlags(cmd), addOutputFlag(cmd, formatText, formatJSON, formatYAML)
	options := diff.Options{Warn: func(text string) { warnf(cmd, "%s", text) }}
	cmd.Flags().StringVar(&options.SystemNamespace, "system-namespace", stack.Namespace, "where the shared definitions are")
	cmd.Flags().StringSliceVar(&options.ChartHosts, "allow-chart-host", nil, "a HOST[:PORT] that may be asked for charts, besides the cluster's chart-hosts; may be repeated")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		documents, err := files.read(cmd)
		if err != nil {
			return err
		}
		if err := lint.Refusals(documents); err != nil {
			return err
		}
		objects := make([]*unstructured.Unstructured, len(documents))
		for i, d := range documents {
			objects[i] = d.Unstructured()
		}
		if options.Config, options.Namespace, err = connection.load(); err != nil {
			return err
		}
		options.Config.QPS, options.Config.Timeout = -1, time.Minute
		ctx, stop := context.WithCancel(cmd.Context())
		defer stop()
		options.Renderer = sandbox.New(ctx, sandbox.DefaultLimits())
		changes, err := diff.Of(ctx, objects, options)
		if err != nil {
			return err
		}
		if output.format == formatText {
			err = writeLines(cmd.OutOrStdout(), diff.Text(changes))
		} else {
			err = output.write(cmd.OutOrStdout(), map[string][]diff.Change{"changes": append([]diff.Change{}, changes...)})
		}
		switch refused := diff.Refusals(changes); {
		case err != nil || len(changes) == 0:
			return err
		case refused > 0:
			return fmt.Errorf("%d of the changes would be refused", refused)
		}
		return errFinding
	}
	return cmd
}
