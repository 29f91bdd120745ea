package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/trimtab-dev/trimtab/internal/cli/convert"
	"github.com/trimtab-dev/trimtab/internal/render/sandbox"
)

func newConvertCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "convert -f FILE",
		Short: "Turn OAM, KubeVela, Crossplane and app.k8s.io files into Trimtab's kinds",
		Long: `Turn OAM, KubeVela, Crossplane and app.k8s.io files into Trimtab's kinds, without a cluster.

Give together the files that refer to each other. Other kinds are written unchanged.
A .cue file is read as a KubeVela definition.
Whatever is not carried over is named on standard error. A document that would lose a
safeguard, such as an approval step or a never-delete policy, is left out.

Exits with 0 if nothing is lost, 1 if something is, and 2 if the input is unusable or
has duplicate names, in which case nothing is written.`,
		Example: `  trimtab convert -f application.yaml -f definitions/ > trimtab.yaml
  trimtab convert -f component.yaml -f appconfig.yaml | trimtab render -f -
  kubectl get applications.core.oam.dev -o yaml | trimtab convert -f -`,
		Args: onlyFileFlags,
	}
	files, output := addFileFlags(cmd), addOutputFlag(cmd, formatYAML, formatJSON)
	files.formats = map[string]func([]byte) ([]byte, error){".cue": convert.FromCUE}
	var options convert.Options
	cmd.Flags().BoolVar(&options.AllowLossy, "allow-lossy", false, "also write the documents that lose a safeguard")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return runConvert(cmd, files, output, options) }
	return cmd
}

func runConvert(cmd *cobra.Command, files *fileFlags, output *outputFlag, options convert.Options) error {
	documents, err := files.read(cmd)
	if err != nil {
		return err
	}
	ctx, stopWorkers := context.WithCancel(cmd.Context())
	defer stopWorkers()
	options.Renderer = sandbox.New(ctx, sandbox.DefaultLimits())
	result, err := convert.Convert(ctx, documents, options)
	if err != nil {
		return err
	}
	for _, finding := range result.Findings {
		_, _ = fmt.Fprintln(cmd.ErrOrStderr(), terminalSafe(finding.String()))
	}
	objects := make([]any, len(result.Objects))
	for i, object := range result.Objects {
		objects[i] = object.Object
	}
	if err := output.write(cmd.OutOrStdout(), objects...); err != nil {
		return err
	}
	if counts := result.Outcomes; counts[convert.Clean] < len(documents) {
		return findingf("not everything was carried over: %d clean, %d lossy, %d refused",
			counts[convert.Clean], counts[convert.Lossy], counts[convert.LeftOut])
	}
	return nil
}
