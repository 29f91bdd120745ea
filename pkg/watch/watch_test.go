package watch_test

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	corev1apply "k8s.io/client-go/applyconfigurations/core/v1"
	configmapinformer "knative.dev/pkg/client/injection/kube/informers/core/v1/configmap"
	_ "knative.dev/pkg/client/injection/kube/informers/core/v1/service" // Linked, and used by nobody.

	"github.com/trimtab-dev/trimtab/pkg/controller"
	"github.com/trimtab-dev/trimtab/pkg/internal/testkit"
	"github.com/trimtab-dev/trimtab/pkg/localcluster"
	"github.com/trimtab-dev/trimtab/pkg/localcluster/clustertest"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

func TestMain(m *testing.M) { clustertest.Main(m) }

type (
	widget = testkit.Widget
	spec   = testkit.WidgetSpec
	// reading gives the text for a Widget's status.
	reading func(ctx context.Context, w *widget) (string, error)
)

func newRig(t *testing.T) *testkit.Rig {
	t.Helper()
	t.Parallel()
	return testkit.New(t, clustertest.Shared(t, localcluster.Options{NoControllers: true}))
}

// reporter never retries, so only a tracked read can run a key again.
func reporter(setUp func(ctx context.Context) reading) controller.Definition {
	return controller.Define("reporter", func(ctx context.Context) (*controller.Controller, error) {
		read := setUp(ctx)
		return controller.New(ctx, watch.Typed[*widget](ctx, watch.Namespaces(watch.SystemNamespace(ctx))),
			reconciler.Func[*widget](func(ctx context.Context, w *widget) error {
				text, err := read(ctx, w)
				switch {
				case apierrors.IsNotFound(err):
					text = "absent"
				case meta.IsNoMatchError(err):
					text = "not served"
				case err != nil:
					text = err.Error()
				}
				w.Status.Value = text
				return nil
			}), controller.Backoff(time.Hour, time.Hour))
	})
}

func shows(t *testing.T, rig *testkit.Rig, name, want string) {
	t.Helper()
	clustertest.Eventually(t, name+" to show "+want, func() error {
		if got := rig.Get("Widget", name).Status.Value; got != want {
			return fmt.Errorf("it shows %q", got)
		}
		return nil
	})
}

func setConfigMap(t *testing.T, rig *testkit.Rig, name, text string, set labels.Set) {
	t.Helper()
	c := corev1apply.ConfigMap(name, rig.Namespace).WithData(map[string]string{"text": text}).WithLabels(set)
	testkit.Must(rig.Kube.CoreV1().ConfigMaps(rig.Namespace).Apply(t.Context(), c, metav1.ApplyOptions{FieldManager: "test"}))(t)
}

func deleteConfigMap(t *testing.T, rig *testkit.Rig, name string) {
	t.Helper()
	if err := rig.Kube.CoreV1().ConfigMaps(rig.Namespace).Delete(t.Context(), name, metav1.DeleteOptions{}); err != nil {
		t.Fatal(err)
	}
}

// ignores checks that change does not run the key "a".
func ignores(t *testing.T, rig *testkit.Rig, change func()) {
	t.Helper()
	rig.Settle()
	before := len(rig.Runs("a"))
	change()
	rig.Settle()
	if runs := rig.Runs("a"); len(runs) != before {
		t.Errorf("the key ran again: %+v", runs[before:])
	}
}

func names[T metav1.Object](objects []T, err error) (string, error) {
	var found []string
	for _, obj := range objects {
		found = append(found, obj.GetName())
	}
	return "[" + strings.Join(found, " ") + "]", err
}

func TestAGetIsTrackedUntilTheNextRun(t *testing.T) {
	rig := newRig(t)
	rig.Start(reporter(func(ctx context.Context) reading {
		configMaps := watch.For(ctx, configmapinformer.Get(ctx))
		return func(ctx context.Context, w *widget) (string, error) {
			c, err := configMaps.Get(ctx, w.Namespace, w.Spec.Value)
			if err != nil {
				return "", err
			}
			return fmt.Sprint(c.Data["text"], len(c.ManagedFields)), nil
		}
	}))
	rig.Create("Widget", "a", spec{Value: "first"})
	shows(t, rig, "a", "absent")
	setConfigMap(t, rig, "first", "created", nil)
	shows(t, rig, "a", "created0")
	setConfigMap(t, rig, "first", "changed", nil)
	shows(t, rig, "a", "changed0")
	ignores(t, rig, func() { setConfigMap(t, rig, "second", "other", nil) })

	rig.Patch("Widget", "a", `{"spec":{"value":"second"}}`)
	shows(t, rig, "a", "other0")
	ignores(t, rig, func() { setConfigMap(t, rig, "first", "no longer read", nil) })
	deleteConfigMap(t, rig, "second")
	shows(t, rig, "a", "absent")

	rig.Delete("Widget", "a")
	ignores(t, rig, func() { setConfigMap(t, rig, "second", "too late", nil) })
	if rig.Wire.Watches("configmaps") != 1 || rig.Wire.Watches("services") != 0 {
		t.Errorf("requests = %v, want ConfigMaps watched and Services not", rig.Wire.Requests())
	}
}

