package kubeconfig

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// Load finds a cluster and its default namespace as kubectl does, given the values of --kubeconfig and --context. An
// empty path means $KUBECONFIG, then ~/.kube/config, then a pod's own credentials, and an empty context the current one.
// An error names the files, and says which of the two flags would fix it.
func Load(path, context string) (config *rest.Config, namespace string, err error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	// Migration would write to the home folder.
	rules.ExplicitPath, rules.WarnIfAllMissing, rules.MigrationRules = path, false, nil
	files := strings.Join(rules.GetLoadingPrecedence(), ", ")
	raw, err := rules.Load()
	if err != nil {
		return nil, "", fmt.Errorf("cannot read the kubeconfig %s: %w", files, err)
	}
	overrides := &clientcmd.ConfigOverrides{CurrentContext: context}
	var loader clientcmd.ClientConfig = clientcmd.NewNonInteractiveClientConfig(*raw, "", overrides, rules)
	if cmp.Or(path, context, os.Getenv(clientcmd.RecommendedConfigPathEnvVar)) == "" {
		// Only this loader falls back on a pod's credentials.
		loader = clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, overrides)
	}
	if config, err = loader.ClientConfig(); err != nil {
		err = explain(raw, context, err)
	} else if _, err = rest.TransportFor(config); err == nil {
		namespace, _, err = loader.Namespace()
	}
	if err != nil {
		return nil, "", fmt.Errorf("cannot use the kubeconfig %s: %w", files, err)
	}
	return config, namespace, nil
}

// explain replaces client-go's vaguer errors, one of which recommends a variable that has no effect.
func explain(raw *clientcmdapi.Config, context string, err error) error {
	name := cmp.Or(context, raw.CurrentContext)
	known := strings.Join(slices.Sorted(maps.Keys(raw.Contexts)), ", ")
	switch selected := raw.Contexts[name]; {
	case len(raw.Contexts) == 0:
		return errors.New("no cluster is configured; give --kubeconfig, set KUBECONFIG, or start one with 'trimtab up'")
	case name == "":
		return fmt.Errorf("no current context; give --context with one of: %s", known)
	case selected == nil:
		return fmt.Errorf("no context %q; give --context with one of: %s", name, known)
	case raw.Clusters[selected.Cluster] == nil:
		return fmt.Errorf("context %q names the cluster %q, which is not defined", name, selected.Cluster)
	case raw.Clusters[selected.Cluster].Server == "":
		return fmt.Errorf("cluster %q has no server", selected.Cluster)
	}
	return err
}
