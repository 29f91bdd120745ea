package release

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/trimtab-dev/trimtab/internal/app/compose"
	"github.com/trimtab-dev/trimtab/internal/render"
)

const (
	// maxRounds bounds the renders that it takes to answer lookups that depend on each other.
	maxRounds = 12
	// maxAnswers bounds what the lookups of one chart find, as JSON.
	maxAnswers = 4 << 20
)

// Options say why a component is rendered.
type Options struct {
	// Deliver makes the component the release's desired state. Without it nothing is stored.
	Deliver bool
	// Primary is set for a canary, and is the release that was delivered beside it. That stays at its revision.
	Primary *Release
	// HasCanary is set for a primary for as long as the cluster has a canary.
	HasCanary bool
	// Rollback is set for a revision that `trimtab rollback` made.
	Rollback bool
	// Changed is set if the owner last delivered another snapshot. It counts only when an instance is taken over.
	Changed bool
	// Sources, if set, returns a Secret or a ConfigMap that is about to be applied, or nil.
	Sources func(kind, name string) *unstructured.Unstructured
}

// Render fills in a component's properties from their sources, and its objects. It returns nil for a CUE component.
func (s *Site) Render(ctx context.Context, c *render.Component, options Options) (*Release, error) {
	var err error
	c.Request.Component.Properties, err = compose.Properties(c, func(kind, name string) (*unstructured.Unstructured, error) {
		if options.Sources != nil {
			if source := options.Sources(kind, name); source != nil {
				return source, nil
			}
		}
		return get(ctx, s.home, render.Lookup{APIVersion: "v1", Kind: kind, Namespace: s.Owner.Namespace, Name: name})
	})
	if err != nil {
		return nil, within(c.Request.Name, err)
	}
	if c.Request.Component.Definition.Helm == nil {
		c.Objects, err = s.renderer.Render(ctx, c.Request)
		return nil, err
	}
	r := &rendering{Release: &Release{site: s, primary: options.Primary}, request: c.Request, found: map[render.Lookup]found{}}
	if r.primary != nil {
		r.record = &record{name: r.primary.name, state: r.primary.state}
	} else if r.record, err = s.load(ctx, c.Request.Context.Namespace, c.Request.Context.Name); err != nil {
		return nil, within(c.Request.Name, err)
	}
	if err := r.run(ctx, options); err != nil {
		return nil, err
	}
	c.Objects = r.chart.Objects
	if options.Deliver {
		stored := cmp.Or(r.primary, r.Release)
		stored.state.Generated = r.state.Generated
		if err := stored.save(ctx); err != nil {
			return nil, within(c.Request.Name, err)
		}
	}
	return r.Release, nil
}

// rendering is a release while it is rendered. It replaces the state's lists and maps, and changes none in place.
type rendering struct {
	*Release
	request render.Request
	// found holds what was read, so that every round sees the same.
	found map[render.Lookup]found
	// asked are the lookups of the renders that were complete.
	asked []render.Lookup
}

type found struct {
	objects []*unstructured.Unstructured
	// denied matters only if the chart still makes the lookup once its others are answered.
	denied error
}

func (r *rendering) run(ctx context.Context, options Options) (err error) {
	input := fmt.Sprintf("%x", sha256.Sum256(slices.Concat(r.request.Chart, r.request.Component.Properties)))
	adopted, unknown := r.state.Revision > 0 && r.state.Input == "", r.state.Revision == 0
	began := r.state.begin(input, r.request.Context.AppRevisionNum, options.Rollback)
	switch {
	case began:
	case r.primary != nil:
		// The operation is the primary's to finish.
		r.state.progress = progress{Phase: done}
	case !options.HasCanary:
		r.state.dropCanary()
	}
	if r.chart, err = r.settle(ctx, began); err != nil {
		return err
	}
	if adopted || unknown {
		if err := r.takeOver(ctx, adopted, options.Changed); err != nil {
			return err
		}
	}
	r.state.Lookups = r.asked
	if r.state.Phase != pre {
		r.deployed()
	}
	return nil
}