func TestAListIsTrackedByItsSelector(t *testing.T) {
	rig := newRig(t)
	rig.Start(reporter(func(ctx context.Context) reading {
		configMaps := watch.For(ctx, configmapinformer.Get(ctx))
		return func(ctx context.Context, w *widget) (string, error) {
			return names(configMaps.List(ctx, w.Namespace, testkit.Must(labels.Parse(w.Spec.Value))(t)))
		}
	}))
	rig.Create("Widget", "a", spec{Value: "tier in (web,db),!canary"})
	shows(t, rig, "a", "[]")
	setConfigMap(t, rig, "z", "", labels.Set{"tier": "web"})
	setConfigMap(t, rig, "y", "", labels.Set{"tier": "db"})
	shows(t, rig, "a", "[y z]")
	ignores(t, rig, func() {
		setConfigMap(t, rig, "x", "", labels.Set{"tier": "web", "canary": ""})
		setConfigMap(t, rig, "w", "", labels.Set{"tier": "cache"})
	})
	setConfigMap(t, rig, "x", "", labels.Set{"tier": "web"})
	shows(t, rig, "a", "[x y z]")
	setConfigMap(t, rig, "y", "", nil)
	shows(t, rig, "a", "[x z]")
	deleteConfigMap(t, rig, "z")
	shows(t, rig, "a", "[x]")
}

func onDemand(kind string) controller.Definition {
	return reporter(func(context.Context) reading {
		return func(ctx context.Context, w *widget) (string, error) {
			if w.Spec.Value == "off" {
				return "off", nil
			}
			return names(watch.For(ctx, watch.Metadata(ctx, testkit.Kind(kind))).List(ctx, w.Namespace, nil))
		}
	})
}

func install(t *testing.T, rig *testkit.Rig, kind string) {
	t.Helper()
	if err := rig.Cluster.Apply(t.Context(), testkit.CRD(kind, true)); err != nil {
		t.Fatal(err)
	}
}

func TestAnInformerOnDemandIsSharedAndStopsWhenUnused(t *testing.T) {
	rig := newRig(t)
	install(t, rig, "Gear")
	rig.Create("Gear", "g", spec{})
	rig.Start(onDemand("Gear")).Caches.Linger = time.Second
	rig.Settle()
	if n := rig.Wire.Watches("gears"); n != 0 {
		t.Fatalf("%d watches before any read", n)
	}
	rig.Create("Widget", "a", spec{})
	rig.Create("Widget", "b", spec{})
	shows(t, rig, "a", "[g]")
	shows(t, rig, "b", "[g]")
	rig.Eventually("one watch for both keys", func() bool { return rig.Wire.Watches("gears") == 1 })

	rig.Delete("Widget", "b")
	rig.Patch("Widget", "a", `{"spec":{"value":"off"}}`)
	rig.Eventually("the watch to end", func() bool { return rig.Wire.Watches("gears") == 0 })
	rig.Create("Gear", "h", spec{})
	rig.Patch("Widget", "a", `{"spec":{"value":"on"}}`)
	shows(t, rig, "a", "[g h]")
}

func TestAnInformerOutlastsItsCRD(t *testing.T) {
	rig := newRig(t)
	// Watches are refused while the test prepares the CRD's return, so the object exists by the first read that works.
	var preparing, exists atomic.Bool
	rig.Wire.Intercept(func(req *http.Request, next http.RoundTripper) (*http.Response, error) {
		if preparing.Load() && strings.HasSuffix(req.URL.Path, "/comets") {
			return &http.Response{StatusCode: http.StatusNotFound, Body: http.NoBody}, nil
		}
		return next.RoundTrip(req)
	})
	rig.Start(reporter(func(context.Context) reading {
		return func(ctx context.Context, w *widget) (string, error) {
			existed := exists.Load()
			_, err := watch.For(ctx, watch.Metadata(ctx, testkit.Kind("Comet"))).Get(ctx, w.Namespace, "c")
			if apierrors.IsNotFound(err) && existed && exists.Load() {
				t.Error("an object that exists was reported absent")
			}
			return "found", err
		}
	}))
	rig.Create("Widget", "a", spec{})
	for range 2 {
		shows(t, rig, "a", "not served")
		if err := rig.Host.Ready(); err != nil {
			t.Errorf("a kind read on demand held the controller up: %v", err)
		}
		preparing.Store(true)
		install(t, rig, "Comet")
		rig.Create("Comet", "c", spec{})
		exists.Store(true)
		preparing.Store(false)
		shows(t, rig, "a", "found")
		exists.Store(false)
		crds := schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}
		if err := rig.Dynamic.Resource(crds).Delete(t.Context(), "comets."+testkit.Group, metav1.DeleteOptions{}); err != nil {
			t.Fatal(err)
		}
	}
}

