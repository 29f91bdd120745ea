package release

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/trimtab-dev/trimtab/internal/render"
	"github.com/trimtab-dev/trimtab/internal/render/charts/charttest"
	"github.com/trimtab-dev/trimtab/internal/render/engine"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
)

var (
	renderer = engine.New()
	errCrash = errors.New("the controller crashed")
)

// world is one namespace, with the least of delivery and of a Job controller.
type world struct {
	*testing.T
	namespace string
	objects   map[string]*unstructured.Unstructured
	secrets   map[string]*corev1.Secret
	applied   []string
	served    []string
	// log has the writes to objects.
	log []string
	// The controller crashes after write number crashAt.
	writes, crashAt       int
	failing, slow, denied string
}

func newWorld(t *testing.T) *world {
	return &world{T: t, namespace: "ns", objects: map[string]*unstructured.Unstructured{}, secrets: map[string]*corev1.Secret{}, served: []string{"v1"}}
}

func (w *world) wrote() error {
	if w.writes++; w.writes == w.crashAt {
		return errCrash
	}
	return nil
}

func (w *world) site(owner string) *Site {
	find := func(_ context.Context, _ string, selector labels.Selector) ([]*corev1.Secret, error) {
		return slices.DeleteFunc(slices.Collect(maps.Values(w.secrets)), func(s *corev1.Secret) bool { return !selector.Matches(labels.Set(s.Labels)) }), nil
	}
	return &Site{Owner: Owner{"Application", w.namespace, owner}, Cluster: "local", renderer: renderer, home: w, destination: w, store: store{fakeSecrets{w: w}, find}}
}

// change is one revision of an Application with one chart.
type change struct {
	owner, version, values string
	files                  map[string]string
	rollback               bool
	number                 int64
}

func template(documents ...string) map[string]string {
	return map[string]string{"templates/all.yaml": strings.Join(documents, "\n---\n")}
}

func (w *world) render(c change, options Options) (*Release, []render.Object, error) {
	if c.owner == "" {
		c.owner = "app"
	}
	if c.version == "" {
		c.version = "1.0.0"
	}
	component := &render.Component{Request: render.Request{
		Name: "c", Context: render.Context{Name: c.owner, Namespace: w.namespace, AppName: c.owner, AppRevisionNum: c.number},
		Component: render.Use{Definition: render.Definition{Name: "chart", Helm: &v1alpha1.Helm{}}, Properties: json.RawMessage(c.values)},
		Chart:     charttest.Chart{Name: "chart", Version: c.version, Files: c.files}.Archive(),
	}}
	options.Deliver, options.Rollback = true, c.rollback
	r, err := w.site(c.owner).Render(w.Context(), component, options)
	return r, component.Objects, err
}

func (w *world) reconcile(c change) (*Wait, error) {
	r, objects, err := w.render(c, Options{})
	if err != nil {
		return nil, err
	}
	if wait, err := r.Prepare(w.Context()); wait != nil || err != nil {
		return wait, err
	}
	w.sync(objects)
	if !r.Finishing() {
		return nil, nil
	}
	return r.Finish(w.Context())
}

func (w *world) sync(objects []render.Object) {
	before := w.applied
	w.applied = nil
	for _, o := range objects {
		key := o.Manifest.GetKind() + "/" + o.Manifest.GetName()
		if w.applied = append(w.applied, key); !cmp.Equal(w.objects[key], o.Manifest) {
			w.objects[key], w.log = o.Manifest, append(w.log, "apply "+key)
		}
	}
	for _, key := range before {
		if !slices.Contains(w.applied, key) {
			delete(w.objects, key)
			w.log = append(w.log, "prune "+key)
		}
	}
}

func (w *world) finalize() (*Wait, error) {
	departing, err := w.site("app").Departing(w.Context(), nil)
	if len(departing) == 0 {
		return nil, err
	}
	var leftovers []metav1.Object
	for _, key := range w.applied {
		leftovers = append(leftovers, w.objects[key])
	}
	if wait, err := departing[0].BeforeRemoval(w.Context(), leftovers); wait != nil || err != nil {
		return wait, err
	}
	w.sync(nil)
	return departing[0].AfterRemoval(w.Context())
}

// settle reconciles until one changes nothing, and returns what that waited for.
func (w *world) settle(reconcile func() (*Wait, error)) *Wait {
	w.Helper()
	for range 30 {
		writes := w.writes + len(w.log)
		wait, err := reconcile()
		if err != nil && !errors.Is(err, errCrash) {
			w.Fatal(err)
		}
		if !w.finishJobs() && writes == w.writes+len(w.log) {
			return wait
		}
	}
	w.Fatalf("it does not settle: %v", w.log)
	return nil
}

func (w *world) deliver(c change) *Wait {
	w.Helper()
	return w.settle(func() (*Wait, error) { return w.reconcile(c) })
}

// tryOut takes a canary as far as it goes beside its primary.
func (w *world) tryOut(stable, candidate change) *Wait {
	w.Helper()
	return w.settle(func() (*Wait, error) {
		primary, objects, err := w.render(stable, Options{HasCanary: true})
		if err != nil {
			return nil, err
		}
		w.sync(objects)
		canary, _, err := w.render(candidate, Options{Primary: primary})
		if err != nil {
			return nil, err
		}
		return canary.Prepare(w.Context())
	})
}

