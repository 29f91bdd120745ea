package children_test

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-dev/trimtab/pkg/children"
	"github.com/trimtab-dev/trimtab/pkg/controller"
	"github.com/trimtab-dev/trimtab/pkg/internal/testkit"
)

func unowned(name string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}, Data: map[string]string{"key": "theirs", "more": "theirs"}}
}

func invitation(owner string) string {
	return `{"metadata":{"annotations":{"trimtab.dev/adopt":"` + owner + `"}}}`
}

func TestAnUnownedObjectIsLeftUntilItIsHandedOver(t *testing.T) {
	r := newRig(t)
	was := r.createMap(unowned("a"))
	// No retry comes in time, so the handover must arrive by watch.
	r.start(syncing(named, controller.Backoff(time.Hour, time.Hour)))
	r.Create("Widget", "w", testkit.WidgetSpec{Value: "a"})
	report := r.fails("ConfigMap "+r.Namespace+"/a", "belongs to no one", "kubectl annotate --overwrite configmap a -n "+r.Namespace+" trimtab.dev/adopt=w")
	if _, ok := errors.AsType[*children.ConflictError](report.Err); !ok {
		t.Errorf("%v is not a ConflictError", report.Err)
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

func TestAChildRecreatedByAnotherWriterIsNotMergedInto(t *testing.T) {
	r := newRig(t)
	r.begin("1", syncing(func(w *widget) objects {
		cm := configMap("a")
		cm.Data["key"] = w.Spec.Value
		return objects{cm}
	}))
	r.before(http.MethodPatch, "a", func() {
		r.here().delete("a")
		r.createMap(unowned("a"))
	})
	r.set("2")
	r.fails("belongs to no one")
	if is := r.here().get("a"); is.Data["key"] != "theirs" || len(is.Labels) > 0 {
		t.Errorf("the unowned object is now %v", is)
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

func TestARestoredOwnerTakesItsChildrenBack(t *testing.T) {
	r := newRig(t)
	there := r.elsewhere()
	list := "near " + there.namespace + "/far"
	r.begin(list, syncing(named))
	r.Host.Stop()
	backup := r.here().get("near")
	r.Patch("Widget", "w", `{"metadata":{"finalizers":null}}`)
	r.Delete("Widget", "w")
	_ = r.Kube.CoreV1().ConfigMaps(r.Namespace).Delete(t.Context(), "near", metav1.DeleteOptions{}) // The collector may have.
	backup.ResourceVersion, backup.UID, backup.OwnerReferences, backup.ManagedFields = "", "", nil, nil
	near, far := r.createMap(backup), there.get("far")

	r.start(syncing(named))
	r.Create("Widget", "other", testkit.WidgetSpec{Value: list})
	r.Eventually("another name to be refused", func() bool {
		runs := r.Runs("other")
		return len(runs) > 0 && children.Classify(runs[len(runs)-1].Err).Failed()
	})
	there.wantUntouched(far)
	r.Delete("Widget", "other")
	uid := r.Create("Widget", "w", testkit.WidgetSpec{Value: list}).GetUID()
	r.succeeds()
	for was, is := range map[*corev1.ConfigMap]*corev1.ConfigMap{near: r.here().get("near"), far: there.get("far")} {
		if is.UID != was.UID || is.Labels[ownerLabel] != string(uid) {
			t.Errorf("after the restore it is %v", is)
		}
	}
	r.awaitEvent("Adopted", "ConfigMap "+r.Namespace+"/near")
}

func TestARestoredChildKeepsWhatOthersHadSet(t *testing.T) {
	d := newDriver(t)
	tuning := d.tuning("disk: a")
	d.sync(tuning)
	d.patchAs("provider", tuning, `{"spec":{"other":"bound"}}`)
	d.Host.Stop()
	backup := d.live(tuning)
	d.remove(tuning)
	d.Delete("Widget", "w")
	backup.SetResourceVersion("")
	backup.SetOwnerReferences(nil)
	backup.SetManagedFields(nil)
	testkit.Must(d.client(tuning).Create(t.Context(), backup, metav1.CreateOptions{FieldManager: "kubectl-create"}))(t)
	uid := d.Create("Widget", "w", testkit.WidgetSpec{Value: "1"}).GetUID()
	d.restart()
	d.settles()
	d.sync(d.tuning("bucket: b"))
	d.want(tuning, string(uid), `"spec":{"bucket":"b","other":"bound"}`)
}

func TestManyConflictsTakeOneWatch(t *testing.T) {
	r := newRig(t)
	var names []string
	for i := range 20 {
		names = append(names, r.createMap(unowned(fmt.Sprint("m", i))).Name)
	}
	r.start(syncing(named, controller.Backoff(time.Hour, time.Hour)))
	r.Create("Widget", "w", testkit.WidgetSpec{Value: strings.Join(names, " ")})
	r.fails("m19: it already exists")
	for _, name := range names {
		r.here().patch(name, invitation("w"))
	}
	r.succeeds()
	watches := slices.DeleteFunc(r.Wire.Requests(), func(q testkit.Request) bool {
		return !strings.HasSuffix(q.Path, "/configmaps") || !q.Watch
	})
	// Each child costs a refused create and a read, once as a conflict and once for its adoption, and then two writes.
	if requests := len(r.Wire.Requests()); len(watches) > 4 || requests > 12*len(names) {
		t.Errorf("got %d watches of ConfigMaps and %d requests, want those of two informers", len(watches), requests)
	}
}

func TestAdoptionTakesOverTheInstallersFields(t *testing.T) {
	d := newDriver(t)
	const debug, tcp = "env: [{name: DEBUG, value: '1'}], ", "readinessProbe: {tcpSocket: {port: 80}}"
	installed := workload("replicas: 3, minReadySeconds: 5,", debug+tcp)
	installed.SetAnnotations(map[string]string{children.AdoptAnnotation: "w", "theirs": "stays"})
	testkit.Must(d.client(installed).Create(t.Context(), installed, metav1.CreateOptions{FieldManager: "old-operator"}))(t)
	d.patchAs("injector", installed, `{"spec":{"template":{"metadata":{"annotations":{"injected":"yes"}}}}}`)

	d.sync(workload("", debug+tcp))
	d.want(installed, `"DEBUG"`, `"theirs":"stays"`, `"injected":"yes"`, `"replicas":3`, `!minReadySeconds`)
	d.sync(workload("", tcp))
	d.want(installed, `!DEBUG`)
	d.sync(workload("", "readinessProbe: {httpGet: {port: 80}}"))
	d.want(installed, `"httpGet"`, `!tcpSocket`)
	d.sync(workload("", ""))
	d.want(installed, `!readinessProbe`, `"injected":"yes"`)
}

func TestWhatTheOwnerAlreadyControlsNeedsNoHandover(t *testing.T) {
	r := newRig(t)
	cm := unowned("a")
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
