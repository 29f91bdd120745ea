package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-dev/trimtab/internal/app/revision"
	"github.com/trimtab-dev/trimtab/internal/process/stack"
	"github.com/trimtab-dev/trimtab/internal/render"
	"github.com/trimtab-dev/trimtab/internal/render/builtin"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
)

func newRollbackCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rollback APPLICATION [--to REVISION]",
		Short: "Return an Application to an earlier revision",
		Long: `Give an Application the spec and the definitions of an earlier revision, which makes a new one.

No definition is changed. Where one has changed since, the types that use it are pinned to what it was.
Exits with 1 if the change is refused, or if someone else changed the Application meanwhile.`,
		Example: `  # Undo the last change.
  trimtab rollback shop

  # See what a return to v2 would change.
  trimtab rollback shop --to v2 --dry-run`,
		Args: takes(1, 1, "give one Application's name"),
	}
	connect, output := addRevisionFlags(cmd), addOutputFlag(cmd, formatText, formatJSON, formatYAML)
	r := &rollback{}
	cmd.Flags().StringVar(&r.to, "to", "", "the revision, as shop-v3, v3 or 3 (default the one before the present spec)")
	cmd.Flags().StringVar(&r.system, "system-namespace", stack.Namespace, "where the shared definitions are")
	cmd.Flags().BoolVar(&r.dryRun, "dry-run", false, "only show what would change, and have the server check it")
	cmd.ValidArgsFunction = byPosition(lookUp(namesOf(applicationResource)))
	completeFlag(cmd, "to", lookUp(revisionNames))
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if cmd.Flags().Changed("to") && r.to == "" {
			return errors.New("--to is empty; give a revision, or leave it out")
		}
		if r.client, err = connect(); err != nil {
			return err
		}
		if r.timeline, err = r.client.timeline(cmd.Context(), args[0]); err != nil {
			return err
		}
		report, err := r.run(cmd)
		switch {
		case err != nil:
			return err
		case output.format != formatText:
			return output.write(cmd.OutOrStdout(), report)
		}
		return writeLines(cmd.OutOrStdout(), report.String())
	}
	return cmd
}

type rollback struct {
	timeline
	client     *revisionClient
	to, system string
	dryRun     bool
}

type rollbackReport struct {
	Application string        `json:"application"`
	Revision    string        `json:"revision"`
	Changed     bool          `json:"changed"`
	DryRun      bool          `json:"dryRun"`
	Pins        []rollbackPin `json:"pins"`
	// Pinned are the bindings that do not follow.
	Pinned []string `json:"pinnedBindings"`
}

type rollbackPin struct {
	Kind render.Kind `json:"kind"`
	From string      `json:"from"`
	To   string      `json:"to"`
}

func (r rollbackReport) String() string {
	if !r.Changed {
		return fmt.Sprintf("%s already has the spec and the definitions of %s\n", r.Application, r.Revision)
	}
	var text strings.Builder
	did := "rolled back"
	if r.DryRun {
		did = "would be rolled back"
	}
	fmt.Fprintf(&text, "%s %s to %s\n", r.Application, did, r.Revision)
	for _, pin := range r.Pins {
		fmt.Fprintf(&text, "  %s %s is pinned as %s, since it may no longer be what it was\n", pin.Kind, pin.From, pin.To)
	}
	for _, name := range r.Pinned {
		fmt.Fprintf(&text, "  binding %s is pinned, and stays as it is\n", name)
	}
	return text.String()
}

func (r *rollback) run(cmd *cobra.Command) (rollbackReport, error) {
	ctx := cmd.Context()
	report := rollbackReport{Application: r.app.Name, DryRun: r.dryRun, Pins: []rollbackPin{}, Pinned: []string{}}
	target, err := r.target()
	if err != nil {
		return report, err
	}
	report.Revision = target.Revision
	spec := target.Spec.DeepCopy()
	types := map[rollbackPin]string{}
	for use := range revision.Uses(spec.Components) {
		pin := rollbackPin{Kind: use.Kind, From: *use.Type}
		if types[pin] == "" {
			if types[pin], err = r.typeFor(ctx, target, use.Kind, pin.From); err != nil {
				return report, err
			}
			if types[pin] != pin.From {
				report.Pins = append(report.Pins, rollbackPin{pin.Kind, pin.From, types[pin]})
			}
		}
		*use.Type = types[pin]
	}
	report.Changed = !r.has(*spec)
	then := r.app.DeepCopy()
	then.Spec = target.Spec
	if again, err := revision.Freeze(then, target.Definition); err == nil && (!maps.Equal(again.Labels, target.Labels) || !maps.Equal(again.Annotations, target.Annotations)) {
		warnf(cmd, "a definition reads the Application's labels or annotations, which are not rolled back; see 'trimtab history %s %s'", r.app.Name, target.Revision)
	}
	if !report.Changed {
		return report, nil
	}
	if err := r.write(cmd, *spec, target.Revision); err != nil {
		return report, err
	}
	bindings, err := r.client.bindingsOf(ctx, r.app.Name)
	if err != nil {
		warnf(cmd, "%v", err)
	}
	for _, b := range bindings {
		if b.Spec.Revision != "" {
			report.Pinned = append(report.Pinned, b.Name)
		}
	}
	return report, nil
}

