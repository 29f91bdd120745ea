package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/trimtab-dev/trimtab/internal/cli/scaffold"
)

func newAddCommand() *cobra.Command {
	var addition scaffold.Addition
	var dir string
	cmd := &cobra.Command{
		Use:   "add --kind KIND",
		Short: "Add a kind, a version or a webhook to a repository that 'trimtab new' wrote",
		Long: `Add a kind, with its reconciler, table test, RBAC and example, and run the
repository's generators. The new files are listed on standard output. If a name is
taken or a generator fails, the repository stays as it was.

For a kind that exists, a new --version starts as a copy of the stored version's
types, with a conversion and a test. --webhook gives a new or existing kind
SetDefaults and Validate methods, an admission handler that calls them, and a test.

Of your own files, cmd/controller/main.go changes, to run what was added. A kind's
first version also gains a +kubebuilder:storageversion marker when it gets a second.`,
		Example: `  trimtab add --kind Cache
  trimtab add --kind Region --scope Cluster --webhook
  # A further version of a kind that exists.
  trimtab add --kind Cache --version v1
  # In a group of its own.
  trimtab add --kind Backup --group storage.example.com --version v1 --dir website`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				return usageError(cmd, fmt.Errorf("unexpected argument %q: --kind names the kind, and --dir the repository", args[0]))
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := needFlags(cmd, "kind"); err != nil {
				return err
			}
			addition.Log = cmd.ErrOrStderr()
			root, created, err := scaffold.Add(cmd.Context(), dir, addition)
			if err != nil {
				return err
			}
			for _, name := range created {
				_, _ = fmt.Fprintln(cmd.OutOrStdout(), terminalSafe(name))
			}
			next := "make test"
			if addition.NoGenerate {
				next = "make generate test"
			}
			cmd.PrintErrln(terminalSafe(fmt.Sprintf("Added %s to %s. Next: %s", addition.Kind, root, next)))
			return nil
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&dir, "dir", ".", "the repository, or a folder in it")
	flags.StringVar(&addition.Group, "group", "", "the API group (default: the repository's, if it has one)")
	flags.StringVar(&addition.Version, "version", "", "the API version (default: the group's, or "+scaffold.DefaultVersion+" in a new group)")
	flags.StringVar(&addition.Scope, "scope", "", "Namespaced or Cluster (default: Namespaced)")
	flags.BoolVar(&addition.Webhook, "webhook", false, "add defaults and validation at admission")
	flags.BoolVar(&addition.NoGenerate, "no-generate", false, "leave 'make generate' to be run later")
	kindFlags(cmd, &addition.API)
	return cmd
}
