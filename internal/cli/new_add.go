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
		Short: "Add a kind to a repository that 'trimtab new' wrote",
		Long: `Add a kind, with its reconciler, table test, RBAC and example, and run the
repository's generators. The new files are listed on standard output. Of your own
files, only cmd/controller/main.go changes: it gains an import and a controller.
If a name is taken or a generator fails, the repository stays as it was.`,
		Example: `  trimtab add --kind Cache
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
	flags.BoolVar(&addition.NoGenerate, "no-generate", false, "leave 'make generate' to be run later")
	kindFlags(cmd, &addition.API)
	return cmd
}
