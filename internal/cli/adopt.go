package cli

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/trimtab-dev/trimtab/internal/cli/adopt"
	"github.com/trimtab-dev/trimtab/internal/cli/offline"
)

type adoptCommand struct {
	connection  *connectionFlags
	output      *outputFlag
	options     adopt.Options
	chart       string
	yes, dryRun bool
}

func newAdoptCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "adopt --helm-release NAME",
		Short: "Take over a Helm release",
		Long: `Print the ComponentDefinition and the Application for an installed Helm release, and once confirmed hand
its objects over. Apply what is printed, before or after. UIDs and passwords stay, no hook runs and no pod restarts.

Helm no longer finds the release afterwards, so "helm uninstall" deletes nothing. Its records are kept as the
Secrets trimtab.adopted.NAME.vN.
Exits with 0 once the objects are handed over or with --dry-run, 1 if they are not, and 2 if nothing could be tried.`,
		Example: `  # Look first.
  trimtab adopt --helm-release notes --service-account deployer --dry-run

  trimtab adopt --helm-release db --repository oci://registry.example/charts --service-account deployer > db.yaml
  kubectl apply --server-side -f db.yaml`,
		Args: cobra.NoArgs,
	}
	c := &adoptCommand{connection: addNamespaceFlags(cmd), output: addOutputFlag(cmd, formatYAML, formatJSON)}
	flags := cmd.Flags()
	flags.StringVar(&c.options.Release, "helm-release", "", "the release's name")
	flags.StringVar(&c.options.Repository, "repository", "", "the URL of the chart's repository (default: print the chart in a ConfigMap)")
	flags.StringVar(&c.chart, "chart", "", "the chart's archive or folder, for the ConfigMap (default the chart in Helm's record, which has no subcharts)")
	flags.StringVar(&c.options.ServiceAccount, "service-account", "", "the ServiceAccount that the Application acts as")
	flags.BoolVarP(&c.yes, "yes", "y", false, "hand over without asking")
	flags.BoolVar(&c.dryRun, "dry-run", false, "only print")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return c.run(cmd) }
	return cmd
}

func (c *adoptCommand) run(cmd *cobra.Command) error {
	o := &c.options
	switch {
	case o.Release == "":
		return usageError(cmd, errors.New("name the release with --helm-release"))
	case o.Repository != "" && c.chart != "":
		return usageError(cmd, errors.New("give --repository or --chart, not both"))
	}
	config, namespace, err := c.connection.load()
	if err == nil && c.chart != "" {
		o.Chart, err = offline.ReadChart(c.chart)
	}
	if err != nil {
		return err
	}
	o.Namespace, config.QPS = namespace, -1
	takeover, err := adopt.Read(cmd.Context(), config, *o)
	if err != nil {
		return err
	}
	if err := c.print(cmd, takeover); err != nil || c.dryRun {
		return err
	}
	if !c.yes {
		switch answer, err := ask(cmd, fmt.Sprintf("Take the release %s from Helm, and hand over its %d objects? [y/N]", o.Release, len(takeover.Objects))); {
		case errors.Is(err, io.EOF):
			return findingf("nothing was changed, since there is no one to ask: give --yes to hand the objects over")
		case err != nil || answer != "y" && answer != "yes":
			return findingf("cancelled; nothing was changed")
		}
	}
	if err := takeover.HandOver(cmd.Context()); err != nil {
		return errors.Join(findingError{err}, findingf("the handover is incomplete: run the command again"))
	}
	cmd.PrintErrf("Handed over %d objects. The Application %s takes them once it is applied, with kubectl apply --server-side.\n", len(takeover.Objects), o.Release)
	return nil
}

func (c *adoptCommand) print(cmd *cobra.Command, takeover *adopt.Takeover) error {
	var documents []any
	for _, typed := range takeover.Documents {
		document, err := runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
		if err != nil {
			return err
		}
		delete(document, "status")
		documents = append(documents, document)
	}
	if err := c.output.write(cmd.OutOrStdout(), documents...); err != nil {
		return err
	}
	for _, id := range takeover.Objects {
		cmd.PrintErrln(terminalSafe(id.String()))
	}
	for _, note := range takeover.Notes {
		warnf(cmd, "%s", note)
	}
	if c.options.ServiceAccount == "" {
		warnf(cmd, "the Application acts as the ServiceAccount default, which needs permission to write these objects: name another with --service-account")
	}
	return nil
}
