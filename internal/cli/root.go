// Package cli is the trimtab command line.
//
// Results go to standard output and messages to standard error. The exit code is
// 0 for success, 1 for a finding or an unready object, and 2 for unusable input.
// Commands use only the streams and the context that Run was given.
package cli

import (
	"context"
	"io"

	"github.com/spf13/cobra"

	"github.com/trimtab-dev/trimtab/internal/process/stack"
)

// Streams are a run's standard streams. A command reaches them through
// InOrStdin, OutOrStdout and ErrOrStderr.
type Streams struct {
	In       io.Reader
	Out, Err io.Writer
}

func commands(programs []stack.Program) []*cobra.Command {
	return []*cobra.Command{
		newAddCommand(),
		newAdoptCommand(),
		newCompletionCommand(),
		newConvertCommand(),
		newDemoCommand(programs),
		newDiffCommand(),
		newHistoryCommand(),
		newLintCommand(),
		newNewCommand(),
		newPodmetaCommand(),
		newPromoteCommand(),
		newReleaseCommand(),
		newResumeCommand(),
		newRollbackCommand(),
		newRolloutCommand(),
		newRenderCommand(),
		newStatusCommand(),
		newTargetCommand(),
		newSuspendCommand(),
		newUninstallCommand(),
		newUpCommand(programs),
		newVersionCommand(),
	}
}

// Root returns the whole tree of commands. programs are what up and demo run, the controller first.
func Root(programs ...stack.Program) *cobra.Command {
	root := newGroup("trimtab", "Run, inspect and check Trimtab's controllers and their files", commands(programs)...)
	root.Long = root.Short + `.

Results go to standard output and messages to standard error. The exit code is 0 for success,
1 for a finding or an unready object, and 2 for unusable input.`
	root.Example = `  # See the bundled controllers at work. No cluster is needed.
  trimtab demo

  # Check an Application's file, and print the objects that it would make.
  trimtab lint -f shop.yaml
  trimtab render -f shop.yaml

  # Find out why it is not ready.
  trimtab status shop`
	root.Version = versionLine()
	root.SetVersionTemplate("{{.Version}}\n")
	// Cobra's own flag would also take -v, which is verbosity to kubectl's users.
	root.Flags().Bool("version", false, "print the version")
	root.SetHelpCommand(newHelpCommand())
	root.InitDefaultHelpCmd()
	root.CompletionOptions.SetDefaultShellCompDirective(cobra.ShellCompDirectiveNoFileComp)
	completeSharedFlags(root)
	root.SilenceErrors, root.SilenceUsage = true, true
	root.SetFlagErrorFunc(usageError)
	return root
}

// Run runs the command of [Root] that args name, and returns its exit code.
func Run(ctx context.Context, args []string, streams Streams, programs ...stack.Program) int {
	root := Root(programs...)
	// Cobra reads os.Args when given nil.
	root.SetArgs(append([]string{}, args...))
	root.SetIn(streams.In)
	root.SetOut(streams.Out)
	root.SetErr(streams.Err)
	return reportExit(streams.Err, root.ExecuteContext(ctx))
}
