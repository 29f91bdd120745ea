package release

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/trimtab-dev/trimtab/internal/render"
	"github.com/trimtab-dev/trimtab/pkg/children"
)

// The annotations by which Helm knows the objects of a release.
const (
	HelmNameAnnotation      = "meta.helm.sh/release-name"
	HelmNamespaceAnnotation = "meta.helm.sh/release-namespace"
)

// takeover is how a release that was found running differs from a new one, so that none of its pods restarts.
type takeover struct {
	TakenOver bool `json:"takenOver,omitempty"`
	// HelmInput is a digest of what Helm last installed.
	HelmInput string `json:"helmInput,omitempty"`
	// PlainPods and AssumeAPIs are those of [render.Release]. The second lasts until the next change.
	PlainPods  bool  `json:"plainPods,omitempty"`
	AssumeAPIs bool  `json:"assumeAPIs,omitempty"`
	Pins       []pin `json:"pins,omitempty"`
}

// A pin keeps a field's live value for as long as the chart renders what it did at the takeover.
type pin struct {
	render.Field
	Rendered string `json:"rendered"`
	Value    string `json:"value"`
}

// Adopt stores that an instance runs already in the owner's namespace, at a revision of Helm's with that version of the
// chart and those values. It does nothing to one that has been taken over.
func (s *Site) Adopt(ctx context.Context, instance string, revision int, version string, values map[string]any) error {
	record, err := s.load(ctx, s.Owner.Namespace, instance)
	if err != nil || record.state.TakenOver {
		return err
	}
	record.state = state{
		Instance: instance, Namespace: s.Owner.Namespace, Revision: revision, NewestChart: version,
		progress: progress{Phase: done}, takeover: takeover{HelmInput: helmInput(version, values)},
	}
	return (&Release{site: s, record: record}).save(ctx)
}

func helmInput(version string, values map[string]any) string {
	if len(values) == 0 {
		return shortDigest(version)
	}
	text, _ := json.Marshal(values) // They came from JSON.
	return shortDigest(version, string(text))
}

// takeOver makes the state that of a finished install, if the instance was adopted or its objects exist.
func (r *rendering) takeOver(ctx context.Context, adopted, changed bool) error {
	if adopted {
		var values map[string]any
		_ = json.Unmarshal(r.request.Component.Properties, &values) // There may be none.
		changed = helmInput(r.chart.Version, values) != r.state.HelmInput
	} else {
		running, err := r.running(ctx)
		if err != nil {
			return within(r.request.Name, err)
		} else if !running {
			return nil
		}
	}
	live := map[render.Lookup]*unstructured.Unstructured{}
	for _, o := range r.chart.Objects {
		id := render.LookupOf(o.Manifest, r.state.Namespace)
		var err error
		if live[id], err = r.fetchVisible(ctx, id); err != nil {
			return within(r.request.Name, err)
		}
		// What Trimtab has applied has its label.
		adopted = adopted || live[id] != nil && live[id].GetLabels()[render.LabelComponent] == ""
	}
	for _, obj := range live {
		pod := podValues(obj)
		labelled := slices.ContainsFunc(slices.Collect(maps.Keys(pod)), func(path string) bool { return strings.HasSuffix(path, ".labels."+render.LabelApplication) })
		r.state.PlainPods = r.state.PlainPods || adopted && len(pod) > 0 && !labelled
	}
	r.state.TakenOver = true
	r.state.enter(done)
	if changed && (adopted || len(r.chart.Hooks) > 0) {
		// What runs is not what is desired.
		r.state.NewestChart = cmp.Or(r.state.NewestChart, "0.0.0")
		r.state.Revision, r.state.Operation = r.state.Revision+1, upgrade
		r.state.enter(pre)
	}
	var err error
	if r.chart, err = r.settle(ctx, true); err != nil {
		return err
	}
	if !adopted && r.chart.ReadsAPIs {
		// Earlier versions of Trimtab showed a chart only the built-in APIs.
		r.state.AssumeAPIs = true
		assumed, err := r.render(ctx, r.state.Frozen)
		if err != nil && !isFault(err) {
			return err
		}
		if r.state.AssumeAPIs = err == nil && r.restarts(assumed, live) < r.restarts(r.chart, live); r.state.AssumeAPIs {
			r.chart = assumed
		}
	}
	r.state.Pins = pinsOf(r.chart, live, r.state.Namespace, !changed)
	applyPins(r.state.Pins, r.chart.Objects, r.state.Namespace)
	return nil
}

// mainObjects returns the chart's workload and its first other objects. What a deletion leaves behind is not among them.
func (r *Release) mainObjects() (ids []render.Lookup) {
	const most = 3
	for _, o := range r.chart.Objects {
		switch id := render.LookupOf(o.Manifest, r.state.Namespace); {
		case holdsData(id.Kind) || o.Manifest.GetAnnotations()[children.PruneAnnotation] == "disabled":
		case o.Key == "":
			ids = slices.Insert(ids, 0, id)
		default:
			ids = append(ids, id)
		}
	}
	return ids[:min(len(ids), most)]
}

