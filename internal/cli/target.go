package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"knative.dev/pkg/apis"

	"github.com/trimtab-dev/trimtab/internal/cli/enroll"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
	"github.com/trimtab-dev/trimtab/pkg/client/clientset/versioned"
	"github.com/trimtab-dev/trimtab/pkg/kubeconfig"
)

func newTargetCommand() *cobra.Command {
	return newGroup("target", "Register other clusters", newTargetAddCommand())
}

type targetAdd struct {
	here                            *connectionFlags
	remoteKubeconfig, remoteContext string
	timeout                         time.Duration
	request                         enroll.Request
}

func newTargetAddCommand() *cobra.Command {
	a := &targetAdd{}
	cmd := &cobra.Command{
		Use:   "add NAME --remote-context CONTEXT --cluster-role ROLE",
		Short: "Register a cluster as a Target, with a ServiceAccount of its own",
		Long: `Register a cluster as a Target. There, it makes a ServiceAccount with a token, and binds the roles
that you name. Here, it makes the Target and its Secret. Your own credentials are not stored.

Run it again to change the permissions: those that you no longer name are taken back.
The exit code is 1 if the Target is not Ready in time.`,
		Example: `  # Deliver to two namespaces.
  trimtab target add east --remote-context gke-east --cluster-role edit --remote-namespace shop,shop-data

  # Deliver anything, anywhere.
  trimtab target add east --remote-context gke-east --cluster-role cluster-admin`,
		Args: cobra.ExactArgs(1),
		RunE: a.run,
	}
	a.here = addNamespaceFlags(cmd)
	flags := cmd.Flags()
	flags.StringVar(&a.remoteContext, "remote-context", "", "the kubeconfig context of the cluster to register")
	flags.StringVar(&a.remoteKubeconfig, "remote-kubeconfig", "", "the file that has that context (default the same as --kubeconfig)")
	flags.StringSliceVar(&a.request.ClusterRoles, "cluster-role", nil, "the ClusterRoles to grant there")
	flags.StringSliceVar(&a.request.RemoteNamespaces, "remote-namespace", nil, "the namespaces in which to grant them (default the whole cluster)")
	flags.StringVar(&a.request.AccountNamespace, "account-namespace", metav1.NamespaceSystem, "the ServiceAccount's namespace there")
	flags.StringVar(&a.request.Server, "server", "", "the cluster's address as the controller reaches it (default the context's)")
	flags.DurationVar(&a.timeout, "timeout", time.Minute, "how long to wait for the Target to be Ready; 0 does not wait")
	completeFlag(cmd, "remote-context", lookUp(contextNames))
	return cmd
}

func (a *targetAdd) run(cmd *cobra.Command, args []string) (err error) {
	r := a.request
	switch {
	case a.remoteContext == "" && a.remoteKubeconfig == "":
		return usageError(cmd, errors.New("name the cluster with --remote-context"))
	case len(r.ClusterRoles) == 0:
		return usageError(cmd, errors.New("choose the Target's permissions with --cluster-role, such as edit or cluster-admin"))
	case args[0] == v1alpha1.LocalCluster:
		return fmt.Errorf("the name %q stands for the controller's own cluster: choose another", args[0])
	}
	if r.Hub, r.Namespace, err = a.here.load(); err != nil {
		return err
	}
	if r.Remote, _, err = kubeconfig.Load(cmp.Or(a.remoteKubeconfig, a.here.kubeconfig), a.remoteContext); err != nil {
		return err
	}
	r.Name, r.Server = args[0], cmp.Or(r.Server, r.Remote.Host)
	r.Report = func(line string) { _, _ = fmt.Fprintln(cmd.OutOrStdout(), line) }
	if err := enroll.Enroll(cmd.Context(), r); err != nil || a.timeout <= 0 {
		return err
	}
	return a.awaitReady(cmd.Context(), r)
}

func (a *targetAdd) awaitReady(ctx context.Context, r enroll.Request) error {
	// A rate limiter would refuse the poll that meets the deadline with an error of its own.
	config := *r.Hub
	config.QPS = -1
	client, err := versioned.NewForConfig(&config)
	if err != nil {
		return err
	}
	why := "the controller has not reported on it"
	err = wait.PollUntilContextTimeout(ctx, 200*time.Millisecond, a.timeout, true, func(ctx context.Context) (bool, error) {
		target, err := client.TrimtabV1alpha1().Targets(r.Namespace).Get(ctx, r.Name, metav1.GetOptions{})
		if err != nil {
			return false, err
		}
		ready := target.Status.GetCondition(apis.ConditionReady)
		why = cmp.Or(ready.GetMessage(), why)
		return ready.IsTrue(), nil
	})
	if wait.Interrupted(err) {
		return findingf("Target %s/%s is not Ready: %s", r.Namespace, r.Name, why)
	}
	if err == nil {
		r.Report(fmt.Sprintf("Target %s/%s is Ready", r.Namespace, r.Name))
	}
	return err
}
