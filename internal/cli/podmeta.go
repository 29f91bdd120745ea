package cli

import "github.com/spf13/cobra"

func newPodmetaCommand() *cobra.Command {
	return newGroup("podmeta", "Inspect how pod metadata is resolved")
}
