package cli

import (
	"fmt"
	"slices"
	"strings"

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
	var examples []string
	for _, child := range children {
		examples = append(examples, firstExample(child))
	}
	group.Example = strings.Join(examples, "\n")
	return group
}

// firstExample is the first command of the examples, with its comment.
func firstExample(cmd *cobra.Command) string {
	lines := strings.Split(cmd.Example, "\n")
	i := slices.IndexFunc(lines, func(line string) bool { return !strings.HasPrefix(line, "  #") })
	return strings.Join(lines[:i+1], "\n")
}

// newHelpCommand differs from cobra's in refusing a command that does not exist.
func newHelpCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "help [COMMAND]",
		Short:   "Show a command's help, as --help does",
		Example: "  trimtab help rollout status",
		RunE: func(cmd *cobra.Command, args []string) error {
			topic, rest, err := cmd.Root().Find(args)
			if err != nil {
				return err
			}
			if len(rest) > 0 && topic.HasSubCommands() {
				return unknownCommand(topic, rest[0])
			}
			topic.InitDefaultHelpFlag()
			return topic.Help()
		},
		ValidArgsFunction: func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
			var names []string
			if topic, rest, err := cmd.Root().Find(args); err == nil && len(rest) == 0 {
				for _, child := range topic.Commands() {
					if child.IsAvailableCommand() {
						names = append(names, child.Name())
					}
				}
			}
			return oneOf(names...)(cmd, args, typed)
		},
	}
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