// write replaces the spec as if whoever applies the Application had, so that their next apply gives exactly their file.
func (r *rollback) write(cmd *cobra.Command, spec v1alpha1.ApplicationSpec, target string) error {
	const handedOver = "trimtab-rollback"
	spec.Suspend = r.app.Spec.Suspend
	change := specChange[*v1alpha1.Application, v1alpha1.ApplicationSpec]{
		read: r.app, path: "/spec", value: spec, dryRun: r.dryRun, manager: clientSideManager,
		annotations: map[string]string{revision.AnnotationRollback: revision.RollbackMark(r.app, target)},
	}
	if applied, fits := lastApplied(r.app, spec); fits {
		change.annotations[corev1.LastAppliedConfigAnnotation] = applied
	}
	applier, client := applierOf(r.app), r.client.trimtab.Applications(r.app.Namespace)
	if applier != "" {
		change.manager = handedOver
	}
	if err := change.send(cmd.Context(), client); err != nil || applier == "" || r.dryRun {
		return err
	}
	if err := handOver(cmd.Context(), client, r.app.Name, handedOver, applier); err != nil {
		warnf(cmd, "the next apply by %s may leave parts of %s in the spec: %v", applier, target, err)
	}
	return nil
}

// has tells whether the Application's spec is a revision's, whatever the order of its properties' keys.
func (r *rollback) has(spec v1alpha1.ApplicationSpec) bool {
	now, err := revision.Freeze(r.app, func(render.Kind, string) (render.Definition, error) { return render.Definition{}, nil })
	return err == nil && len(changedKeys(now.Spec, spec)) == 0
}

// target is by default the newest revision if the present spec made none, as when it names an unknown type.
func (r *rollback) target() (revision.Content, error) {
	if r.to != "" {
		return r.open(r.to)
	}
	i := len(r.revisions) - 1
	if i >= 0 {
		newest := r.revisions[i]
		if newest.err != nil {
			return revision.Content{}, fmt.Errorf("%w; or name another with --to", newest.err)
		}
		if r.has(newest.Spec) {
			i--
		}
	}
	if i < 0 {
		return revision.Content{}, findingf("%s has no earlier revision", r.app.Name)
	}
	return r.revisions[i].Content, r.revisions[i].err
}

// typeFor returns the plainest type that stands now for what typ did in target.
func (r *rollback) typeFor(ctx context.Context, target revision.Content, kind render.Kind, typ string) (string, error) {
	want, err := target.Definition(kind, typ)
	if err != nil {
		return "", err
	}
	// The revision itself always serves, and is kept for as long as the type names it.
	held := revision.Hold(typ, target.Revision)
	if inner, name, isHeld := revision.Held(typ); isHeld {
		if earlier, err := r.open(name); err == nil && revision.Same(earlier.Definitions[kind][inner], want) {
			return typ, nil
		}
		return held, nil
	}
	name, pin, pinned := strings.Cut(typ, "@")
	builtIn, _ := builtin.Lookup(kind, name)
	object, now, err := r.definition(ctx, kind, name)
	switch {
	case apierrors.IsForbidden(err):
		return held, nil
	case err != nil:
		return "", err
	case object == nil && !pinned && revision.Same(builtIn, want):
		return typ, nil
	case object == nil || object.GetDeletionTimestamp() != nil:
		return held, nil
	case !pinned && revision.Same(now, want):
		return typ, nil
	}
	versions, err := r.client.history(ctx, string(kind), object)
	if err != nil && !apierrors.IsForbidden(err) {
		return "", fmt.Errorf("listing the versions of %s %s: %w", kind, name, err)
	}
	if pin, ok := revision.PinFor(versions, want, pin); ok {
		return name + "@" + pin, nil
	}
	return held, nil
}

// definition returns nil if neither the Application's namespace nor the system's has the definition.
func (r *rollback) definition(ctx context.Context, kind render.Kind, name string) (metav1.Object, render.Definition, error) {
	for _, namespace := range slices.Compact([]string{r.app.Namespace, r.system}) {
		var err error
		if kind == render.TraitKind {
			var d *v1alpha1.TraitDefinition
			if d, err = r.client.trimtab.TraitDefinitions(namespace).Get(ctx, name, metav1.GetOptions{}); err == nil {
				return d, render.OfTrait(d), nil
			}
		} else {
			var d *v1alpha1.ComponentDefinition
			if d, err = r.client.trimtab.ComponentDefinitions(namespace).Get(ctx, name, metav1.GetOptions{}); err == nil {
				return d, render.OfComponent(d), nil
			}
		}
		if !apierrors.IsNotFound(err) {
			return nil, render.Definition{}, fmt.Errorf("reading %s %s/%s: %w", kind, namespace, name, err)
		}
	}
	return nil, render.Definition{}, nil
}
