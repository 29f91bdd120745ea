package cli

import (
	"github.com/spf13/cobra"

	"github.com/trimtab-dev/trimtab/internal/process/version"
)

func newVersionCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "version",
		Short: "Print this command's version",
		Long: `Print this command's version, with its commit where that is known. No cluster is asked.

A build from a checkout has one of Go's pseudo-versions, or the version "devel".`,
		Example: `  trimtab version
  trimtab version -o json`,
		Args: takes(0, 0, "version takes no argument"),
	}
	output := addOutputFlag(cmd, formatText, formatJSON, formatYAML)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if output.format == formatText {
			return writeLines(cmd.OutOrStdout(), versionLine()+"\n")
		}
		return output.write(cmd.OutOrStdout(), version.Get())
	}
	return cmd
}

func versionLine() string { return "trimtab " + version.Get().String() }