func TestAnObjectThatDoesNotFitItsTypeIsNamedAndHeals(t *testing.T) {
	rig := newRig(t)
	rig.Start(reporter(func(context.Context) reading {
		return func(context.Context, *widget) (string, error) { return "ran", nil }
	}))
	rig.Create("Widget", "odd", spec{})
	rig.Settle()
	rig.Patch("Widget", "odd", `{"spec":{"count":"many"}}`)
	rig.Eventually("readiness to name the object", func() bool { return strings.Contains(fmt.Sprint(rig.Host.Ready()), "/odd does not fit") })
	rig.Create("Widget", "later", spec{})
	rig.Delete("Widget", "odd")
	shows(t, rig, "later", "ran")
	rig.Settle()
	if n := rig.Logs.FilterMessage("Watching again").Len(); n != 1 {
		t.Errorf("the recovery was logged %d times, want once", n)
	}
}

func TestCachesCanBeNarrowedAndSlimmed(t *testing.T) {
	rig := newRig(t)
	second, third := clustertest.Namespace(t, rig.Cluster), clustertest.Namespace(t, rig.Cluster)
	for _, namespace := range []string{rig.Namespace, second, third} {
		for name, set := range map[string]labels.Set{"in": {"pick": "me"}, "out": nil} {
			testkit.Must(rig.Kube.CoreV1().Secrets(namespace).Create(t.Context(), &corev1.Secret{
				ObjectMeta: metav1.ObjectMeta{Name: name, Labels: set, Annotations: map[string]string{corev1.LastAppliedConfigAnnotation: "password"}},
				StringData: map[string]string{"key": "password"},
			}, metav1.CreateOptions{}))(t)
		}
	}
	var partial watch.Lister[*metav1.PartialObjectMetadata]
	var slim, whole watch.Lister[*corev1.Secret]
	rig.Start(reporter(func(ctx context.Context) reading {
		partial = watch.For(ctx, watch.Metadata(ctx, corev1.SchemeGroupVersion.WithKind("Secret"), watch.Labels("pick=me"), watch.Namespaces(rig.Namespace, second)))
		slim = watch.For(ctx, watch.Typed[*corev1.Secret](ctx, watch.Transform("type", func(s *corev1.Secret) *corev1.Secret { return &corev1.Secret{Type: s.Type} })))
		whole = watch.For(ctx, watch.Typed[*corev1.Secret](ctx, watch.ManagedFields()))
		if _, err := whole.Get(ctx, third, "in"); err == nil || !strings.Contains(err.Error(), "constructor") {
			t.Errorf("a read in the constructor: error = %v", err)
		}
		return nil
	}))
	rig.Settle()

	found := testkit.Must(partial.List(t.Context(), "", nil))(t)
	if len(found) != 2 || slices.ContainsFunc(found, func(m *metav1.PartialObjectMetadata) bool {
		return m.Name != "in" || m.Kind != "Secret" || len(m.Annotations)+len(m.ManagedFields) > 0
	}) {
		t.Errorf("metadata = %+v, want the two picked ones, with no copy of their data", found)
	}
	if _, err := partial.Get(t.Context(), third, "in"); err == nil || apierrors.IsNotFound(err) {
		t.Errorf("a read outside the cached namespaces: error = %v, want a refusal", err)
	}
	full := testkit.Must(whole.Get(t.Context(), third, "in"))(t)
	want := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: third, Name: "in", UID: full.UID, ResourceVersion: full.ResourceVersion}, Type: "Opaque"}
	if diff := cmp.Diff(want, testkit.Must(slim.Get(t.Context(), third, "in"))(t)); diff != "" || len(full.ManagedFields) == 0 {
		t.Errorf("%d managedFields where asked for; transformed (-want +got):\n%s", len(full.ManagedFields), diff)
	}
}

func TestClosingAClusterEndsItsWatchesAndTellsItsReaders(t *testing.T) {
	rig := newRig(t)
	var far *watch.Cluster
	rig.Start(reporter(func(ctx context.Context) reading {
		far = testkit.Must(watch.Connect(ctx, "far", rig.Options().Config))(t)
		return func(ctx context.Context, w *widget) (string, error) {
			return names(watch.For(ctx, watch.Typed[*corev1.ConfigMap](ctx, watch.In(far))).List(ctx, w.Namespace, nil))
		}
	}))
	rig.Create("Widget", "a", spec{})
	shows(t, rig, "a", "[]")
	setConfigMap(t, rig, "c", "", nil)
	shows(t, rig, "a", "[c]")
	far.Close()
	rig.Eventually("the reader to fail and the watch to end", func() bool {
		return strings.Contains(rig.Get("Widget", "a").Status.Value, "has been closed") && rig.Wire.Watches("configmaps") == 0
	})
}
