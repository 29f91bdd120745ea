package children_test

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/trimtab-dev/trimtab/pkg/children"
	"github.com/trimtab-dev/trimtab/pkg/controller"
	"github.com/trimtab-dev/trimtab/pkg/internal/testkit"
)

func TestPrunesOnlyWhatIsNoLongerListedOrHeld(t *testing.T) {
	r := newRig(t)
	r.begin("a b c", syncing(named))
	r.Create("Widget", "neighbour", testkit.WidgetSpec{Value: "n"})
	r.here().await("a", "b", "c", "n")
	held := r.here().get("b")
	r.change("a ?b ?d")
	r.here().want("a", "b", "n")
	r.here().wantUntouched(held)
	r.wantNoInventory()
	r.change("")
	r.here().want("n")
}

func TestHoldMatching(t *testing.T) {
	r := newRig(t)
	r.begin("", syncing(func(w *widget) objects {
		if w.Spec.Value == "hold" {
			return objects{children.HoldMatching(labels.SelectorFromSet(labels.Set{"part": "db"}))}
		}
		db := configMap("db")
		db.Labels = map[string]string{"part": "db"}
		return objects{db, configMap("web")}
	}))
	r.change("hold")
	r.here().want("db")
}

// twoSets splits the Widget's value at "|". A half that is "skip" is not synced, and one that is "fail" ends the run.
func twoSets() controller.Definition {
	return define("widgets", func(ctx context.Context) fn {
		sets := []*children.Set{children.NewSet(ctx, "one", &corev1.ConfigMap{}), children.NewSet(ctx, "two")}
		return func(ctx context.Context, w *widget) error {
			for i, half := range strings.Split(w.Spec.Value, "|") {
				if half == "fail" {
					return errors.New("no list")
				}
				if half == "skip" {
					continue
				}
				if _, err := sets[i].Sync(ctx, w, named(&widget{Spec: testkit.WidgetSpec{Value: half}})...); err != nil {
					return err
				}
			}
			return nil
		}
	})
}

func TestSetsAreApartAndAChildCanMove(t *testing.T) {
	r := newRig(t)
	r.begin("a x|b", twoSets())
	uid := r.here().get("x").UID
	r.change("x|skip")
	r.here().want("b", "x")

	r.set("|fail")
	r.fails("no list")
	r.here().want("b", "x")
	r.change("|b x")
	r.change("skip|b x")
	r.set("x|b x")
	r.fails(`both the sets "one" and "two"`)
	r.change("x|")
	r.here().want("x")
	r.wantNoInventory()
	if got := r.here().get("x").UID; got != uid {
		t.Errorf("the child was made anew as it moved: UID %s, was %s", got, uid)
	}
}

func TestTwoControllersOfOneOwner(t *testing.T) {
	r := newRig(t)
	there := r.elsewhere()
	other := define("other", func(ctx context.Context) fn {
		set := children.NewSet(ctx, "main", &corev1.ConfigMap{})
		return func(ctx context.Context, w *widget) error {
			_, err := set.Sync(ctx, w, named(&widget{Spec: testkit.WidgetSpec{Value: "theirs " + there.namespace + "/theirs"}})...)
			return err
		}
	})
	r.begin("a "+there.namespace+"/a", syncing(named), other)
	r.change("")
	r.here().want("theirs")
	there.want("theirs")

	r.here().patch("theirs", `{"metadata":{"annotations":{"trimtab.dev/adopt":"w"}}}`)
	r.set("theirs")
	r.fails("belongs to the controller other of the same Widget")
	r.Delete("Widget", "w")
	r.ownerGoes()
	there.want()
}

func TestAKindIsRecordedFirstAndPrunedAfterARestart(t *testing.T) {
	r := newRig(t)
	undeclared := func() controller.Definition {
		return syncing(func(w *widget) objects {
			if w.Spec.Value == "" {
				return nil
			}
			return objects{service("s")}
		})
	}
	r.begin("", undeclared())
	var recorded string
	r.before(http.MethodPatch, "s", func() { recorded = r.Get("Widget", "w").Annotations[inventory] })
	r.change("service")
	if w := r.Get("Widget", "w"); !strings.Contains(recorded, "v1 Service") || len(w.Finalizers) > 0 {
		t.Errorf("before the create, the inventory was %q; the finalizers are %v", recorded, w.Finalizers)
	}
	r.Host.Stop()
	r.set("")
	r.start(undeclared())
	r.succeeds()
	if _, err := r.Kube.CoreV1().Services(r.Namespace).Get(t.Context(), "s", metav1.GetOptions{}); !apierrors.IsNotFound(err) {
		t.Errorf("the Service was not pruned: %v", err)
	}
	r.wantNoInventory()
}

