package delivery

import (
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/trimtab-dev/trimtab/internal/app/membership"
	"github.com/trimtab-dev/trimtab/internal/app/plan"
	"github.com/trimtab-dev/trimtab/internal/render"
	"github.com/trimtab-dev/trimtab/pkg/children"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
)

// The renderer labels every pod template, which would restart the pods of a workload that is adopted. So a workload that
// exists without those labels goes on without them, unless a selector of the components needs them.

// Plan calls a set's or a preview's Plan for the components' objects.
func (o *Observer) Plan(ctx context.Context, owner reconciler.Object,
	plan func(context.Context, reconciler.Object, ...reconciler.Object) (children.Live, error),
) (children.Live, error) {
	live, err := plan(ctx, owner, o.Entries()...)
	if o.keepPods(live) {
		return plan(ctx, owner, o.Entries()...)
	}
	return live, err
}

// keepAdoptedPods asks the server about the workloads that the owner lacks, since no cache shows one that it is to adopt.
func (o *Observer) keepAdoptedPods(ctx context.Context, owner reconciler.Object, set *children.Set, state plan.State) {
	var absent []reconciler.Object
	for _, c := range state.Components {
		for _, obj := range c.Objects {
			if obj.LabeledPods && obj.Live == nil {
				absent = append(absent, obj.Manifest)
			}
		}
	}
	if len(absent) > 0 {
		// A failure recurs in the sync, which explains it.
		live, _ := set.Peek(ctx, owner, absent...)
		o.keepPods(live)
	}
}

var podLabels = []string{"spec", "template", "metadata", "labels"}

// keepPods takes the renderer's pod labels off the workloads whose live objects lack them, and reports whether there was one.
func (o *Observer) keepPods(live children.Live) (changed bool) {
	differing := map[membership.Ref]children.Child{}
	for _, child := range live {
		if child.Object != nil && !child.Settled && !child.Unlisted {
			differing[refOf(child)] = child
		}
	}
	for i := 0; i < len(o.Components) && len(differing) > 0; i++ {
		for j, obj := range o.Components[i].Objects {
			child, differs := differing[plan.RefOf(obj.Manifest)]
			if !obj.LabeledPods || !differs || !o.canDoWithout(obj.Manifest, plan.Unstructured(child.Object, child.Kind)) {
				continue
			}
			obj.Manifest, obj.LabeledPods, changed = obj.Manifest.DeepCopy(), false, true
			unstructured.RemoveNestedField(obj.Manifest.Object, append(podLabels, render.LabelApplication)...)
			unstructured.RemoveNestedField(obj.Manifest.Object, append(podLabels, render.LabelComponent)...)
			// The components may be shared with later reconciles.
			o.Components = slices.Clone(o.Components)
			o.Components[i].Objects = slices.Clone(o.Components[i].Objects)
			o.Components[i].Objects[j] = obj
		}
	}
	return changed
}

// canDoWithout reports whether the live pods have neither of the renderer's labels, and nothing selects by one.
func (o *Observer) canDoWithout(manifest, live *unstructured.Unstructured) bool {
	has, _, _ := unstructured.NestedStringMap(live.Object, podLabels...)
	wants, _, _ := unstructured.NestedStringMap(manifest.Object, podLabels...)
	return !slices.ContainsFunc([]string{render.LabelApplication, render.LabelComponent}, func(key string) bool {
		return has[key] != "" || slices.ContainsFunc(o.Components, func(c render.Component) bool {
			return slices.ContainsFunc(c.Objects, func(obj render.Object) bool { return selects(obj.Manifest.Object["spec"], key, wants[key], false) })
		})
	})
}

// selects reports whether a field named like a selector asks for a label, at any depth.
func selects(value any, key, want string, inSelector bool) bool {
	switch value := value.(type) {
	case []any:
		return slices.ContainsFunc(value, func(item any) bool { return selects(item, key, want, inSelector) })
	case map[string]any:
		for name, field := range value {
			if inSelector && (name == key && field == want || name == "key" && field == key) ||
				selects(field, key, want, inSelector || strings.HasSuffix(name, "elector")) {
				return true
			}
		}
	}
	return false
}
