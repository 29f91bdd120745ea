package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"knative.dev/pkg/apis"
	duckv1 "knative.dev/pkg/apis/duck/v1"

	"github.com/trimtab-dev/trimtab/internal/app/rollout"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
	trimtabclient "github.com/trimtab-dev/trimtab/pkg/client/clientset/versioned/typed/trimtab/v1alpha1"
)

const rolloutPollInterval = time.Second

func newRolloutStatusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status NAME",
		Short: "Show how far a rollout has come, cluster by cluster",
		Long: `Show how far a rollout has come, cluster by cluster. NAME is that of an ApplicationDeployment.

--wait also returns if no rollout can start: when the Application or binding is absent, or
reports a fault such as a pin to no revision.

Exits with 0 if the desired revision is rolled out, 1 if it is not, and 2 if that cannot be read.`,
		Example: "  trimtab rollout status shop\n  trimtab rollout status shop --wait --timeout 30m",
		Args:    oneRolloutName,
	}
	connection := addNamespaceFlags(cmd)
	output := addOutputFlag(cmd, formatText, formatJSON, formatYAML)
	wait := cmd.Flags().Bool("wait", false, "wait until it is rolled out or rolled back")
	timeout := cmd.Flags().Duration("timeout", 0, "with --wait, when to give up (default never)")
	cmd.ValidArgsFunction = byPosition(lookUp(namesOf(rolloutResource)))
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *timeout < 0 {
			return usageError(cmd, errors.New("--timeout cannot be negative"))
		}
		if *timeout > 0 && !*wait {
			return usageError(cmd, errors.New("--timeout needs --wait"))
		}
		client, namespace, err := rolloutClient(connection)
		if err != nil {
			return err
		}
		read := func(ctx context.Context) (rolloutView, error) { return readRollout(ctx, client, namespace, args[0]) }
		view, err := read(cmd.Context())
		if err == nil && *wait {
			view, err = awaitRollout(cmd, view, *timeout, read)
		}
		if err != nil {
			return fmt.Errorf("namespace %s: %w", namespace, err)
		}
		if output.format == formatText {
			err = view.write(cmd.OutOrStdout())
		} else {
			err = output.write(cmd.OutOrStdout(), view.deployment.Status)
		}
		switch {
		case err != nil:
			return err
		case *wait && !view.ended():
			return findingf("stopped waiting before the rollout ended")
		case view.behind || view.fault != "" || view.deployment.Status.Phase != v1alpha1.RolloutComplete:
			return errFinding
		}
		return nil
	}
	return cmd
}

// awaitRollout reports progress until the rollout or the time ends. It outlasts a server that goes away meanwhile.
func awaitRollout(cmd *cobra.Command, view rolloutView, timeout time.Duration, read func(context.Context) (rolloutView, error)) (rolloutView, error) {
	ctx := cmd.Context()
	if timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, timeout)
		defer cancel()
	}
	for said, news := "", view.message(); !view.ended(); {
		if news != said {
			cmd.PrintErrln(terminalSafe(news))
			said = news
		}
		select {
		case <-ctx.Done():
			return view, nil
		case <-time.After(rolloutPollInterval):
		}
		switch next, err := read(ctx); {
		case err == nil:
			view, news = next, next.message()
		case apierrors.IsNotFound(err), apierrors.IsForbidden(err), apierrors.IsUnauthorized(err):
			return view, err
		case ctx.Err() == nil:
			news = "warning: " + err.Error()
		}
	}
	return view, nil
}

// rolloutView is an ApplicationDeployment with its owner's report.
type rolloutView struct {
	deployment *v1alpha1.ApplicationDeployment
	delivery   v1alpha1.Delivery
	// behind is set while an edit has not yet reached the status, which would pass the last rollout off as the next.
	behind bool
	// fault is why the owner's present spec is not applied, when no rollout is under way to say so.
	fault string
}

func readRollout(ctx context.Context, client trimtabclient.TrimtabV1alpha1Interface, namespace, name string) (rolloutView, error) {
	d, err := client.ApplicationDeployments(namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return rolloutView{}, err
	}
	view := rolloutView{deployment: d, behind: d.Status.ObservedGeneration != d.Generation}
	if d.Status.Phase == "" {
		return view, nil
	}
	if err := view.readOwner(ctx, client); apierrors.IsNotFound(err) {
		view.behind = true
	} else if err != nil {
		return view, err
	}
	switch s, desired := &d.Status, view.delivery.Desired; s.Phase {
	case v1alpha1.RolloutComplete:
		view.behind = view.behind || desired != s.Stable
	case v1alpha1.RolloutRolledBack:
		view.behind = view.behind || desired != s.Candidate || d.Annotations[v1alpha1.RetryAnnotation] == s.Attempt
	}
	return view, nil
}