func (w *world) finishJobs() (changed bool) {
	for key, job := range w.objects {
		if job.GetKind() != "Job" || job.GetName() == w.slow {
			continue
		}
		if job.Object["status"] == nil {
			result := map[bool]string{true: "Failed", false: "Complete"}[job.GetName() == w.failing]
			job.Object["status"], changed = map[string]any{"conditions": []any{map[string]any{"type": result, "status": "True"}}}, true
		}
		if _, expires, _ := unstructured.NestedFieldNoCopy(job.Object, ttlField...); expires {
			delete(w.objects, key)
		}
	}
	return changed
}

// want checks the writes since the last call.
func (w *world) want(writes ...string) {
	w.Helper()
	if diff := cmp.Diff(writes, w.log); diff != "" {
		w.Errorf("writes (-want +got):\n%s", diff)
	}
	w.log = nil
}

func (w *world) put(text string) {
	obj := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(text), obj); err != nil {
		w.Fatal(err)
	}
	w.objects[obj.GetKind()+"/"+obj.GetName()] = obj
}

func (w *world) value(key, path string) string { return valuesOf(w.objects[key])[path] }

func (w *world) read(_ context.Context, l render.Lookup) (found []*unstructured.Unstructured, err error) {
	if l.Kind == w.denied {
		return nil, render.Errorf(reasonForbidden, "may not read %s", l)
	}
	for _, obj := range w.objects {
		if obj.GetKind() == l.Kind && (l.Name == "" || l.Name == obj.GetName()) {
			found = append(found, obj)
		}
	}
	return found, nil
}

func (w *world) follow(_ context.Context, l render.Lookup) (metav1.Object, error) {
	if obj := w.objects[l.Kind+"/"+l.Name]; obj != nil {
		return obj, nil
	}
	return nil, nil
}

func (w *world) subscribe(context.Context, render.Lookup) bool { return true }

func (w *world) apis(context.Context) ([]string, error) {
	apis := slices.Clone(w.served)
	for _, obj := range w.objects {
		apis = append(apis, render.APIsOf(obj)...)
	}
	return apis, nil
}

func (w *world) locate(_ context.Context, l render.Lookup) (location, error) {
	return location{namespace: l.Namespace, namespaced: true}, nil
}

func (w *world) client(_ context.Context, l render.Lookup) (dynamic.ResourceInterface, error) {
	return fakeObject{w: w, key: l.Kind + "/" + l.Name}, nil
}

type fakeObject struct {
	dynamic.ResourceInterface
	w   *world
	key string
}

func (f fakeObject) write(verb string, obj *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	f.w.objects[f.key], f.w.log = obj.DeepCopy(), append(f.w.log, verb+" "+f.key)
	return obj, f.w.wrote()
}

func (f fakeObject) Get(context.Context, string, metav1.GetOptions, ...string) (*unstructured.Unstructured, error) {
	if obj := f.w.objects[f.key]; obj != nil {
		return obj.DeepCopy(), nil
	}
	return nil, apierrors.NewNotFound(schema.GroupResource{}, f.key)
}

func (f fakeObject) Create(_ context.Context, obj *unstructured.Unstructured, _ metav1.CreateOptions, _ ...string) (*unstructured.Unstructured, error) {
	obj = obj.DeepCopy()
	obj.SetCreationTimestamp(metav1.Now())
	return f.write("create", obj)
}

func (f fakeObject) Apply(_ context.Context, _ string, obj *unstructured.Unstructured, _ metav1.ApplyOptions, _ ...string) (*unstructured.Unstructured, error) {
	return f.write("update", obj)
}

func (f fakeObject) Patch(ctx context.Context, name string, _ types.PatchType, patch []byte, _ metav1.PatchOptions, _ ...string) (*unstructured.Unstructured, error) {
	obj, err := f.Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(patch, &obj.Object); err != nil {
		return nil, err
	}
	return f.write("expire", obj)
}

func (f fakeObject) Delete(context.Context, string, metav1.DeleteOptions, ...string) error {
	delete(f.w.objects, f.key)
	f.w.log = append(f.w.log, "delete "+f.key)
	return f.w.wrote()
}

type fakeSecrets struct {
	corev1client.SecretInterface
	w *world
}

func (f fakeSecrets) Secrets(string) corev1client.SecretInterface { return f }

func (f fakeSecrets) Create(ctx context.Context, s *corev1.Secret, _ metav1.CreateOptions) (*corev1.Secret, error) {
	return f.Update(ctx, s, metav1.UpdateOptions{})
}

func (f fakeSecrets) Update(_ context.Context, s *corev1.Secret, _ metav1.UpdateOptions) (*corev1.Secret, error) {
	s.ResourceVersion = fmt.Sprint(f.w.writes)
	f.w.secrets[s.Name] = s
	return s, f.w.wrote()
}

func (f fakeSecrets) Delete(_ context.Context, name string, _ metav1.DeleteOptions) error {
	delete(f.w.secrets, name)
	return f.w.wrote()
}
