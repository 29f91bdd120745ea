package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/trimtab-dev/trimtab/internal/cli/lint"
	"github.com/trimtab-dev/trimtab/internal/cli/offline"
	"github.com/trimtab-dev/trimtab/internal/render/sandbox"
)

type renderFlags struct {
	files                                       *fileFlags
	output                                      *outputFlag
	namespace, cluster, clusterVersion, builtin string
	charts, chartHosts                          []string
}

func newRenderCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "render -f FILE [NAME...]",
		Short: "Print the objects that Applications and bindings would make",
		Long: `Print the objects that Applications and ApplicationBindings would make, without a cluster.

Types are looked up among the definitions given with -f, KubeVela's included, and then the built-ins.
NAME, application/NAME or binding/NAME chooses what to render; the default is everything.
The name of a bindingsOnly Application stands for its bindings.
Exits with 1 if something does not render, and 2 if the input is unusable. Either way no object is printed.`,
		Example: `  trimtab render -f shop.yaml -f definitions/
  trimtab render -f shop.yaml -f bindings.yaml binding/production
  trimtab render -f shop.yaml -f redis-definition.yaml --chart redis=./charts/redis
  trimtab convert -f vela.yaml | trimtab render -f -
  trimtab render --builtin webservice > my-definition.yaml`,
		Args: cobra.ArbitraryArgs,
	}
	f := &renderFlags{files: addFileFlags(cmd), output: addOutputFlag(cmd, formatYAML, formatJSON)}
	flags := cmd.Flags()
	flags.StringVarP(&f.namespace, "namespace", "n", "", `the namespace of documents that name none (default "default")`)
	flags.StringVar(&f.cluster, "cluster", "local", "what templates see as context.cluster")
	flags.StringVar(&f.clusterVersion, "cluster-version", offline.DefaultClusterVersion, "the Kubernetes version that templates and charts see")
	flags.StringArrayVar(&f.charts, "chart", nil, "DEFINITION=PATH: use this archive or folder as a Helm definition's chart; may be repeated")
	flags.StringSliceVar(&f.chartHosts, "allow-chart-host", nil, "a HOST[:PORT] that may be asked for charts, with * for any text; may be repeated")
	flags.StringVar(&f.builtin, "builtin", "", "print this built-in definition instead, as a start for your own")
	completeFlag(cmd, "builtin", func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		return oneOf(builtinNames()...)(cmd, args, typed)
	})
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		if !flags.Changed("builtin") {
			return f.run(cmd, names)
		}
		if len(f.files.paths)+len(names) > 0 {
			return usageError(cmd, errors.New("--builtin takes no -f and no other name"))
		}
		return writeBuiltin(cmd.OutOrStdout(), f.output, f.builtin)
	}
	return cmd
}

func (f *renderFlags) run(cmd *cobra.Command, names []string) error {
	options, err := f.options()
	if err != nil {
		return usageError(cmd, err)
	}
	documents, err := f.files.read(cmd)
	if err != nil {
		return err
	}
	if err := lint.Refusals(documents); err != nil {
		return err
	}
	in, unread := offline.Load(documents, f.namespace)
	if err := errors.Join(unread...); err != nil {
		return err
	}
	defer func() {
		for _, warning := range in.Warnings {
			warnf(cmd, "%s", warning)
		}
	}()
	instances, err := in.Select(names...)
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(cmd.Context())
	defer stop()
	options.Renderer = sandbox.New(ctx, sandbox.DefaultLimits())
	objects, err := in.Render(ctx, instances, options)
	if _, isFault := errors.AsType[*offline.Fault](err); isFault {
		faults := causes(err)
		for i, fault := range faults {
			faults[i] = findingError{fault}
		}
		return errors.Join(faults...)
	}
	if err != nil {
		return err
	}
	return f.write(cmd, objects)
}

func (f *renderFlags) options() (offline.Options, error) {
	options := offline.Options{Cluster: f.cluster, ChartHosts: f.chartHosts, Charts: map[string][]byte{}}
	if f.namespace != "" && len(validation.IsDNS1123Label(f.namespace)) > 0 {
		return options, fmt.Errorf("-n: %q is not a valid namespace", f.namespace)
	}
	if v, err := version.ParseSemantic(f.clusterVersion); err == nil {
		options.ClusterVersion = "v" + v.String()
	} else if v, err := version.ParseSemantic(f.clusterVersion + ".0"); err == nil {
		options.ClusterVersion = "v" + v.String()
	} else {
		return options, fmt.Errorf("--cluster-version: %q is not a version such as 1.34 or v1.34.3", f.clusterVersion)
	}
	for _, host := range f.chartHosts {
		if strings.Contains(host, "/") {
			return options, fmt.Errorf("--allow-chart-host: write HOST[:PORT], not %q", host)
		}
	}
	for _, chart := range f.charts {
		name, path, ok := strings.Cut(chart, "=")
		if _, twice := options.Charts[name]; !ok || twice {
			return options, fmt.Errorf("--chart %q: write DEFINITION=PATH, once for each definition", chart)
		}
		archive, err := offline.ReadChart(path)
		if err != nil {
			return options, fmt.Errorf("--chart: %w", err)
		}
		options.Charts[name] = archive
	}
	return options, nil
}

// write prints JSON as one List, as kubectl does.
func (f *renderFlags) write(cmd *cobra.Command, objects []*unstructured.Unstructured) error {
	items := make([]any, len(objects))
	for i, o := range objects {
		items[i] = o.Object
	}
	if f.output.format == formatJSON {
		items = []any{map[string]any{"apiVersion": "v1", "kind": "List", "items": items}}
	}
	return f.output.write(cmd.OutOrStdout(), items...)
}
