// Command new is 'trimtab new --framework .' by itself, for the root of a fresh clone. It compiles little that the new
// repository's test does not need too, where the whole command line links CUE, Helm and the bundled controllers.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/spf13/pflag"

	"github.com/trimtab-dev/trimtab/internal/cli/scaffold"
)

func main() {
	log.SetFlags(0)
	if err := run(context.Background(), ".", os.Args[1:]); err != nil {
		log.Fatal("error: ", err)
	}
}

func run(ctx context.Context, checkout string, args []string) error {
	repository := scaffold.Repository{Framework: func(context.Context) (scaffold.Framework, error) { return scaffold.Checkout(checkout) }}
	flags := pflag.NewFlagSet("new", pflag.ExitOnError)
	flags.StringVar(&repository.Module, "module", "", "the Go module's path")
	flags.StringVar(&repository.Group, "group", "", "the API group")
	flags.StringVar(&repository.Version, "version", scaffold.DefaultVersion, "the API version")
	flags.StringVar(&repository.Kind, "kind", "", "the kind")
	flags.StringVar(&repository.Plural, "plural", "", "the resource's name, if it is not the kind's regular plural")
	if flags.Parse(args) != nil || flags.NArg() != 1 {
		return errors.New("usage: go run ./hack/new DIR --module MODULE --group GROUP --kind KIND")
	}
	dir := flags.Arg(0)
	if err := scaffold.New(ctx, dir, repository); err != nil {
		return err
	}
	next := "make test"
	if scaffold.InWorkspace(dir) {
		next = "go work use . && " + next
	}
	_, err := fmt.Fprintf(os.Stderr, "Wrote %q. Next, in that folder: %s\n", dir, next)
	return err
}
