package children_test

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/yaml"

	"github.com/trimtab-dev/trimtab/pkg/children"
	"github.com/trimtab-dev/trimtab/pkg/controller"
	"github.com/trimtab-dev/trimtab/pkg/internal/host"
	"github.com/trimtab-dev/trimtab/pkg/internal/loop"
	"github.com/trimtab-dev/trimtab/pkg/internal/testkit"
	"github.com/trimtab-dev/trimtab/pkg/localcluster"
	"github.com/trimtab-dev/trimtab/pkg/localcluster/clustertest"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

func TestMain(m *testing.M) { clustertest.Main(m) }

type (
	widget  = testkit.Widget
	fn      = reconciler.Func[*widget]
	objects = []reconciler.Object
)

const (
	// inventory names the annotation and the finalizer of the controller "widgets".
	inventory  = "children.trimtab.dev/widgets"
	ownerLabel = "owner.trimtab.dev/widgets"
	protection = `{"metadata":{"annotations":{"trimtab.dev/prune":"disabled"}}}`
)

// rig tests one Widget, named "w", on a control plane that collects garbage.
type rig struct {
	*testkit.Rig
	t testing.TB
}

var collecting sync.Once

func newRig(t *testing.T) *rig {
	t.Helper()
	t.Parallel()
	return rigFor(t)
}

func rigFor(t testing.TB) *rig {
	t.Helper()
	return &rig{testkit.New(t, clustertest.Shared(t, localcluster.Options{NoWorkloads: true})), t}
}

// needsCollector waits until the garbage collector, which looks for new kinds every 30 s, has found Widgets.
func (r *rig) needsCollector() {
	collecting.Do(func() {
		probe := r.Create("Widget", "probe", testkit.WidgetSpec{})
		cm := configMap("probe")
		cm.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(probe, testkit.Kind("Widget"))}
		r.createMap(cm)
		r.deleteWidget("probe", metav1.DeletePropagationForeground)
		clustertest.Eventually(r.t, "the garbage collector", func() error {
			if _, err := r.Objects("Widget").Get(r.t.Context(), "probe", metav1.GetOptions{}); !apierrors.IsNotFound(err) {
				return errors.New("the probe is still there")
			}
			return nil
		})
	})
}

func define(name string, build func(ctx context.Context) fn, options ...controller.Option) controller.Definition {
	return controller.Define(name, func(ctx context.Context) (*controller.Controller, error) {
		return controller.New(ctx, watch.Typed[*widget](ctx, watch.Namespaces(watch.SystemNamespace(ctx))), build(ctx), options...)
	})
}

// syncing is a controller with one set, in which ConfigMaps are declared.
func syncing(list func(*widget) objects, options ...controller.Option) controller.Definition {
	return define("widgets", func(ctx context.Context) fn {
		set := children.NewSet(ctx, "main", &corev1.ConfigMap{})
		return func(ctx context.Context, w *widget) error {
			_, err := set.Sync(ctx, w, list(w)...)
			return err
		}
	}, options...)
}

// named makes a ConfigMap for each word of the Widget's value: NAME, NAMESPACE/NAME, or ?NAME for a held one.
func named(w *widget) (list objects) {
	for word := range strings.FieldsSeq(w.Spec.Value) {
		name, held := strings.CutPrefix(word, "?")
		cm := configMap(name)
		if namespace, name, ok := strings.Cut(name, "/"); ok {
			cm.Namespace, cm.Name = namespace, name
		}
		if held {
			cm.Data = map[string]string{"key": "held"}
			list = append(list, children.Hold(cm))
		} else {
			list = append(list, cm)
		}
	}
	return list
}

func configMap(name string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}, Data: map[string]string{"key": "ours"}}
}

func parse(text string) *unstructured.Unstructured {
	obj := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(text), obj); err != nil {
		panic(err)
	}
	return obj
}

// start watches whole clusters, as a process does by default. Every test's controller has the same label, so each sees
// the others' children.
func (r *rig) start(definitions ...controller.Definition) {
	r.t.Helper()
	r.Host = testkit.Must(host.New(context.Background(), r.Options(), definitions...))(r.t)
	r.Host.Start()
	r.t.Cleanup(r.Host.Stop)
}

// begin starts controllers, creates the Widget and waits until nothing more happens.
func (r *rig) begin(value string, definitions ...controller.Definition) {
	r.t.Helper()
	r.start(definitions...)
	r.Create("Widget", "w", testkit.WidgetSpec{Value: value})
	r.succeeds()
}

func (r *rig) set(value string) {
	r.t.Helper()
	r.Patch("Widget", "w", `{"spec":{"value":"`+value+`"}}`)
}

func (r *rig) change(value string) {
	r.t.Helper()
	r.set(value)
	r.succeeds()
}

