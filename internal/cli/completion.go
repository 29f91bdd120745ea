package cli

import (
	"io"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

func newCompletionCommand() *cobra.Command {
	shell := func(name, example string, write func(root *cobra.Command, out io.Writer) error) *cobra.Command {
		return &cobra.Command{
			Use: name, Short: "Print the completion script for " + name, Example: example,
			Args: takes(0, 0, "the script goes to standard output; redirect it with >"),
			RunE: func(cmd *cobra.Command, _ []string) error { return write(cmd.Root(), cmd.OutOrStdout()) },
		}
	}
	group := newGroup("completion", "Print a script that lets a shell complete trimtab's commands",
		shell("bash", "  # In ~/.bashrc. It needs the package bash-completion.\n  eval \"$(trimtab completion bash)\"",
			func(root *cobra.Command, out io.Writer) error { return root.GenBashCompletionV2(out, true) }),
		shell("fish", "  # Once.\n  mkdir -p ~/.config/fish/completions\n  trimtab completion fish > ~/.config/fish/completions/trimtab.fish",
			func(root *cobra.Command, out io.Writer) error { return root.GenFishCompletion(out, true) }),
		shell("zsh", "  # In ~/.zshrc, after compinit.\n  source <(trimtab completion zsh)", (*cobra.Command).GenZshCompletion),
	)
	group.Long = `Print a script that lets a shell complete commands, flags and their values, and the names of
contexts, namespaces, Applications, revisions, bindings and rollouts. A cluster gets two seconds to answer.`
	return group
}

// completeSharedFlags completes the flags that mean the same wherever they appear, in cmd and below it.
func completeSharedFlags(cmd *cobra.Command) {
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if output, ok := flag.Value.(*outputFlag); ok {
			completeFlag(cmd, flag.Name, oneOf(output.formats...))
		}
		switch flag.Name {
		case "filename", "policy", "kubeconfig", "save":
			completeFlag(cmd, flag.Name, cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault))
		case "dir":
			completeFlag(cmd, flag.Name, folders)
		case "context":
			completeFlag(cmd, flag.Name, lookUp(contextNames))
		case "namespace", "system-namespace":
			// A command that works offline asks no cluster for its completions either.
			if cmd.Flags().Lookup("context") != nil {
				completeFlag(cmd, flag.Name, lookUp(namespaceNames))
			}
		}
	})
	for _, child := range cmd.Commands() {
		completeSharedFlags(child)
	}
}

func completeFlag(cmd *cobra.Command, name string, complete cobra.CompletionFunc) {
	// It fails for a flag that has a completion already, which then stands.
	_ = cmd.RegisterFlagCompletionFunc(name, complete)
}

func folders(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	return nil, cobra.ShellCompDirectiveFilterDirs
}

func oneOf(values ...string) cobra.CompletionFunc {
	return func(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		var matches []string
		for _, value := range values {
			// A tab or a newline would be read as part of the shell's protocol.
			if strings.HasPrefix(value, typed) && terminalSafe(value) == value {
				matches = append(matches, value)
			}
		}
		return matches, cobra.ShellCompDirectiveNoFileComp
	}
}

// byPosition completes each argument in its own way, and offers nothing after the last.
func byPosition(complete ...cobra.CompletionFunc) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		if len(args) >= len(complete) {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return complete[len(args)](cmd, args, typed)
	}
}
