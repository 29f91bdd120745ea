package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"

	"github.com/trimtab-dev/trimtab/internal/process/stack"
)

func newUpCommand(programs []stack.Program) *cobra.Command {
	var dir string
	var bare bool
	var targets int
	var controllerFlags []string
	cmd := &cobra.Command{
		Use:   "up --dir DIR",
		Short: "Run a local control plane with Trimtab's controllers, until interrupted",
		Long: `Run a real, empty control plane on loopback, with config/ installed and Trimtab's
controllers running under its ServiceAccounts. No container runs: pods are only
reported Ready. DIR/kubeconfig is written last, once everything serves.

--targets starts further clusters, registered in the namespace default as the
Targets target-1, target-2 and so on. DIR/target-1/kubeconfig leads to the first.`,
		Example: `  trimtab up --dir /tmp/trimtab
  kubectl --kubeconfig /tmp/trimtab/kubeconfig get applications.trimtab.dev -A

  # With two more clusters, to try Placements.
  trimtab up --dir /tmp/trimtab --targets 2`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if dir == "" {
				return usageError(cmd, errors.New("--dir is needed: it names the folder for the kubeconfig, the logs and the data"))
			}
			if targets < 0 || targets > stack.MaxTargets {
				return usageError(cmd, fmt.Errorf("--targets is %d, and must be from 0 to %d: each is a whole control plane", targets, stack.MaxTargets))
			}
			return withStack(cmd, dir, func(ctx context.Context, s *stack.Stack) error {
				if !bare {
					programs = slices.Clone(programs)
					if len(programs) > 0 {
						programs[0].Args = controllerFlags
					}
					if err := install(cmd, s, programs, nil); err != nil {
						return err
					}
				}
				if targets > 0 {
					cmd.PrintErrf("Starting %d more, as Targets in the namespace default...\n", targets)
					if err := s.AddTargets(ctx, targets); err != nil {
						return err
					}
				}
				return stayUp(ctx, cmd, s)
			})
		},
	}
	cmd.Flags().StringVar(&dir, "dir", "", "the folder for the kubeconfig, the logs and the data")
	cmd.Flags().BoolVar(&bare, "bare", false, "install and run nothing of Trimtab")
	cmd.Flags().StringArrayVar(&controllerFlags, "controller-flag", nil, "a flag for the controller, such as --log-level=debug; can be repeated")
	cmd.Flags().IntVar(&targets, "targets", 0, "how many further clusters to start and register as Targets")
	cmd.MarkFlagsMutuallyExclusive("bare", "controller-flag")
	cmd.MarkFlagsMutuallyExclusive("bare", "targets")
	return cmd
}

// withStack runs use on a fresh control plane, and stops that whatever happens.
func withStack(cmd *cobra.Command, dir string, use func(context.Context, *stack.Stack) error) error {
	ctx := cmd.Context()
	cmd.PrintErrln("Starting etcd, kube-apiserver and kube-controller-manager on loopback...")
	s, err := stack.Start(ctx, dir, cmd.ErrOrStderr())
	if err == nil {
		cmd.PrintErrf("Kubernetes %s is up. It has no kubelet: pods are reported Ready, and no container runs.\n", s.Version())
		err = errors.Join(use(ctx, s), s.Stop())
	}
	if err != nil && ctx.Err() != nil {
		return findingf("interrupted")
	}
	return err
}

func install(cmd *cobra.Command, s *stack.Stack, programs []stack.Program, prepare func(context.Context, *stack.Stack) error) error {
	cmd.PrintErrln("Installing config/, and running the controllers under its ServiceAccounts...")
	err := s.Install(cmd.Context())
	if err == nil && prepare != nil {
		err = prepare(cmd.Context(), s)
	}
	if err == nil {
		err = s.Run(cmd.Context(), programs...)
	}
	if err == nil {
		err = s.StandIn(cmd.Context())
	}
	return err
}

func stayUp(ctx context.Context, cmd *cobra.Command, s *stack.Stack) error {
	for _, p := range s.Programs {
		cmd.PrintErrf("%s\n  log      %s\n  metrics  http://%s/metrics\n  health   http://%s/readyz\n  debug    http://%s/debug/\n",
			p.Name, p.LogPath, p.Metrics, p.Probes, p.Debug)
	}
	for _, target := range s.Targets {
		cmd.PrintErrf("Target %s: kubectl --kubeconfig %s\n", target.Name, target.KubeconfigPath)
	}
	kubeconfig, err := s.Publish()
	if err != nil {
		return err
	}
	cmd.PrintErrln("Ready. Press Ctrl-C to stop. To use it:")
	_, _ = fmt.Fprintf(cmd.OutOrStdout(), "export KUBECONFIG=%s\n", shellescape.Quote(kubeconfig))
	if err := s.Wait(ctx); err != nil {
		return findingf("%w", err)
	}
	return nil
}
