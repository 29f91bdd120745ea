package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"knative.dev/pkg/apis"

	"github.com/trimtab-dev/trimtab/internal/app/compose"
	"github.com/trimtab-dev/trimtab/internal/app/revision"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
)

func newPromoteCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "promote --from BINDING --to BINDING",
		Short: "Pin one binding to the revision at which another is Ready",
		Long: `Pin an ApplicationBinding to the revision at which another of the same Application is Ready.
It keeps its own overrides, and ignores later edits of the Application and its definitions.

Exits with 1, having changed nothing, if the first is not Ready for its present spec or is in the middle
of a rollout, if the overrides do not fit the revision, or if someone else changed the second meanwhile.`,
		Example: "  trimtab promote --from staging --to production\n  trimtab promote --from staging --to production --dry-run",
		Args:    takes(0, 0, "name the bindings with --from and --to"),
	}
	connect, output := addRevisionFlags(cmd), addOutputFlag(cmd, formatText, formatJSON, formatYAML)
	var p promotion
	cmd.Flags().StringVar(&p.From, "from", "", "the binding that has proved the revision")
	cmd.Flags().StringVar(&p.To, "to", "", "the binding to pin")
	cmd.Flags().BoolVar(&p.DryRun, "dry-run", false, "only show what would change, and have the server check it")
	completeFlag(cmd, "from", lookUp(namesOf(bindingResource)))
	completeFlag(cmd, "to", lookUp(namesOf(bindingResource)))
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if p.From == "" || p.To == "" || p.From == p.To {
			return usageError(cmd, errors.New("name two different bindings with --from and --to"))
		}
		client, err := connect()
		if err != nil {
			return err
		}
		if err := p.run(cmd, client); err != nil {
			return err
		}
		if output.format != formatText {
			return output.write(cmd.OutOrStdout(), p)
		}
		return writeLines(cmd.OutOrStdout(), p.String())
	}
	return cmd
}

type promotion struct {
	From     string `json:"from"`
	To       string `json:"to"`
	Revision string `json:"revision"`
	// Pin is the revision with its digest, as spec.revision holds it.
	Pin string `json:"pin"`
	// Previous is the earlier pin, and is empty if the binding followed the latest revision.
	Previous string `json:"previous"`
	Changed  bool   `json:"changed"`
	DryRun   bool   `json:"dryRun"`
}

func (p *promotion) String() string {
	did := "is pinned"
	switch {
	case !p.Changed:
		return fmt.Sprintf("%s is already pinned to %s\n", p.To, p.Pin)
	case p.DryRun:
		did = "would be pinned"
	}
	return fmt.Sprintf("%s %s to %s, at which %s is Ready (was: %s)\n", p.To, did, p.Pin, p.From, cmp.Or(p.Previous, "the latest"))
}

func (p *promotion) run(cmd *cobra.Command, client *revisionClient) error {
	ctx, bindings := cmd.Context(), client.trimtab.ApplicationBindings(client.namespace)
	from, err := bindings.Get(ctx, p.From, metav1.GetOptions{})
	if err != nil {
		return client.unread("ApplicationBinding", p.From, err)
	}
	to, err := bindings.Get(ctx, p.To, metav1.GetOptions{})
	if err != nil {
		return client.unread("ApplicationBinding", p.To, err)
	}
	if from.Spec.Application != to.Spec.Application {
		return findingf("%s binds Application %s, but %s binds %s", from.Name, from.Spec.Application, to.Name, to.Spec.Application)
	}
	if err := checkProved(from); err != nil {
		return err
	}
	p.Revision, p.Previous = from.Status.CurrentRevision, to.Spec.Revision
	t, err := client.timeline(ctx, from.Spec.Application)
	if err != nil {
		return err
	}
	content, err := t.find(p.Revision)
	if err != nil {
		return findingError{err}
	}
	components, err := compose.Override(content.Spec.Components, to)
	if err == nil {
		err = compose.Validate(to.Name, components)
	}
	if err != nil {
		return findingf("the overrides of %s do not fit %s: %w", to.Name, p.Revision, err)
	}
	if from.Spec.Revision == "" && (t.app.Status.LatestRevision != p.Revision || t.app.Status.ObservedGeneration != t.app.Generation) {
		warnf(cmd, "%s has changed since %s, and %s does not run that change yet", t.app.Name, p.Revision, from.Name)
	}
	p.Pin = revision.PinOf(content.stored)
	p.Changed = p.Previous != p.Pin
	if !p.Changed {
		return nil
	}
	for _, owner := range managersOf(to, "revision") {
		if owner.Manager != fieldManager {
			warnf(cmd, "%s manages the pin of %s, and its next apply may undo this: write `revision: %s` in the file that it applies", owner.Manager, to.Name, p.Pin)
		}
	}
	return specChange[*v1alpha1.ApplicationBinding, string]{read: to, path: "/spec/revision", value: p.Pin, dryRun: p.DryRun}.send(ctx, bindings)
}

// checkProved passes a binding that runs what its present spec asks for, everywhere, and is Ready.
func checkProved(b *v1alpha1.ApplicationBinding) error {
	s := &b.Status
	elsewhere := func(c v1alpha1.ClusterDelivery) bool { return c.Snapshot != s.Desired || c.Canary.Name != "" }
	switch ready := s.GetCondition(apis.ConditionReady); {
	case b.DeletionTimestamp != nil:
		return findingf("%s is being deleted", b.Name)
	case s.ObservedGeneration != b.Generation || ready == nil:
		return findingf("%s is not Ready: the controller has not seen its present spec yet", b.Name)
	case s.CurrentSnapshot != "" && (s.CurrentSnapshot != s.Desired.Name || slices.ContainsFunc(s.Clusters, elsewhere)):
		return findingf("%s is not Ready at one revision: it is in the middle of a rollout to %s%s", b.Name, s.Desired.Revision, because(ready))
	case !ready.IsTrue():
		return findingf("%s is not Ready%s", b.Name, because(ready))
	case s.CurrentRevision == "":
		return findingf("%s runs no revision", b.Name)
	}
	return nil
}

func because(ready *apis.Condition) string {
	if why := cmp.Or(ready.Message, ready.Reason); why != "" {
		return ": " + why
	}
	return ""
}
