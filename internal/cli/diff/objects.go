package diff

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pmezard/go-difflib/difflib"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/trimtab-dev/trimtab/internal/app/delivery"
	"github.com/trimtab-dev/trimtab/internal/app/plan"
	"github.com/trimtab-dev/trimtab/internal/render"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
	"github.com/trimtab-dev/trimtab/pkg/children"
)

// changesIn plans one cluster as the controller would, from dry runs.
func (r *run) changesIn(ctx context.Context, in *instance, c cluster) (changes []Change, err error) {
	observer := &delivery.Observer{Renderer: r.Renderer, FinishedJobs: in.finishedJobs(c.name), Successor: in.successor}
	provided := prerequisites{files: r.files, written: r.written[c.id()]}
	if c.picked && in.content != nil {
		var writes []releaseWrite
		if observer.Components, writes, err = r.render(ctx, in, c, *in.content); err != nil {
			return nil, err
		}
		for _, w := range writes {
			changes, provided.written = append(changes, w.change), append(provided.written, w.manifest)
		}
	}
	observer.Previous = func() ([]render.Component, error) {
		current, err := r.revisions.Load(ctx, in.owner.GetNamespace(), in.delivery.CurrentSnapshot)
		if err != nil {
			return nil, err
		}
		components, _, err := r.render(ctx, in, c, current)
		return components, err
	}
	preview := children.Preview{Config: c.config, Controller: in.controller, Set: delivery.SetName, Cluster: c.remoteName(), ServiceAccount: c.account}
	live, err := observer.Plan(ctx, in.owner, preview.Plan)
	if err != nil && !slices.ContainsFunc(live, func(child children.Child) bool { return child.Err != nil }) {
		return nil, err
	}
	state, err := observer.State(ctx, live)
	if err != nil {
		return nil, err
	}
	components := map[*plan.Object]string{}
	for _, component := range state.Components {
		for _, o := range component.Objects {
			components[o] = component.Request.Name
			if !o.UpToDate {
				provided.written = append(provided.written, o.Manifest)
			}
		}
		// Admission refuses such a name for a new component, although the server may take it.
		if !slices.ContainsFunc(component.Objects, func(o *plan.Object) bool { return o.Live != nil }) {
			if err := render.CheckNames(component.Request.Name, component.Component.Objects); err != nil {
				return nil, err
			}
		}
	}
	r.written[c.id()] = provided.written
	var previous []render.Component
	if slices.ContainsFunc(state.Leftovers, func(o *plan.Object) bool { return o.Retained }) {
		// Without it, a retained object cannot be told from one that has been so for long.
		previous, _ = observer.Previous()
	}
	// What is left in a cluster that the owner no longer runs in was retained earlier.
	runs := slices.ContainsFunc(in.delivery.Clusters, func(d v1alpha1.ClusterDelivery) bool { return d.Name == c.name })
	for i, step := range plan.Make(state) {
		change := r.changeOf(step, live[i], provided)
		if change.Action == "" || change.Action == Retained && (!runs || previous != nil && !lists(previous, step.Content())) {
			continue
		}
		change.Group, change.Kind, change.Namespace, change.Name = step.Ref.Group, step.Ref.Kind, step.Ref.Namespace, step.Ref.Name
		change.Cluster, change.Component = c.remoteName(), components[step.Object]
		changes = append(changes, change)
	}
	return changes, nil
}

func lists(components []render.Component, u *unstructured.Unstructured) bool {
	return slices.ContainsFunc(components, func(c render.Component) bool {
		return slices.ContainsFunc(c.Objects, func(o render.Object) bool {
			m := o.Manifest
			return m.GetKind() == u.GetKind() && m.GetName() == u.GetName() && (u.GetNamespace() == "" || m.GetNamespace() == u.GetNamespace())
		})
	})
}

// changeOf has no Action if nothing would happen.
func (r *run) changeOf(step plan.Step, child children.Child, provided prerequisites) (change Change) {
	if step.Wait != nil {
		change.Message = step.Wait.String()
	}
	refused := children.Classify(child.Err).Failed() && !provided.supply(child)
	if refused && step.Manifest != nil && provided.changeSchemaOf(child) {
		refused = false
		change.Message = strings.TrimPrefix(change.Message+"; not checked against its new CRD, and the present one refuses it: "+child.Err.Error(), "; ")
	}
	result, _ := child.Result.(*unstructured.Unstructured)
	switch {
	case step.Action == plan.Retain:
		change.Action = Retained
	case step.Manifest == nil && refused:
		change.Action, change.Message = Refused, child.Err.Error()
	case step.Manifest == nil:
		change.Action = Pruned
	case step.Done, step.UpToDate:
	// A new object that is held may be refused only for lack of what it waits for.
	case refused && (step.Action != plan.Hold || step.Live != nil):
		change.Action, change.Message = Refused, child.Err.Error()
	case step.Live == nil && child.Outcome != children.Updated:
		manifest := step.Manifest.DeepCopy()
		manifest.SetNamespace(step.Ref.Namespace)
		change.Action, change.Diff = Created, r.unified(nil, manifest)
		if refused {
			change.Message += "; as things are it would be refused: " + child.Err.Error()
		}
	case child.Outcome == children.Replaced:
		change.Action, change.Diff = Replaced, r.unified(step.Content(), cmp.Or(result, step.Manifest))
	default:
		if change.Diff = r.unified(step.Content(), cmp.Or(result, step.Manifest)); change.Diff != "" {
			change.Action = Changed
		}
	}
	return change
}

func (r *run) unified(before, after *unstructured.Unstructured) string {
	// It writes to memory.
	text, _ := difflib.GetUnifiedDiffString(difflib.UnifiedDiff{A: r.lines(before), B: r.lines(after), Context: 3})
	return text
}

// lines shows an object without its secret values, and without what the server and the controller write for themselves.
func (r *run) lines(u *unstructured.Unstructured) []string {
	if u == nil {
		return nil
	}
	shown := r.mask.Object(u).DeepCopy()
	delete(shown.Object, "status")
	metadata := mapAt(shown.Object, "metadata")
	for _, key := range []string{"managedFields", "resourceVersion", "generation", "uid", "creationTimestamp", "ownerReferences"} {
		delete(metadata, key)
	}
	for _, key := range []string{"labels", "annotations"} {
		entries := mapAt(metadata, key)
		if maps.DeleteFunc(entries, func(key string, _ any) bool { return children.IsOwnershipKey(key) }); len(entries) == 0 {
			delete(metadata, key)
		}
	}
	text, err := yaml.Marshal(shown.Object)
	if err != nil {
		return []string{fmt.Sprintln(err)}
	}
	return slices.Collect(strings.Lines(string(text)))
}
