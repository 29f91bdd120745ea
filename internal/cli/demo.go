package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/trimtab-dev/trimtab/internal/cli/demo"
	"github.com/trimtab-dev/trimtab/internal/process/stack"
)

func newDemoCommand(programs []stack.Program) *cobra.Command {
	var keep bool
	var dir string
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Show the bundled controllers at work on a local control plane",
		Long: `Start a real control plane on loopback and Trimtab's controllers, apply the
examples, and show what the controllers did, as read back from the API server.
It exits with 1 if that is not what they should have done.`,
		Example: `  trimtab demo

  # Leave it running, to look around with /tmp/trimtab/kubeconfig.
  trimtab demo --keep --dir /tmp/trimtab`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return withStack(cmd, dir, func(ctx context.Context, s *stack.Stack) error {
				err := install(cmd, s, programs, demo.Prepare)
				if err == nil {
					err = demo.Run(ctx, s, cmd.OutOrStdout())
				}
				if err != nil {
					return findingf("%w (--dir keeps the logs)", err)
				}
				cmd.PrintErrln("\nAll as expected.")
				if keep {
					return stayUp(ctx, cmd, s)
				}
				cmd.PrintErrln("Run it with --keep to look around with kubectl.")
				return nil
			})
		},
	}
	cmd.Flags().BoolVar(&keep, "keep", false, "leave it running until interrupted")
	cmd.Flags().StringVar(&dir, "dir", "", "the folder for the kubeconfig, the logs and the data (default a temporary one)")
	return cmd
}
