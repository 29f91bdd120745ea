package cli

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/trimtab-dev/trimtab/internal/app/revision"
	"github.com/trimtab-dev/trimtab/pkg/apis/app/v1beta1"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
)

// completionPatience is how long a shell may be kept waiting.
var completionPatience = 2 * time.Second

// The resources whose names are completed.
var (
	applicationResource = v1alpha1.SchemeGroupVersion.WithResource("applications")
	bindingResource     = v1alpha1.SchemeGroupVersion.WithResource("applicationbindings")
	rolloutResource     = v1alpha1.SchemeGroupVersion.WithResource("applicationdeployments")
	sigAppResource      = v1beta1.SchemeGroupVersion.WithResource("applications")
)

// nameSource finds names by the flags and arguments typed so far. It may return some along with an error.
type nameSource func(ctx context.Context, connection connectionFlags, args []string) ([]string, error)

// lookUp offers what source has found within completionPatience. A failure only goes to cobra's debugging log.
func lookUp(source nameSource) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		var connection connectionFlags
		connection.kubeconfig, _ = cmd.Flags().GetString("kubeconfig")
		connection.context, _ = cmd.Flags().GetString("context")
		connection.namespace, _ = cmd.Flags().GetString("namespace")

		ctx, cancel := context.WithTimeout(cmd.Context(), completionPatience)
		defer cancel()
		// A credential plugin takes no notice of the context.
		found := make(chan []string, 1)
		go func() {
			names, err := source(ctx, connection, args)
			if err != nil {
				cobra.CompDebugln(err.Error(), false)
			}
			found <- names
		}()
		var names []string
		select {
		case names = <-found:
		case <-ctx.Done():
		}
		slices.Sort(names)
		return oneOf(slices.Compact(names)...)(cmd, args, typed)
	}
}

// loadQuietly is load for a client that must neither prompt nor print.
func (c *connectionFlags) loadQuietly() (*rest.Config, string, error) {
	config, namespace, err := c.load()
	if err != nil {
		return nil, "", err
	}
	config.WarningHandler = rest.NoWarnings{}
	if config.ExecProvider != nil {
		config.ExecProvider.StdinUnavailable = true
	}
	return config, namespace, nil
}

func contextNames(_ context.Context, connection connectionFlags, _ []string) ([]string, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath, rules.MigrationRules = connection.kubeconfig, nil // Migration would write to the home folder.
	file, err := rules.Load()
	if err != nil {
		return nil, err
	}
	return slices.Collect(maps.Keys(file.Contexts)), nil
}

func namespaceNames(ctx context.Context, connection connectionFlags, args []string) ([]string, error) {
	connection.allNamespaces = true
	return namesOf(schema.GroupVersionResource{Version: "v1", Resource: "namespaces"})(ctx, connection, args)
}

// namesOf lists only metadata. A resource that is not installed, or may not be read, hides no other.
func namesOf(resources ...schema.GroupVersionResource) nameSource {
	return func(ctx context.Context, connection connectionFlags, _ []string) (names []string, failed error) {
		config, namespace, err := connection.loadQuietly()
		if err != nil {
			return nil, err
		}
		client, err := metadata.NewForConfig(config)
		if err != nil {
			return nil, err
		}
		for _, resource := range resources {
			list, err := client.Resource(resource).Namespace(namespace).List(ctx, metav1.ListOptions{})
			if err != nil {
				failed = errors.Join(failed, err)
				continue
			}
			for _, item := range list.Items {
				names = append(names, item.Name)
			}
		}
		return names, failed
	}
}

// revisionNames are those of the Application that the first argument names.
func revisionNames(ctx context.Context, connection connectionFlags, args []string) ([]string, error) {
	if len(args) == 0 {
		return nil, nil
	}
	config, namespace, err := connection.loadQuietly()
	if err != nil {
		return nil, err
	}
	client, err := newRevisionClient(config, namespace)
	if err != nil {
		return nil, err
	}
	t, err := client.timeline(ctx, args[0])
	var names []string
	for _, r := range t.revisions {
		names = append(names, revision.Pin(r.Number))
	}
	return names, err
}
