package children_test

import (
	"errors"
	"net/http"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-dev/trimtab/pkg/children"
	"github.com/trimtab-dev/trimtab/pkg/controller"
	"github.com/trimtab-dev/trimtab/pkg/internal/testkit"
)

func strangers(name string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}, Data: map[string]string{"key": "theirs", "more": "theirs"}}
}

func invitation(owner string) string {
	return `{"metadata":{"annotations":{"trimtab.dev/adopt":"` + owner + `"}}}`
}

func TestAStrangersObjectIsLeftUntilItIsHandedOver(t *testing.T) {
	r := newRig(t)
	was := r.createMap(strangers("a"))
	// No retry comes in time, so the handover must arrive by watch.
	r.start(syncing(named, controller.Backoff(time.Hour, time.Hour)))
	r.Create("Widget", "w", testkit.WidgetSpec{Value: "a"})
	report := r.fails("ConfigMap "+r.Namespace+"/a", "belongs to no one", "kubectl annotate --overwrite configmap a -n "+r.Namespace+" trimtab.dev/adopt=w")
	if _, ok := errors.AsType[*children.ConflictError](report.Err); !ok {
		t.Errorf("%v is no ConflictError", report.Err)
	}
	r.here().wantUntouched(was)
	r.change("")
	r.here().wantUntouched(was)

	r.here().patch("a", invitation("another"))
	r.set("a")
	r.fails("belongs to no one")
	r.here().patch("a", invitation("w"))
	r.succeeds()
	is := r.here().get("a")
	if is.UID != was.UID || is.Data["key"] != "ours" || is.Data["more"] != "theirs" || len(is.OwnerReferences) != 1 || is.Annotations[children.AdoptAnnotation] != "" {
		t.Errorf("after adoption it is %v", is)
	}
}

func TestAChildRecreatedByAStrangerIsNotMergedInto(t *testing.T) {
	r := newRig(t)
	r.begin("1", syncing(func(w *widget) objects {
		cm := configMap("a")
		cm.Data["key"] = w.Spec.Value
		return objects{cm}
	}))
	r.before(http.MethodPatch, "a", func() {
		r.here().delete("a")
		r.createMap(strangers("a"))
	})
	r.set("2")
	r.fails("belongs to no one")
	if is := r.here().get("a"); is.Data["key"] != "theirs" || len(is.Labels) > 0 {
		t.Errorf("the stranger's object is now %v", is)
	}
}

func TestAnotherOwnersChildIsNeverAdopted(t *testing.T) {
	r := newRig(t)
	there := r.elsewhere()
	r.start(syncing(named))
	r.Create("Widget", "first", testkit.WidgetSpec{Value: "a " + there.namespace + "/b"})
	there.await("b")
	r.here().patch("a", invitation("w"))
	there.patch("b", invitation(r.Namespace+"/w"))
	near, far := r.here().get("a"), there.get("b")

	r.Create("Widget", "w", testkit.WidgetSpec{Value: "a " + there.namespace + "/b"})
	r.fails("/a: it already exists and belongs to Widget first", "/b: it already exists and belongs to Widget "+r.Namespace+"/first")
	r.Delete("Widget", "w")
	r.ownerGoes()
	r.here().wantUntouched(near)
	there.wantUntouched(far)
}

func TestARecreatedOwnerIsAnotherOwner(t *testing.T) {
	r := newRig(t)
	there := r.elsewhere()
	list := there.namespace + "/a"
	r.begin(list, syncing(named))
	r.Host.Stop()
	r.Patch("Widget", "w", `{"metadata":{"finalizers":null}}`)
	r.Delete("Widget", "w")
	// The bare name would let an owner of that name in any namespace take the object.
	there.patch("a", invitation("w"))
	was := there.get("a")

	r.begin("", syncing(named))
	r.set(list)
	r.fails("belongs to no one", "trimtab.dev/adopt="+r.Namespace+"/w")
	there.wantUntouched(was)
	there.patch("a", invitation(r.Namespace+"/w"))
	r.succeeds()
	if is := there.get("a"); is.UID != was.UID || is.Labels[ownerLabel] != string(r.Get("Widget", "w").UID) {
		t.Errorf("after adoption it is %v", is)
	}
}

func TestWhatTheOwnerAlreadyControlsNeedsNoHandover(t *testing.T) {
	r := newRig(t)
	cm := strangers("a")
	cm.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(r.Create("Widget", "w", testkit.WidgetSpec{Value: "a"}), testkit.Kind("Widget"))}
	was := r.createMap(cm)
	r.start(syncing(named))
	r.succeeds()
	if is := r.here().get("a"); is.UID != was.UID || is.Data["key"] != "ours" {
		t.Errorf("it is %v", is)
	}
	// The reference is not only ours to drop, since another manager set it too.
	r.here().patch("a", protection)
	r.Eventually("the reference to go", func() bool { return len(r.here().get("a").OwnerReferences) == 0 })
}
