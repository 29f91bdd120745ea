package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/trimtab-dev/trimtab/internal/app/rollout"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
	trimtabclient "github.com/trimtab-dev/trimtab/pkg/client/clientset/versioned/typed/trimtab/v1alpha1"
)

const rolloutRequestTimeout = 30 * time.Second

func newRolloutCommand() *cobra.Command {
	var step string
	resume := newSteerCommand("resume", "Lift a pause, or else release the traffic step that is being held",
		`Lift a pause, or else release the traffic step that is being held.

It releases the step that it finds, and never a later one. With --step, it
releases only that one: give status.step as it was when you checked the canary.`,
		func(d *v1alpha1.ApplicationDeployment) (steering, error) { return resumeRollout(d, step) })
	resume.Example += "\n\n  # Release the step that you checked, and no other.\n  trimtab rollout resume shop --step \"$STEP\""
	resume.Flags().StringVar(&step, "step", "", "release only this status.step")
	resume.PreRunE = func(cmd *cobra.Command, _ []string) error {
		// An unset shell variable must not release a step that nobody has checked.
		if cmd.Flags().Changed("step") && step == "" {
			return errors.New("--step is empty; give the rollout's status.step, or leave it out")
		}
		return nil
	}
	return newGroup("rollout", "Follow and steer an ApplicationDeployment",
		newRolloutStatusCommand(),
		newSteerCommand("pause", "Keep a rollout at its step",
			"Keep a rollout at its step, stop its deadline, and start no new rollout. A rollback goes on.", pauseRollout),
		resume,
		newSteerCommand("abort", "Roll back to the stable revision",
			"Roll back to the stable revision, and stay there until a retry or another revision.", abortRollout),
		newSteerCommand("retry", "Roll out again a revision that was rolled back",
			"Roll out again, from the first wave, a revision that was rolled back.", retryRollout),
	)
}

// steering is one change to an ApplicationDeployment, and the words for it.
type steering struct {
	paused            *bool
	annotation, value string
	done              string
}

func pauseRollout(*v1alpha1.ApplicationDeployment) (steering, error) {
	return steering{paused: new(true), done: "paused"}, nil
}

func resumeRollout(d *v1alpha1.ApplicationDeployment, step string) (steering, error) {
	switch s := &d.Status; {
	case d.Spec.Paused && step == "":
		return steering{paused: new(false), done: "no longer paused"}, nil
	case d.Spec.Paused:
		return steering{}, errors.New("it is paused; lift that first, by a resume without --step")
	case s.Step == "" || s.Weight == nil:
		return steering{}, errors.New("it is not paused, and holds no healthy traffic step")
	case step != "" && step != s.Step:
		return steering{}, fmt.Errorf("it is at step %s, not %s", s.Step, step)
	default:
		done := fmt.Sprintf("released the step of %s at %d%%", rollout.Describe(s.Candidate), *s.Weight)
		return steering{annotation: v1alpha1.ResumeAnnotation, value: s.Step, done: done}, nil
	}
}

func abortRollout(d *v1alpha1.ApplicationDeployment) (steering, error) {
	s := &d.Status
	if s.Attempt == "" {
		return steering{}, errors.New("no rollout is in progress; 'trimtab rollback' returns to an earlier revision")
	}
	done := fmt.Sprintf("giving up %s for %s", rollout.Describe(s.Candidate), rollout.Describe(s.Stable))
	return steering{annotation: v1alpha1.AbortAnnotation, value: s.Attempt, done: done}, nil
}

func retryRollout(d *v1alpha1.ApplicationDeployment) (steering, error) {
	s := &d.Status
	if s.Rollback == nil {
		return steering{}, errors.New("nothing has been rolled back")
	}
	return steering{annotation: v1alpha1.RetryAnnotation, value: s.Attempt, done: "retrying " + rollout.Describe(s.Candidate)}, nil
}

func newSteerCommand(verb, short, long string, decide func(*v1alpha1.ApplicationDeployment) (steering, error)) *cobra.Command {
	cmd := &cobra.Command{
		Use: verb + " NAME", Short: short, Args: oneRolloutName,
		Long:    long + "\n\nNAME is that of an ApplicationDeployment. Exits with 1 if its state does not allow this.",
		Example: "  trimtab rollout " + verb + " shop -n production",
	}
	connection := addNamespaceFlags(cmd)
	cmd.ValidArgsFunction = byPosition(lookUp(namesOf(rolloutResource)))
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		client, namespace, err := rolloutClient(connection)
		if err != nil {
			return err
		}
		deployments := client.ApplicationDeployments(namespace)
		d, err := deployments.Get(cmd.Context(), args[0], metav1.GetOptions{})
		if err != nil {
			return fmt.Errorf("namespace %s: %w", namespace, err)
		}
		change, err := decide(d)
		if err != nil {
			return findingf("cannot %s %s: %w", verb, d.Name, err)
		}
		if err := change.apply(cmd.Context(), deployments, d); err != nil {
			return fmt.Errorf("cannot %s %s: %w", verb, d.Name, err)
		}
		_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s: %s\n", d.Name, terminalSafe(change.done))
		return err
	}
	return cmd
}

func (s steering) apply(ctx context.Context, client trimtabclient.ApplicationDeploymentInterface, d *v1alpha1.ApplicationDeployment) error {
	var patch struct {
		Metadata metav1.ObjectMeta `json:"metadata"`
		Spec     struct {
			Paused *bool `json:"paused,omitempty"`
		} `json:"spec,omitzero"`
	}
	patch.Metadata.UID, patch.Spec.Paused = d.UID, s.paused
	if s.annotation != "" {
		patch.Metadata.Annotations = map[string]string{s.annotation: s.value}
	}
	data, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	_, err = client.Patch(ctx, d.Name, types.MergePatchType, data, metav1.PatchOptions{FieldManager: "trimtab-rollout"})
	return err
}

func oneRolloutName(cmd *cobra.Command, args []string) error {
	if len(args) != 1 || args[0] == "" {
		return usageError(cmd, errors.New("give the name of one ApplicationDeployment"))
	}
	return nil
}

func rolloutClient(connection *connectionFlags) (trimtabclient.TrimtabV1alpha1Interface, string, error) {
	config, namespace, err := connection.load()
	if err != nil {
		return nil, "", err
	}
	config.Timeout = rolloutRequestTimeout
	client, err := trimtabclient.NewForConfig(config)
	return client, namespace, err
}