// running reports whether the instance is installed, going by its main objects. Like Helm, it refuses before any hook has
// run if those are someone else's.
func (r *rendering) running(ctx context.Context) (bool, error) {
	for _, id := range r.mainObjects() {
		live, err := r.fetchVisible(ctx, id)
		if err != nil {
			return false, err
		}
		if live == nil || live.GetDeletionTimestamp() != nil {
			continue
		}
		var conflict error
		labels, annotations := live.GetLabels(), live.GetAnnotations()
		sameApp := labels[render.LabelApplication] == r.request.Context.AppName
		switch {
		case annotations[children.AdoptAnnotation] != "" || sameApp && labels[render.LabelComponent] == r.state.Instance:
			return true, nil
		case annotations[HelmNameAnnotation] != "":
			conflict = render.Errorf(reasonConflict, "%s belongs to the Helm release %s: to take it over, run: trimtab adopt --helm-release %[2]s -n %s",
				id, annotations[HelmNameAnnotation], annotations[HelmNamespaceAnnotation])
		case len(r.chart.Hooks) > 0 && !sameApp:
			conflict = render.Errorf(reasonConflict, "%s already exists, so no hook has run: delete it, or hand it over with the annotation %s=%s/%s",
				id, children.AdoptAnnotation, r.site.Owner.Namespace, r.site.Owner.Name)
		default:
			continue
		}
		_, err = r.site.destination.follow(ctx, id)
		return false, cmp.Or(err, conflict)
	}
	return false, nil
}

// fetchVisible also returns nil if the kind is not served or may not be read, which applying the object will report.
func (r *Release) fetchVisible(ctx context.Context, id render.Lookup) (*unstructured.Unstructured, error) {
	live, err := r.fetch(ctx, id)
	if meta.IsNoMatchError(err) || apierrors.IsForbidden(err) {
		return nil, nil
	}
	return live, err
}

// fetch asks the server for an object, and returns nil if there is none.
func (r *Release) fetch(ctx context.Context, id render.Lookup) (*unstructured.Unstructured, error) {
	client, err := r.site.destination.client(ctx, id)
	if err != nil {
		return nil, err
	}
	live, err := client.Get(ctx, id.Name, metav1.GetOptions{})
	if err != nil {
		return nil, ignoreNotFound(err)
	}
	return live, nil
}

func ignoreNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// podValues returns the values of an object's pod template.
func podValues(obj *unstructured.Unstructured) map[string]string {
	values := valuesOf(obj)
	maps.DeleteFunc(values, func(path, _ string) bool { return !inPod(path) })
	return values
}

func inPod(path string) bool {
	return strings.HasPrefix(path, "spec.template.") || strings.HasPrefix(path, "spec.jobTemplate.spec.template.")
}

// restarts counts the values in which the chart's pod templates and the live ones differ, defaults included.
func (r *rendering) restarts(chart render.Chart, live map[render.Lookup]*unstructured.Unstructured) (n int) {
	for id, obj := range live {
		if obj == nil {
			continue
		}
		want, have := podValues(r.made(chart, id)), podValues(obj)
		for path, value := range want {
			if have[path] != value {
				n++
			}
			delete(have, path)
		}
		n += len(have)
	}
	return n
}

// pinsOf finds the differences that a takeover must not write: generated values, checksums in pod annotations if the
// values are the same, and the final newline that earlier versions of Trimtab dropped. A ConfigMap does get that.
func pinsOf(chart render.Chart, live map[render.Lookup]*unstructured.Unstructured, namespace string, sameValues bool) (pins []pin) {
	for _, o := range chart.Objects {
		id := render.LookupOf(o.Manifest, namespace)
		have := valuesOf(live[id])
		render.Leaves(o.Manifest.Object, func(path string, value any, _ func(any)) {
			want, isText := value.(string)
			stored := strings.Replace(path, "stringData.", "data.", 1)
			got, exists := have[stored]
			if stored != path {
				plain, _ := base64.StdEncoding.DecodeString(got)
				got = string(plain)
			}
			if !isText || !exists || got == want {
				return
			}
			if slices.Contains(chart.Random, render.Field{Object: id, Path: stored}) ||
				sameValues && inPod(path) && strings.Contains(path, "template.metadata.annotations.") ||
				id.Kind != "ConfigMap" && got+"\n" == want {
				pins = append(pins, pin{render.Field{Object: id, Path: path}, shortDigest(want), got})
			}
		})
	}
	slices.SortFunc(pins, func(a, b pin) int { return strings.Compare(a.Object.String()+a.Path, b.Object.String()+b.Path) })
	return pins
}

func applyPins(pins []pin, objects []render.Object, namespace string) {
	for _, o := range objects {
		id := render.LookupOf(o.Manifest, namespace)
		if !slices.ContainsFunc(pins, func(p pin) bool { return p.Object == id }) {
			continue
		}
		render.Leaves(o.Manifest.Object, func(path string, value any, set func(any)) {
			text, _ := value.(string)
			for _, p := range pins {
				if p.Object == id && p.Path == path && p.Rendered == shortDigest(text) {
					set(p.Value)
				}
			}
		})
	}
}