func (v *rolloutView) readOwner(ctx context.Context, client trimtabclient.TrimtabV1alpha1Interface) error {
	d := v.deployment
	name, follows := d.Spec.Application, true
	if d.Spec.Binding != "" {
		binding, err := client.ApplicationBindings(d.Namespace).Get(ctx, d.Spec.Binding, metav1.GetOptions{})
		if err != nil {
			return err
		}
		v.delivery, name, follows = binding.Status.Delivery, binding.Spec.Application, binding.Spec.Revision == ""
		v.behind = v.behind || binding.Status.ObservedGeneration != binding.Generation
		v.noteFault(binding)
	}
	if !follows {
		return nil
	}
	app, err := client.Applications(d.Namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	if d.Spec.Binding == "" {
		v.delivery = app.Status.Delivery
		v.noteFault(app)
	}
	v.behind = v.behind || app.Status.ObservedGeneration != app.Generation || app.Status.LatestRevision != v.delivery.Desired.Revision
	return nil
}

// passingReasons are those of ComponentsApplied that end by themselves.
var passingReasons = []string{"WaitingForDependencies", "Moving", "Progressing", "HeldByRollout", "ClusterUnavailable", "ApplyFailed", "RenderUnavailable"}

// noteFault finds a spec that makes no snapshot, and so leaves the last rollout Complete.
func (v *rolloutView) noteFault(owner duckv1.KRShaped) {
	c := owner.GetStatus().GetCondition(v1alpha1.ConditionComponentsApplied)
	if v.deployment.Status.Phase == v1alpha1.RolloutComplete && owner.GetStatus().ObservedGeneration == owner.GetGeneration() &&
		c.IsFalse() && !slices.Contains(passingReasons, c.Reason) {
		v.fault = fmt.Sprintf("%s reports %s: %s", owner.GetName(), c.Reason, c.Message)
	}
}

func (v rolloutView) ended() bool {
	phase := v.deployment.Status.Phase
	return !v.behind && (phase == v1alpha1.RolloutComplete || phase == v1alpha1.RolloutRolledBack || phase == "")
}

func (v rolloutView) message() string {
	ready := v.deployment.Status.GetCondition(apis.ConditionReady)
	switch {
	case ready == nil:
		return "the controller has not seen it yet"
	case v.fault != "":
		return ready.Message + ", but " + v.fault
	case v.behind:
		return ready.Message + " (a later change has not been taken up yet)"
	}
	return ready.Message
}

func (v rolloutView) write(w io.Writer) error {
	var out bytes.Buffer
	table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	row := func(cells ...string) {
		for i, cell := range cells {
			end := "\t"
			if i == len(cells)-1 {
				end = "\n"
			}
			_, _ = fmt.Fprint(table, terminalSafe(cell), end)
		}
	}
	s := &v.deployment.Status
	for _, line := range [][2]string{
		{"Phase:", string(s.Phase)}, {"Message:", v.message()}, {"Stable:", rollout.Describe(s.Stable)},
		{"Candidate:", rollout.Describe(s.Candidate)}, {"Updated:", s.Updated}, {"Step:", s.Step},
	} {
		if line[1] != "" {
			row(line[:]...)
		}
	}
	if len(v.delivery.Clusters) > 0 {
		row("")
		row("CLUSTER", "WAVE", "STAGE", "WEIGHT", "HEALTH")
	}
	for _, report := range v.delivery.Clusters {
		wave, stage, weight, health := "-", "Stable", "-", string(report.Status)
		if i := slices.IndexFunc(s.Clusters, func(c v1alpha1.ClusterRollout) bool { return c.Name == report.Name }); i >= 0 {
			wave, stage = fmt.Sprint(s.Clusters[i].Wave), string(s.Clusters[i].Stage)
			if s.Clusters[i].Stage != v1alpha1.StageUpdated {
				weight = fmt.Sprintf("%d%%", s.Clusters[i].Weight)
			}
		}
		if report.Status != v1alpha1.MemberReady && report.Message != "" {
			health += ": " + report.Message
		}
		row(report.Name, wave, stage, weight, health)
	}
	if err := table.Flush(); err != nil {
		return err
	}
	_, err := out.WriteTo(w)
	return err
}
