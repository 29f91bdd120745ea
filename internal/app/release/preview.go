package release

import (
	"context"
	"encoding/json"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/trimtab-dev/trimtab/internal/render"
)

// Action is what a [Write] does to its object.
type Action int

// The actions. Refuse is for a hook whose name is taken.
const (
	Create Action = iota
	Update
	Replace
	Refuse
)

// Write is an object that Prepare or Finish would write. Its Lookup has a namespace only if its kind does.
type Write struct {
	render.Lookup
	Action   Action
	Why      string
	Manifest *unstructured.Unstructured
}

// Preview returns the CRDs and the hooks that the rendered revision has yet to write.
func (r *Release) Preview(ctx context.Context) ([]Write, error) {
	crds, err := r.previewCRDs(ctx)
	if err != nil {
		return nil, err
	}
	hooks, err := r.previewHooks(ctx)
	return append(crds, hooks...), err
}

func (r *Release) previewCRDs(ctx context.Context) (writes []Write, err error) {
	var crds []*unstructured.Unstructured
	digest := r.crdDigest()
	for i, id := range r.chart.CRDKinds {
		live, err := r.site.destination.follow(ctx, id)
		if err != nil {
			return nil, err
		}
		if crdActionFor(live, &r.state, r.chart.Name, r.chart.Version, digest) == leaveCRD {
			continue
		}
		if crds == nil {
			if err := json.Unmarshal(r.chart.CRDs, &crds); err != nil {
				return nil, err
			}
		}
		id.Namespace = ""
		write := Write{id, Create, "from the chart's crds/", crds[i]}
		if live != nil {
			write.Action = Update
		}
		writes = append(writes, write)
	}
	return writes, nil
}

func (r *Release) previewHooks(ctx context.Context) (writes []Write, err error) {
	// left is what an earlier phase will have left under a hook's name, which is nil if it deletes the object.
	left := map[render.Lookup]*unstructured.Unstructured{}
	for p := r.state.progress; p.Phase == pre || p.Phase == post; p.enter(map[phase]phase{pre: post, post: done}[p.Phase]) {
		stamp := releaseOf(r.stamp()) + "/" + p.Attempt
		for _, h := range p.current(r.chart.Hooks) {
			id := r.idOf(h)
			if slices.Contains(p.Completed, id) {
				continue
			}
			live, known := left[id]
			if !known {
				if live, err = r.fetchVisible(ctx, id); err != nil {
					return nil, err
				}
			}
			write := Write{Lookup: id, Why: "a " + p.event() + " hook", Manifest: h.Manifest}
			switch next, _ := nextStep(h, live, r.state.Instance, stamp); {
			case next == create:
				write.Action = Create
			case next == update:
				write.Action = Update
			case next == conflict:
				write.Action, write.Why = Refuse, write.Why+nameTaken
			case next == succeed, live.GetAnnotations()[hookAnnotation] == stamp:
				continue
			default:
				write.Action = Replace
			}
			if left[id] = nil; !hasPolicy(h, onSuccess) {
				left[id] = h.Manifest
			}
			if at, err := r.site.destination.locate(ctx, id); err == nil {
				write.Namespace = at.namespace
			}
			writes = append(writes, write)
		}
	}
	return writes, nil
}