func TestTheOldStaysUntilTheNewExists(t *testing.T) {
	r := newRig(t)
	r.begin("old", syncing(named))
	r.set("Invalid_Name new")
	r.fails("Invalid_Name")
	r.here().want("new", "old")

	r.here().patch("new", `{"metadata":{"finalizers":["example.com/slow"]}}`)
	r.here().delete("new")
	r.change("new")
	r.here().want("new", "old")
	r.here().patch("new", `{"metadata":{"finalizers":null}}`)
	r.here().await("new")
}

func TestCopiesAndObjectsThatLostTheirLabelAreNotPruned(t *testing.T) {
	r := newRig(t)
	there := r.elsewhere()
	r.begin("a b taken "+there.namespace+"/a", syncing(named))
	backup := func(s shelf) *corev1.ConfigMap {
		cm := s.get("a")
		cm.Name, cm.ResourceVersion, cm.UID = "backup", "", ""
		return s.create(cm)
	}
	near, far := backup(r.here()), backup(there)
	r.Host.Stop()
	r.here().patch("b", `{"metadata":{"labels":null}}`)
	r.here().patch("taken", `{"metadata":{"ownerReferences":[{"apiVersion":"v1","kind":"ConfigMap","name":"backup","controller":true,"uid":"`+string(near.UID)+`"}]}}`)
	r.set("")
	r.start(syncing(named))
	r.succeeds()
	r.here().want("b", "backup", "taken")
	r.here().wantUntouched(near)
	there.wantUntouched(far)
	r.wantNoInventory()
}

func TestWhatChangesBetweenCacheAndDeleteIsJudgedAgain(t *testing.T) {
	for name, interfere := range map[string]func(shelf){
		"recreated": func(s shelf) { s.delete("a"); s.create(configMap("a")) },
		"protected": func(s shelf) { s.patch("a", protection) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.begin("a b", syncing(named))
			happened := r.before(http.MethodDelete, "a", func() { interfere(r.here()) })
			r.change("")
			if r.here().want("a"); !happened() || len(r.here().get("a").OwnerReferences) > 0 {
				t.Errorf("interfered: %v; the object is %v", happened(), r.here().get("a"))
			}
		})
	}
}

func TestAnOutdatedOwnerPrunesNothing(t *testing.T) {
	r := newRig(t)
	r.begin("a", syncing(named))
	was := r.here().get("a")
	happened := r.before(http.MethodPatch, "b", func() { r.set("a b") })
	r.change("b")
	if r.here().wantUntouched(was); !happened() {
		t.Error("the owner did not change during the run")
	}
}

func TestAnOwnerWithOutdatedAnnotationsPrunesNothing(t *testing.T) {
	r := newRig(t)
	r.begin("a", syncing(func(w *widget) objects {
		return append(named(w), named(&widget{Spec: testkit.WidgetSpec{Value: w.Annotations["also"]}})...)
	}))
	was := r.here().get("a")
	happened := r.before(http.MethodPatch, "b", func() { r.Patch("Widget", "w", `{"metadata":{"annotations":{"also":"a"}}}`) })
	r.change("b")
	if r.here().wantUntouched(was); !happened() {
		t.Error("the owner did not change during the run")
	}
}

func TestProtectionStopsPruningUntilItIsLifted(t *testing.T) {
	r := newRig(t)
	r.begin("a", syncing(named))
	r.here().patch("a", protection)
	r.change("")
	r.here().want("a")
	r.here().patch("a", `{"metadata":{"annotations":{"trimtab.dev/prune":null}}}`)
	r.here().await()
}

