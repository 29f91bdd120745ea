package release

import (
	"context"
	"encoding/base64"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/trimtab-dev/trimtab/internal/render"
)

// frozen is an object that a chart both makes and asks about, as it was before the current revision.
type frozen struct {
	render.Lookup
	// Object is nil if there was none.
	Object *unstructured.Unstructured `json:"object,omitempty"`
	// APIs are those of a CRD that the chart made when they were not served.
	APIs []string `json:"apis,omitempty"`
}

// settle renders a chart so that applying the result does not change the next.
//
// Helm renders once for each revision, and so sees a chart's own objects as they were before. A render from the live
// ones could undo itself for ever: "create it unless it exists". So that render is used only if it would leave them as
// they are, which keeps a password that was rotated by hand. Otherwise the chart sees them as Helm would have.
func (r *rendering) settle(ctx context.Context, newRevision bool) (render.Chart, error) {
	live, liveErr := r.render(ctx, nil)
	if liveErr != nil && !isFault(liveErr) {
		return live, liveErr
	}
	if err := r.freeze(ctx, live, newRevision); err != nil {
		return live, err
	}
	if len(r.state.Frozen) == 0 {
		return live, liveErr
	}
	earlier, err := r.render(ctx, r.state.Frozen)
	if isFault(err) {
		return live, liveErr
	} else if err != nil {
		return live, err
	}
	r.state.Frozen = slices.DeleteFunc(slices.Clone(r.state.Frozen), func(f frozen) bool {
		return r.made(earlier, f.Lookup) == nil && r.made(live, f.Lookup) == nil
	})
	unsettled := slices.ContainsFunc(r.state.Frozen, func(f frozen) bool {
		now, before := r.made(live, f.Lookup), r.made(earlier, f.Lookup)
		return now == nil || f.APIs == nil && !leavesAlone(now, before, r.lookedUp(f.Lookup))
	})
	if liveErr != nil || unsettled {
		return earlier, nil //nolint:nilerr // The chart may have failed only because its own object is missing.
	}
	// What was changed by hand and kept is what must come back if the object is lost.
	for i, f := range r.state.Frozen {
		if before := r.made(earlier, f.Lookup); f.APIs == nil && before != nil && !reflect.DeepEqual(before, r.made(live, f.Lookup)) {
			r.state.Frozen[i].Object = trim(r.lookedUp(f.Lookup))
		}
	}
	return live, nil
}

// freeze remembers the objects that the chart makes and asks about.
func (r *rendering) freeze(ctx context.Context, chart render.Chart, newRevision bool) error {
	all := slices.Clone(r.state.Frozen)
	for _, o := range chart.Objects {
		f := frozen{Lookup: render.LookupOf(o.Manifest, r.state.Namespace)}
		at := slices.IndexFunc(all, func(other frozen) bool { return other.Lookup == f.Lookup })
		if apis := render.APIsOf(o.Manifest); chart.ReadsAPIs && len(apis) > 0 && at < 0 {
			served, err := r.site.destination.apis(ctx)
			if err != nil {
				return err
			}
			f.APIs = slices.DeleteFunc(apis, func(api string) bool { return slices.Contains(served, api) })
		}
		switch {
		case len(f.APIs) > 0:
			all = append(all, f)
		case slices.ContainsFunc(chart.Lookups, func(l render.Lookup) bool { return covers(l, f.Lookup) }):
			if f.APIs, f.Object = nil, r.lookedUp(f.Lookup); f.Object != nil {
				f.Object = trim(f.Object)
			}
			if at < 0 {
				all = append(all, f)
			} else if newRevision && all[at].APIs == nil {
				all[at] = f
			}
		}
	}
	r.state.Frozen = all
	return nil
}

func (r *rendering) made(chart render.Chart, id render.Lookup) *unstructured.Unstructured {
	for _, o := range chart.Objects {
		if render.LookupOf(o.Manifest, r.state.Namespace) == id {
			return o.Manifest
		}
	}
	return nil
}

// lookedUp returns the live object, if a lookup found it.
func (r *rendering) lookedUp(id render.Lookup) *unstructured.Unstructured {
	for _, l := range r.state.Lookups {
		if objects := r.found[l].objects; covers(l, id) {
			if i := slices.IndexFunc(objects, is(id)); i >= 0 {
				return objects[i]
			}
		}
	}
	return nil
}

// covers reports whether a lookup would find an object.
func covers(l, id render.Lookup) bool {
	return kindOf(l).GroupKind() == kindOf(id).GroupKind() && (l.Name == "" || l.Name == id.Name) && (l.Namespace == "" || l.Namespace == id.Namespace)
}

func kindOf(l render.Lookup) schema.GroupVersionKind {
	return schema.FromAPIVersionAndKind(l.APIVersion, l.Kind)
}

// is matches an object of the right kind. A cluster-scoped one has no namespace, although its id has.
func is(id render.Lookup) func(*unstructured.Unstructured) bool {
	return func(obj *unstructured.Unstructured) bool {
		return obj.GetName() == id.Name && (obj.GetNamespace() == "" || obj.GetNamespace() == id.Namespace)
	}
}

// substitute returns what a lookup found, with the frozen objects in place of the live ones.
func substitute(l render.Lookup, objects []*unstructured.Unstructured, all []frozen) []*unstructured.Unstructured {
	objects = slices.Clone(objects)
	for _, f := range all {
		if covers(l, f.Lookup) {
			if objects = slices.DeleteFunc(objects, is(f.Lookup)); f.Object != nil {
				objects = append(objects, f.Object)
			}
		}
	}
	slices.SortFunc(objects, func(a, b *unstructured.Unstructured) int {
		return strings.Compare(a.GetNamespace()+"/"+a.GetName(), b.GetNamespace()+"/"+b.GetName())
	})
	return objects
}

func withoutAPIs(apis []string, all []frozen) []string {
	return slices.DeleteFunc(slices.Clone(apis), func(api string) bool {
		return slices.ContainsFunc(all, func(f frozen) bool { return slices.Contains(f.APIs, api) })
	})
}

// leavesAlone reports whether applying desired would neither change live, nor remove a field that earlier set.
func leavesAlone(desired, earlier, live *unstructured.Unstructured) bool {
	if live == nil {
		return false
	}
	want, have := valuesOf(desired), valuesOf(live)
	for path, value := range want {
		// The server leaves out zero values.
		if got, ok := have[path]; got != value && (ok || value != "0" && value != "false") {
			return false
		}
	}
	for path := range valuesOf(earlier) {
		if _, ok := want[path]; !ok {
			return false
		}
	}
	return true
}

// valuesOf returns the leaves of an object as text. A Secret's are as the server would hold them.
func valuesOf(obj *unstructured.Unstructured) map[string]string {
	values := map[string]string{}
	if obj == nil {
		return values
	}
	render.Leaves(obj.Object, func(path string, value any, _ func(any)) {
		if key, plain := strings.CutPrefix(path, "stringData."); plain {
			values["data."+key] = base64.StdEncoding.EncodeToString(fmt.Append(nil, value))
		} else if _, taken := values[path]; !taken && path != "metadata.namespace" {
			values[path] = fmt.Sprint(value)
		}
	})
	return values
}
