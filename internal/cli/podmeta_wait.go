package cli

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/trimtab-dev/trimtab/internal/process/policyreport"
)

var policyVersionForm = regexp.MustCompile(`^[0-9a-f]{16}$`)

type policyWait struct {
	flags   *policyFlags
	timeout time.Duration
	require []string

	// version is empty when it is the cluster's, which is then read afresh each time.
	version  string
	required []policyreport.Process
	cluster  policyCluster
	lister   *policyreport.Lister
}

func newPolicyWaitCommand() *cobra.Command {
	w := &policyWait{}
	cmd := &cobra.Command{
		Use:   "wait [VERSION | -f FILE]",
		Short: "Wait until every live replica applies a policy",
		Long: `Wait until every live replica of the controller and the webhook applies a policy: by default,
the one in the cluster's ConfigMap. A replica that has been silent for 30 seconds is taken for dead.

The exit code is 1 if the time runs out.`,
		Example: `  kubectl apply -f config-podmeta.yaml && trimtab podmeta wait -f config-podmeta.yaml`,
		RunE:    w.run,
	}
	w.flags = addPolicyFlags(cmd)
	cmd.Flags().DurationVar(&w.timeout, "timeout", 2*time.Minute, "how long to wait; 0 checks once")
	cmd.Flags().StringSliceVar(&w.require, "require", []string{"controller", "webhook"}, "the processes that must have a replica")
	completeFlag(cmd, "require", oneOf(w.require...))
	return cmd
}

func (w *policyWait) prepare(cmd *cobra.Command, args []string) (err error) {
	if w.version, err = w.flags.fileVersion(cmd); err != nil {
		return err
	}
	switch {
	case len(args) > 1 || (len(args) == 1 && w.version != ""):
		return usageError(cmd, errors.New("give one version or one file"))
	case len(args) == 1 && !policyVersionForm.MatchString(args[0]):
		return usageError(cmd, fmt.Errorf("%q is not a version, which is 16 hexadecimal digits; a file is given with -f", args[0]))
	case w.timeout < 0:
		return usageError(cmd, errors.New("--timeout cannot be negative"))
	case len(w.require) == 0:
		return usageError(cmd, errors.New("--require needs controller, webhook or both"))
	case len(args) == 1:
		w.version = args[0]
	}
	for _, name := range w.require {
		process, ok := map[string]policyreport.Process{"controller": policyreport.Controller, "webhook": policyreport.Webhook}[name]
		if !ok {
			return usageError(cmd, fmt.Errorf("--require takes controller and webhook, not %q", name))
		}
		w.required = append(w.required, process)
	}
	if w.cluster, err = w.flags.connect(); err != nil {
		return err
	}
	w.lister, err = policyreport.NewLister(w.cluster.config, w.cluster.namespace)
	return err
}

func (w *policyWait) run(cmd *cobra.Command, args []string) error {
	if err := w.prepare(cmd, args); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(cmd.Context(), w.timeout)
	defer cancel()
	// The first look is always completed, and a cluster that cannot be reached at all is not waited for.
	state, err := w.look(cmd.Context())
	if err != nil {
		return err
	}
	for pause := 50 * time.Millisecond; len(state.outstanding) > 0; pause = min(2*pause, time.Second) {
		select {
		case <-ctx.Done():
			return findingf("gave up waiting for policy %s in namespace %s: %s", state.version, w.cluster.namespace, strings.Join(state.outstanding, "; "))
		case <-time.After(pause):
		}
		switch next, err := w.look(ctx); {
		case err == nil:
			state = next
		case errors.Is(err, errInvalidPolicy), apierrors.IsForbidden(err), apierrors.IsUnauthorized(err):
			return err
		case ctx.Err() == nil:
			state.outstanding = []string{err.Error()}
		}
	}
	_, err = fmt.Fprintf(cmd.OutOrStdout(), "policy %s is applied by every live replica (%d)\n", state.version, state.replicas)
	return err
}

type policyState struct {
	version     string
	replicas    int
	outstanding []string
}

func (w *policyWait) look(ctx context.Context) (state policyState, err error) {
	if state.version = w.version; state.version == "" {
		if state.version, _, err = w.cluster.version(ctx); err != nil {
			return state, err
		}
	}
	replicas, err := w.lister.List(ctx)
	state.replicas, state.outstanding = len(replicas), policyreport.Outstanding(replicas, state.version, w.required)
	return state, err
}
