package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"

	"github.com/trimtab-dev/trimtab/internal/cli/scaffold"
	"github.com/trimtab-dev/trimtab/internal/process/version"
)

func newNewCommand() *cobra.Command {
	var repository scaffold.Repository
	var checkout string
	cmd := &cobra.Command{
		Use:   "new DIR --module MODULE --group GROUP --kind KIND",
		Short: "Write a repository with a working, tested controller",
		Long: `Write a repository that holds an API type, its generated clients and CRD, a
reconciler that keeps a Deployment, a table test, RBAC and a Makefile.
'go test ./...' passes in it as it is, and 'make run' runs it on a local control
plane. DIR must be absent, empty, or hold only .git. A bad name or a failure
leaves nothing behind.

The repository depends on the checkout of Trimtab that --framework names. Without
it, that is this command's own version, if Go has it or can download it, and
otherwise the checkout that the command is run in or was built into.`,
		Example: `  trimtab new website --module example.com/website --group web.example.com --kind Website
  # From anywhere, with a checkout of Trimtab.
  trimtab new search --module example.com/search --group db.example.com --kind Index --plural indices --framework ~/trimtab`,
		ValidArgsFunction: folders,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) != 1 {
				return usageError(cmd, fmt.Errorf("name one folder to write, not %d", len(args)))
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := needFlags(cmd, "module", "group", "kind"); err != nil {
				return err
			}
			var framework scaffold.Framework
			repository.Framework = func(ctx context.Context) (_ scaffold.Framework, err error) {
				if checkout != "" {
					framework, err = scaffold.Checkout(checkout)
				} else {
					framework, err = scaffold.Find(ctx, version.Get().Version, checkoutPlaces()...)
				}
				return framework, err
			}
			if err := scaffold.New(cmd.Context(), args[0], repository); err != nil {
				return err
			}
			uses := "Trimtab " + framework.Version
			if framework.Dir != "" {
				uses = "the checkout of Trimtab in " + framework.Dir
			}
			dir := filepath.Clean(args[0])
			cmd.PrintErrln(terminalSafe(fmt.Sprintf("Wrote %s, which depends on %s. Next:", dir, uses)))
			cmd.PrintErrf("\n  cd %s\n", terminalSafe(folderForShell(dir)))
			if scaffold.InWorkspace(dir) {
				cmd.PrintErrln("  go work use .    # the folder is in a Go workspace; or else: export GOWORK=off")
			}
			cmd.PrintErrln("  make test\n  make run")
			return nil
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&repository.Module, "module", "", "the Go module's path, such as example.com/website")
	flags.StringVar(&repository.Group, "group", "", "the API group, such as web.example.com")
	flags.StringVar(&repository.Version, "version", scaffold.DefaultVersion, "the API version")
	flags.StringVar(&checkout, "framework", "", "the root of a checkout of Trimtab to depend on")
	kindFlags(cmd, &repository.API)
	completeFlag(cmd, "framework", folders)
	return cmd
}

func kindFlags(cmd *cobra.Command, api *scaffold.API) {
	cmd.Flags().StringVar(&api.Kind, "kind", "", "the kind, such as Website")
	cmd.Flags().StringVar(&api.Plural, "plural", "", "the resource's name (default: the kind's regular English plural, in lower case)")
}

func needFlags(cmd *cobra.Command, names ...string) error {
	var missing []error
	for _, name := range names {
		if flag := cmd.Flags().Lookup(name); flag.Value.String() == "" {
			missing = append(missing, fmt.Errorf("--%s is needed: %s", name, flag.Usage))
		}
	}
	return errors.Join(missing...)
}

// checkoutPlaces are the working folder and the program's, which make build puts in the checkout.
func checkoutPlaces() (places []string) {
	for _, find := range []func() (string, error){os.Getwd, os.Executable} {
		place, err := find()
		if err == nil {
			place, err = filepath.EvalSymlinks(place)
		}
		if err == nil {
			places = append(places, place)
		}
	}
	return places
}

func folderForShell(dir string) string {
	if strings.HasPrefix(dir, "-") {
		dir = "./" + dir
	}
	return shellescape.Quote(dir)
}
