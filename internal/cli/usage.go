package cli

import (
	"fmt"

	"github.com/spf13/cobra"
)

// newGroup returns a command that only holds others. Cobra alone would answer
// a mistyped subcommand with help and exit code 0.
func newGroup(name, short string, children ...*cobra.Command) *cobra.Command {
	group := &cobra.Command{
		Use:                        name,
		Short:                      short,
		Args:                       cobra.ArbitraryArgs,
		SuggestionsMinimumDistance: 2,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return cmd.Help()
			}
			return unknownCommand(cmd, args[0])
		},
	}
	group.AddCommand(children...)
	return group
}

func unknownCommand(group *cobra.Command, name string) error {
	if near := group.SuggestionsFor(name); len(near) > 0 {
		return fmt.Errorf("unknown command %q; did you mean '%s %s'?", name, group.CommandPath(), near[0])
	}
	return fmt.Errorf("unknown command %q; see '%s --help'", name, group.CommandPath())
}

// usageError points at the command's help instead of printing it.
func usageError(cmd *cobra.Command, err error) error {
	// The flags of a mistyped command are unknown too, but they are not the fault.
	if args := cmd.Flags().Args(); cmd.HasSubCommands() && len(args) > 0 {
		return unknownCommand(cmd, args[0])
	}
	return fmt.Errorf("%w; see '%s --help'", err, cmd.CommandPath())
}