func crd(kind string, versions ...string) []byte {
	var items []string
	for i, version := range versions {
		name, unserved := strings.CutPrefix(version, "-")
		flag := map[bool]string{true: "true", false: "false"}
		items = append(items, `{name: `+name+`, served: `+flag[!unserved]+`, storage: `+flag[i == 0]+
			`, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}`)
	}
	plural := strings.ToLower(kind) + "s"
	return []byte("---\n{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: " + plural + ".test.trimtab.dev}, " +
		"spec: {group: test.trimtab.dev, scope: Namespaced, names: {kind: " + kind + ", plural: " + plural + "}, versions: [" + strings.Join(items, ",") + "]}}")
}

func TestVersionsAndCRDsComeAndGo(t *testing.T) {
	r := newRig(t)
	install := func(versions ...string) {
		if err := r.Cluster.Apply(t.Context(), crd("Sprocket", versions...)); err != nil {
			t.Fatal(err)
		}
	}
	sprockets := func() controller.Definition {
		return syncing(func(w *widget) objects {
			if w.Spec.Value == "" {
				return nil
			}
			return objects{parse(`{apiVersion: test.trimtab.dev/` + w.Spec.Value + `, kind: Sprocket, metadata: {name: s}}`)}
		})
	}
	r.start(sprockets())
	r.Create("Widget", "w", testkit.WidgetSpec{Value: "v1"})
	r.fails("does not serve Sprocket")
	install("v1", "v2")
	r.succeeds()
	uid := r.Get("Sprocket", "s").UID
	r.change("v2")
	if s := r.Get("Sprocket", "s"); s.UID != uid || s.ManagedFields[0].APIVersion != "test.trimtab.dev/v2" {
		t.Errorf("after a change of version it is %+v, want the UID %s", s.ObjectMeta, uid)
	}

	r.Host.Stop()
	install("v1", "-v2")
	r.Eventually("v2 to go", func() bool {
		_, err := r.Kube.Discovery().ServerResourcesForGroupVersion("test.trimtab.dev/v2")
		return err != nil
	})
	r.set("")
	r.start(sprockets())
	r.succeeds()
	if _, err := r.Objects("Sprocket").Get(t.Context(), "s", metav1.GetOptions{}); !apierrors.IsNotFound(err) {
		t.Errorf("a child whose recorded version is no longer served was not pruned: %v", err)
	}

	r.change("v1")
	testkit.Must(r.Kube.CoreV1().RESTClient().Delete().AbsPath("/apis/apiextensions.k8s.io/v1/customresourcedefinitions/sprockets.test.trimtab.dev").DoRaw(t.Context()))(t)
	r.fails("does not serve")
	r.change("")
	r.wantNoInventory()
}

func TestNamespacesAndCRDsGoFirstAndLast(t *testing.T) {
	r := newRig(t)
	there := shelf{t, r.Kube, r.Namespace + "-own"}
	r.begin("cog crd map ns", syncing(func(w *widget) (list objects) {
		cm := configMap("a")
		cm.Namespace = there.namespace
		all := map[string]objects{
			"cog": {parse(`{apiVersion: test.trimtab.dev/v1, kind: Cog, metadata: {name: c}}`)},
			"crd": {prunable(parse(string(crd("Cog", "v1"))))},
			"map": {cm},
			"ns":  {prunable(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: there.namespace}})},
		}
		for word := range strings.FieldsSeq(w.Spec.Value) {
			list = append(list, all[word]...)
		}
		return list
	}))
	for _, run := range r.Runs("w") {
		if run.Result.Failed() {
			t.Errorf("a run failed: %v", run.Err)
		}
	}
	deletes := func() (paths []string) {
		for _, w := range r.Wire.Writes() {
			if w.Method == http.MethodDelete {
				paths = append(paths, w.Path[strings.LastIndex(w.Path, "/")+1:])
			}
		}
		return paths
	}
	r.change("cog map")
	there.patch("a", protection)
	r.change("cog")
	if got := deletes(); len(got) > 0 {
		t.Fatalf("deleted %v, which hold a listed and a protected child", got)
	}
	r.Delete("Widget", "w")
	r.ownerGoes()
	there.want("a")
	if got := deletes(); !slices.Contains(got, "cogs.test.trimtab.dev") || slices.Contains(got, there.namespace) {
		t.Errorf("deleted %v, want the CRD and not the Namespace", got)
	}
}
