package children_test

import (
	"context"
	"net/http"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-dev/trimtab/pkg/children"
	"github.com/trimtab-dev/trimtab/pkg/controller"
	"github.com/trimtab-dev/trimtab/pkg/internal/testkit"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

func TestAnOutdatedOwnerWithNoGenerationPrunesNothing(t *testing.T) {
	r := newRig(t)
	r.start(controller.Define("widgets", func(ctx context.Context) (*controller.Controller, error) {
		set := children.NewSet(ctx, "main", &corev1.ConfigMap{})
		owners := watch.Typed[*corev1.ConfigMap](ctx, watch.Namespaces(watch.SystemNamespace(ctx)))
		return controller.New(ctx, owners, reconciler.Func[*corev1.ConfigMap](func(ctx context.Context, cm *corev1.ConfigMap) error {
			_, err := set.Sync(ctx, cm, named(&widget{Spec: testkit.WidgetSpec{Value: cm.Data["list"]}})...)
			return err
		}))
	}))
	list := func(names string) { r.here().patch("w", `{"data":{"list":"`+names+`"}}`) }
	r.createMap(configMap("w"))
	list("a")
	r.here().await("a", "w")
	r.succeeds()
	was := r.here().get("a")
	happened := r.before(http.MethodPatch, "b", func() { list("a b") })
	list("b")
	r.Eventually("the owner to change during a run", happened)
	r.succeeds()
	r.here().wantUntouched(was)
	list("b")
	r.here().await("b", "w")
}

func TestAChildWithASecondOwnerOutlastsASlowCleanUp(t *testing.T) {
	r := newRig(t)
	there := r.elsewhere()
	r.begin("alone shared "+there.namespace+"/far", syncing(named))
	keeper := r.createMap(configMap("keeper"))
	shared := r.here().get("shared")
	shared.OwnerReferences = append(shared.OwnerReferences, metav1.OwnerReference{APIVersion: "v1", Kind: "ConfigMap", Name: keeper.Name, UID: keeper.UID})
	testkit.Must(r.Kube.CoreV1().ConfigMaps(r.Namespace).Update(t.Context(), shared, metav1.UpdateOptions{}))(t)

	there.patch("far", `{"metadata":{"finalizers":["example.com/slow"]}}`)
	r.Delete("Widget", "w")
	r.fails("waiting for ConfigMap " + there.namespace + "/far")
	there.patch("far", `{"metadata":{"finalizers":null}}`)
	r.ownerGoes()
	r.here().want("keeper", "shared")
}

func TestANamespaceStaysForTheChildOfAFormerSet(t *testing.T) {
	r := newRig(t)
	there := shelf{t, r.Kube, r.Namespace + "-own"}
	release := func(sets ...string) controller.Definition {
		return define("widgets", func(ctx context.Context) fn {
			spaces := children.NewSet(ctx, "spaces")
			var others []*children.Set
			for _, name := range sets {
				others = append(others, children.NewSet(ctx, name))
			}
			return func(ctx context.Context, w *widget) error {
				var list objects
				if w.Spec.Value != "" {
					list = objects{prunable(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: there.namespace}})}
				}
				_, err := spaces.Sync(ctx, w, list...)
				for _, set := range others {
					if err == nil {
						_, err = set.Sync(ctx, w, named(w)...)
					}
				}
				return err
			}
		})
	}
	deleted := func() bool {
		for _, w := range r.Wire.Writes() {
			if w.Method == http.MethodDelete {
				return true
			}
		}
		return false
	}
	r.begin(there.namespace+"/data", release("former"))
	there.patch("data", protection)
	r.Host.Stop()
	r.set("")
	r.start(release())
	r.succeeds()
	if deleted() {
		t.Fatal("the Namespace was deleted with a protected child in it")
	}
	there.delete("data")
	r.Eventually("the empty Namespace to be pruned", deleted)
}

// The release, and a controller with its permissions, have no record that would tell.
func TestWithoutARecordAChildThatLostItsReferenceTellsOfOrphaning(t *testing.T) {
	r := newRig(t)
	there := r.elsewhere()
	r.refuseRecords()
	r.begin("near "+there.namespace+"/far", syncing(named))
	r.Host.Stop()
	r.here().patch("near", `{"metadata":{"ownerReferences":null}}`)
	r.Delete("Widget", "w")
	r.start(syncing(named))
	r.ownerGoes()
	there.wantFree("far")
	r.awaitEvent("ChildrenLeft", "has no ownerReference")
}

func TestWithARecordAChildThatLostItsReferenceIsDeleted(t *testing.T) {
	r := newRig(t)
	there := r.elsewhere()
	r.begin("near "+there.namespace+"/far", syncing(named))
	r.Host.Stop()
	r.here().patch("near", `{"metadata":{"ownerReferences":null}}`)
	r.Delete("Widget", "w")
	r.start(syncing(named))
	r.ownerGoes()
	there.want()
	r.here().want()
}