func (r *rig) last() (report loop.Report, ok bool) {
	runs := r.Runs("w")
	if len(runs) == 0 {
		return report, false
	}
	return runs[len(runs)-1], true
}

func (r *rig) succeeds() {
	r.t.Helper()
	r.Eventually("a run that succeeds", func() bool {
		r.Settle()
		last, ok := r.last()
		return ok && last.Err == nil
	})
}

// fails waits for a run whose error has all the parts.
func (r *rig) fails(parts ...string) (report loop.Report) {
	r.t.Helper()
	r.Eventually("an error with "+strings.Join(parts, ", "), func() bool {
		report, _ = r.last()
		return report.Err != nil && !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(report.Err.Error(), part) })
	})
	return report
}

func (r *rig) deleteWidget(name string, policy metav1.DeletionPropagation) {
	r.t.Helper()
	if err := r.Objects("Widget").Delete(r.t.Context(), name, metav1.DeleteOptions{PropagationPolicy: &policy}); err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) ownerGoes() {
	r.t.Helper()
	r.Eventually("the owner to go", func() bool {
		_, err := r.Objects("Widget").Get(r.t.Context(), "w", metav1.GetOptions{})
		return apierrors.IsNotFound(err)
	})
}

func (r *rig) wantNoInventory() {
	r.t.Helper()
	if w := r.Get("Widget", "w"); w.Annotations[inventory] != "" || len(w.Finalizers) > 0 {
		r.t.Errorf("the owner has the inventory %q and the finalizers %v, want neither", w.Annotations[inventory], w.Finalizers)
	}
}

// shelf is the ConfigMaps of one namespace in one cluster.
type shelf struct {
	t         testing.TB
	kube      kubernetes.Interface
	namespace string
}

func (r *rig) here() shelf { return shelf{r.t, r.Kube, r.Namespace} }

func (r *rig) elsewhere() shelf { return shelf{r.t, r.Kube, clustertest.Namespace(r.t, r.Cluster)} }

func (r *rig) createMap(cm *corev1.ConfigMap) *corev1.ConfigMap { return r.here().create(cm) }

func (s shelf) create(cm *corev1.ConfigMap) *corev1.ConfigMap {
	s.t.Helper()
	return testkit.Must(s.kube.CoreV1().ConfigMaps(s.namespace).Create(s.t.Context(), cm, metav1.CreateOptions{}))(s.t)
}

func (s shelf) get(name string) *corev1.ConfigMap {
	s.t.Helper()
	return testkit.Must(s.kube.CoreV1().ConfigMaps(s.namespace).Get(s.t.Context(), name, metav1.GetOptions{}))(s.t)
}

func (s shelf) patch(name, patch string) {
	s.t.Helper()
	testkit.Must(s.kube.CoreV1().ConfigMaps(s.namespace).Patch(s.t.Context(), name, types.MergePatchType, []byte(patch), metav1.PatchOptions{}))(s.t)
}

func (s shelf) delete(name string) {
	s.t.Helper()
	if err := s.kube.CoreV1().ConfigMaps(s.namespace).Delete(s.t.Context(), name, metav1.DeleteOptions{}); err != nil {
		s.t.Fatal(err)
	}
}

func (s shelf) diff(want []string) string {
	var got []string
	for _, cm := range testkit.Must(s.kube.CoreV1().ConfigMaps(s.namespace).List(s.t.Context(), metav1.ListOptions{}))(s.t).Items {
		if cm.Name != "kube-root-ca.crt" {
			got = append(got, cm.Name)
		}
	}
	return cmp.Diff(want, got, cmpopts.EquateEmpty())
}

func (s shelf) want(names ...string) {
	s.t.Helper()
	if diff := s.diff(names); diff != "" {
		s.t.Fatalf("ConfigMaps (-want +got):\n%s", diff)
	}
}

func (s shelf) await(names ...string) {
	s.t.Helper()
	clustertest.Eventually(s.t, "the ConfigMaps", func() error {
		if diff := s.diff(names); diff != "" {
			return errors.New(diff)
		}
		return nil
	})
}

func (s shelf) wantUntouched(was *corev1.ConfigMap) {
	s.t.Helper()
	if diff := cmp.Diff(was, s.get(was.Name)); diff != "" {
		s.t.Errorf("the ConfigMap was changed (-was +is):\n%s", diff)
	}
}

// before calls f once, just before the controller's next request with a method about an object of that name.
func (r *rig) before(method, name string, f func()) (happened func() bool) {
	var once sync.Once
	var done atomic.Bool
	r.Wire.Intercept(func(req *http.Request, next http.RoundTripper) (*http.Response, error) {
		if req.Method == method && strings.HasSuffix(req.URL.Path, "/"+name) {
			once.Do(f)
			done.Store(true)
		}
		return next.RoundTrip(req)
	})
	return done.Load
}
