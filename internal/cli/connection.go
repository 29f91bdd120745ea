package cli

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// connectionFlags are kubectl's --kubeconfig, --context, -n and -A.
type connectionFlags struct {
	kubeconfig, context, namespace string
	allNamespaces                  bool
}

func addConnectionFlags(cmd *cobra.Command) *connectionFlags {
	c := &connectionFlags{}
	c.addClusterFlags(cmd)
	flags := cmd.Flags()
	flags.StringVarP(&c.namespace, "namespace", "n", "", "the namespace (default the context's)")
	flags.BoolVarP(&c.allNamespaces, "all-namespaces", "A", false, "every namespace; overrides -n")
	return c
}

// addClusterFlags is for a command that works on a whole cluster.
func (c *connectionFlags) addClusterFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&c.kubeconfig, "kubeconfig", "", "the kubeconfig file (default $KUBECONFIG, then ~/.kube/config)")
	cmd.Flags().StringVar(&c.context, "context", "", "the kubeconfig context (default the current one)")
}

// load returns the client configuration and the namespace, which is empty with
// -A. It makes no request, and never falls back on localhost:8080.
func (c *connectionFlags) load() (*rest.Config, string, error) {
	if c.namespace != "" && len(validation.IsDNS1123Label(c.namespace)) > 0 {
		return nil, "", fmt.Errorf("%q is no namespace name: use at most 63 lower-case letters, digits and '-'", c.namespace)
	}
	rules := c.rules()
	overrides := &clientcmd.ConfigOverrides{CurrentContext: c.context}
	overrides.Context.Namespace = c.namespace
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, overrides)

	files := strings.Join(rules.GetLoadingPrecedence(), ", ")
	config, err := loader.ClientConfig()
	if err != nil {
		return nil, "", fmt.Errorf("kubeconfig %s: %w", files, c.explain(rules, err))
	}
	if c.allNamespaces {
		return config, "", nil
	}
	namespace, _, err := loader.Namespace()
	if err != nil {
		return nil, "", fmt.Errorf("kubeconfig %s: %w", files, err)
	}
	return config, namespace, nil
}

func (c *connectionFlags) rules() *clientcmd.ClientConfigLoadingRules {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = c.kubeconfig
	rules.MigrationRules = nil // reading must not write to the home folder
	return rules
}

// explain replaces client-go's vaguer errors, one of which recommends a
// variable that has no effect.
func (c *connectionFlags) explain(rules clientcmd.ClientConfigLoader, err error) error {
	raw, loadErr := rules.Load()
	if loadErr != nil {
		return loadErr
	}
	name := c.context
	if name == "" {
		name = raw.CurrentContext
	}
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
