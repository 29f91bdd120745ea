package cli

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"

	"github.com/trimtab-dev/trimtab/pkg/kubeconfig"
)

// connectionFlags are kubectl's --kubeconfig, --context, -n and -A.
type connectionFlags struct {
	kubeconfig, context, namespace string
	allNamespaces                  bool
}

func addConnectionFlags(cmd *cobra.Command) *connectionFlags {
	c := addNamespaceFlags(cmd)
	cmd.Flags().BoolVarP(&c.allNamespaces, "all-namespaces", "A", false, "every namespace; overrides -n")
	return c
}

// addNamespaceFlags is for a command that works in one namespace, and so has no -A.
func addNamespaceFlags(cmd *cobra.Command) *connectionFlags {
	c := &connectionFlags{}
	c.addClusterFlags(cmd)
	cmd.Flags().StringVarP(&c.namespace, "namespace", "n", "", "the namespace (default the context's)")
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
		return nil, "", fmt.Errorf("%q is not a valid namespace: use at most 63 lower-case letters, digits and '-'", c.namespace)
	}
	config, namespace, err := kubeconfig.Load(c.kubeconfig, c.context)
	if err != nil || c.allNamespaces {
		return config, "", err
	}
	return config, cmp.Or(c.namespace, namespace), nil
}
