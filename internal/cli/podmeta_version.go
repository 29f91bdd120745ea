package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/trimtab-dev/trimtab/pkg/podmeta"
)

const (
	policyNamespace      = "trimtab-system"
	policyRequestTimeout = 10 * time.Second
)

// policyFlags choose a policy: the one in a file, or else the cluster's.
type policyFlags struct {
	connection connectionFlags
	file       string
}

func addPolicyFlags(cmd *cobra.Command) *policyFlags {
	p := &policyFlags{}
	flags := cmd.Flags()
	p.connection.addClusterFlags(cmd)
	flags.StringVar(&p.connection.namespace, "system-namespace", policyNamespace, "where Trimtab is installed")
	flags.StringVarP(&p.connection.namespace, "namespace", "n", policyNamespace, "the same as --system-namespace")
	flags.StringVarP(&p.file, "filename", "f", "", "a file with the ConfigMap config-podmeta, or with just its keys (default the cluster's)")
	flags.StringVar(&p.file, "policy", "", "the same as -f")
	return p
}

// fileVersion is empty if no file was named.
func (p *policyFlags) fileVersion(cmd *cobra.Command) (string, error) {
	if !cmd.Flags().Changed("filename") && !cmd.Flags().Changed("policy") {
		return "", nil
	}
	if p.file == "" {
		return "", usageError(cmd, errors.New("the name of the policy file is empty"))
	}
	policy, err := readPodmetaPolicy(cmd, p.file)
	if err != nil {
		return "", err
	}
	return policy.Version(), nil
}

// policyCluster is where a policy is applied.
type policyCluster struct {
	config    *rest.Config
	core      *corev1client.CoreV1Client
	namespace string
}

func (p *policyFlags) connect() (c policyCluster, err error) {
	p.connection.namespace = cmp.Or(p.connection.namespace, policyNamespace)
	if c.config, c.namespace, err = p.connection.load(); err != nil {
		return c, err
	}
	c.config.QPS, c.config.Timeout = -1, policyRequestTimeout
	c.core, err = corev1client.NewForConfig(c.config)
	return c, err
}

var errInvalidPolicy = errors.New("is invalid, so no replica will apply it")

// version is that of the defaults if there is no ConfigMap, as it is for the replicas.
func (c policyCluster) version(ctx context.Context) (version string, found bool, err error) {
	config, err := c.core.ConfigMaps(c.namespace).Get(ctx, podmeta.ConfigMapName, metav1.GetOptions{})
	var data map[string]string
	if found = err == nil; found {
		data = config.Data
	} else if !apierrors.IsNotFound(err) {
		return "", false, fmt.Errorf("reading ConfigMap %s/%s: %w", c.namespace, podmeta.ConfigMapName, err)
	}
	policy, err := podmeta.Parse(data, c.namespace)
	if err != nil {
		return "", found, errors.Join(fmt.Errorf("ConfigMap %s/%s %w", c.namespace, podmeta.ConfigMapName, errInvalidPolicy), err)
	}
	return policy.Version(), found, nil
}

func newPolicyVersionCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "version [-f FILE]",
		Short: "Print the version of a policy file, or of the cluster's policy",
		Example: `  trimtab podmeta version -f config-podmeta.yaml
  trimtab podmeta version`,
	}
	flags := addPolicyFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) > 0 {
			return usageError(cmd, errors.New("a file is given with -f"))
		}
		version, err := flags.fileVersion(cmd)
		if err == nil && version == "" {
			version, err = flags.clusterVersion(cmd)
		}
		if err == nil {
			_, err = fmt.Fprintln(cmd.OutOrStdout(), version)
		}
		return err
	}
	return cmd
}

func (p *policyFlags) clusterVersion(cmd *cobra.Command) (string, error) {
	cluster, err := p.connect()
	if err != nil {
		return "", err
	}
	version, found, err := cluster.version(cmd.Context())
	if err == nil && !found {
		warnf(cmd, "there is no ConfigMap %s/%s; this is the version of the defaults", cluster.namespace, podmeta.ConfigMapName)
	}
	return version, err
}