// deployed notes that the rendered chart is the one that the cluster is given.
func (r *Release) deployed() {
	r.state.DeleteHooks = hooksFor(r.chart.Hooks, "pre-delete", "post-delete")
	r.state.Main = render.Lookup{}
	if main := r.mainObjects(); len(main) > 0 {
		r.state.Main = main[0]
	}
	if compareVersions(r.chart.Version, r.state.NewestChart) > 0 {
		r.state.NewestChart = r.chart.Version
	}
}

// render answers the chart's questions until it has no more. The frozen objects stand in for the live ones.
func (r *rendering) render(ctx context.Context, frozen []frozen) (render.Chart, error) {
	for range maxRounds {
		request := r.request
		var err error
		if request.Release, err = r.inputs(ctx, frozen); err != nil {
			return render.Chart{}, within(request.Name, err)
		}
		chart, err := r.site.renderer.RenderChart(ctx, request)
		if err != nil && !isFault(err) {
			return render.Chart{}, err
		}
		r.state.ReadsAPIs = chart.ReadsAPIs
		r.state.Lookups = union(r.state.Lookups, chart.Lookups)
		if chart.Incomplete {
			continue
		}
		for _, l := range chart.Lookups {
			if denied := r.found[l].denied; denied != nil {
				return render.Chart{}, within(request.Name, denied)
			}
		}
		if len(chart.Generated) > 0 {
			// The next render is the one that later reconciles repeat, and find in the cache.
			all := map[string]string{}
			maps.Copy(all, r.state.Generated)
			maps.Copy(all, chart.Generated)
			r.state.Generated = all
			continue
		}
		r.asked = union(r.asked, chart.Lookups)
		applyPins(r.state.Pins, chart.Objects, r.state.Namespace)
		return chart, err
	}
	return render.Chart{}, render.Errorf(render.LimitExceeded, "component %q: the chart still has new lookups after %d renders", r.request.Name, maxRounds)
}

func (r *rendering) inputs(ctx context.Context, frozen []frozen) (*render.Release, error) {
	in := &render.Release{Revision: r.state.Revision, Generated: r.state.Generated, AssumeAPIs: r.state.AssumeAPIs, PlainPods: r.state.PlainPods}
	if r.state.ReadsAPIs && !in.AssumeAPIs {
		apis, err := r.site.destination.apis(ctx)
		if err != nil {
			return nil, err
		}
		in.APIs = withoutAPIs(apis, frozen)
	}
	size := 0
	for _, l := range r.state.Lookups {
		if _, known := r.found[l]; !known {
			objects, err := r.site.destination.read(ctx, l)
			if err != nil && !isFault(err) {
				return nil, err
			}
			r.found[l] = found{objects, err}
		}
		answer, err := answerOf(l, substitute(l, r.found[l].objects, frozen))
		if err != nil {
			return nil, err
		}
		if size += len(answer.Object); size > maxAnswers {
			return nil, render.Errorf(render.LimitExceeded, "with %s, the chart's lookups find more than %d MiB", l, maxAnswers>>20)
		}
		in.Answers = append(in.Answers, answer)
	}
	return in, nil
}

func answerOf(l render.Lookup, objects []*unstructured.Unstructured) (answer render.Answer, err error) {
	answer.Lookup = l
	items := []any{}
	for _, obj := range objects {
		items = append(items, trim(obj).Object)
	}
	if l.Name == "" {
		answer.Object, err = json.Marshal(map[string]any{"apiVersion": l.APIVersion, "kind": l.Kind + "List", "metadata": map[string]any{}, "items": items})
	} else if len(items) > 0 {
		answer.Object, err = json.Marshal(items[0])
	}
	return answer, err
}

// trim returns a shallow copy without the fields that every write changes.
func trim(obj *unstructured.Unstructured) *unstructured.Unstructured {
	out := maps.Clone(obj.Object)
	metadata, _ := out["metadata"].(map[string]any)
	metadata = maps.Clone(metadata)
	delete(metadata, "resourceVersion")
	delete(metadata, "managedFields")
	out["metadata"] = metadata
	return &unstructured.Unstructured{Object: out}
}

func union(a, b []render.Lookup) []render.Lookup {
	a = slices.Clip(a)
	for _, l := range b {
		if !slices.Contains(a, l) {
			a = append(a, l)
		}
	}
	return a
}

func isFault(err error) bool { return errors.As(err, new(*render.Error)) }
