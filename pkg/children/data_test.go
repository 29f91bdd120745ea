package children_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/trimtab-dev/trimtab/pkg/children"
	"github.com/trimtab-dev/trimtab/pkg/controller"
	"github.com/trimtab-dev/trimtab/pkg/internal/testkit"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
)

func (r *rig) dataHolders() []manifest {
	return []manifest{
		claim("data"),
		parse(`{apiVersion: v1, kind: Namespace, metadata: {name: ` + r.Namespace + `-own}}`),
		parse(`{apiVersion: v1, kind: PersistentVolume, metadata: {name: ` + r.Namespace + `},
			spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteMany], storageClassName: none, hostPath: {path: /none}}}`),
		parse(string(crd("K"+strings.ToLower(rand.Text()[:8])+"x", "v1"))),
	}
}

func asObjects(manifests []manifest, wrap func(reconciler.Object) reconciler.Object) (list objects) {
	for _, m := range manifests {
		list = append(list, wrap(m))
	}
	return list
}

func asIs(obj reconciler.Object) reconciler.Object { return obj }

func TestWhatHoldsDataIsRetained(t *testing.T) {
	d := newDriver(t)
	holders, uids := d.dataHolders(), map[manifest]types.UID{}
	d.sync(asObjects(holders, asIs)...)
	for _, obj := range holders {
		uids[obj] = d.live(obj).GetUID()
	}
	intact := func() {
		t.Helper()
		for obj, uid := range uids {
			d.want(obj, string(uid), "!ownerReferences")
		}
	}
	d.sync()
	d.outcomes(slices.Repeat([]children.Outcome{children.Retained}, 4)...)
	d.awaitEvent("Retained", "kubectl annotate persistentvolumeclaim data -n "+d.Namespace+" trimtab.dev/prune=enabled")
	intact()

	resized := claim("data")
	resized.Object["spec"].(map[string]any)["accessModes"] = []any{"ReadWriteMany"}
	d.list(children.Replaceable(resized))
	d.outcomes(children.Immutable, children.Retained, children.Retained, children.Retained)

	d.Delete("Widget", "w")
	d.ownerGoes()
	intact()
	if owner, ok := children.OwnerOf(d.live(holders[0])); !ok || owner.Name != "w" || owner.UID != "" {
		t.Errorf("a retained object has the owner %+v", owner)
	}
	d.Create("Widget", "w", testkit.WidgetSpec{Value: "0"})
	d.sync(asObjects(holders, asIs)...)
	intact()

	d.sync(prunable(holders[0]), prunable(holders[1]), holders[2], holders[3])
	d.patchAs("person", holders[2], `{"metadata":{"annotations":{"trimtab.dev/prune":"enabled"}}}`)
	d.sync(children.Delete(holders[3]))
	for _, obj := range holders {
		d.wantDeleted(obj)
	}
	d.awaitEvent("Pruned", "PersistentVolumeClaim "+d.Namespace+"/data")
}

func TestARetainedClaimCanBeHandedToAnotherOwner(t *testing.T) {
	d := newDriver(t)
	d.sync(claim("data"))
	uid := d.live(claim("data")).GetUID()
	d.patchAs("person", claim("data"), invitation("next"))
	next := d.Create("Widget", "next", testkit.WidgetSpec{Value: "1"}).GetUID()
	d.Settle()
	d.want(claim("data"), "!"+string(next))
	d.list()
	d.Eventually("the handover", func() bool { return d.live(claim("data")).GetLabels()[ownerLabel] == string(next) })
	d.wantUID(claim("data"), uid)
}

// The release gave claims an ownerReference.
func TestAClaimLosesTheReferenceThatItHad(t *testing.T) {
	d := newDriver(t)
	d.sync(claim("listed"), claim("held"), claim("left"))
	d.Host.Stop()
	for _, name := range []string{"listed", "held", "left"} {
		d.patchAs("widgets", claim(name), fmt.Sprintf(`{"metadata":{"ownerReferences":[
			{"apiVersion":"test.trimtab.dev/v1","kind":"Widget","name":"w","uid":%q,"controller":true}]}}`, d.Get("Widget", "w").UID))
	}
	d.list(claim("listed"), children.Hold(claim("held")))
	d.restart()
	d.settles()
	for _, name := range []string{"listed", "held", "left"} {
		d.want(claim(name), "!ownerReferences")
	}
}

// passwords generates one unless Peek finds it, and copies it into a ConfigMap that is listed first.
func passwords() controller.Definition {
	return define("widgets", func(ctx context.Context) fn {
		set := children.NewSet(ctx, "main", &corev1.Secret{}, &corev1.ConfigMap{})
		return func(ctx context.Context, w *widget) error {
			secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "s"}, Data: map[string][]byte{"password": []byte(rand.Text())}}
			live, err := set.Peek(ctx, w, secret)
			if err != nil || w.Spec.Value == "peek" {
				return err
			}
			if found, ok := children.Get[*corev1.Secret](live, "s"); ok {
				secret.Data = found.Data
			}
			derived := configMap("derived")
			derived.Data["key"] = string(secret.Data["password"])
			_, err = set.Sync(ctx, w, children.SetOnce(derived), secret)
			return err
		}
	})
}

func TestSyncWritesNothingFromAWrongAbsence(t *testing.T) {
	existing := func(r *rig) {
		testkit.Must(r.Kube.CoreV1().Secrets(r.Namespace).Create(r.t.Context(), &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Name: "s", OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(r.Get("Widget", "w"), testkit.Kind("Widget"))}},
			StringData: map[string]string{"password": "in use"},
		}, metav1.CreateOptions{}))(r.t)
	}
	kept := func(r *rig) {
		r.t.Helper()
		r.succeeds()
		secret := testkit.Must(r.Kube.CoreV1().Secrets(r.Namespace).Get(r.t.Context(), "s", metav1.GetOptions{}))(r.t)
		if string(secret.Data["password"]) != "in use" || secret.Labels[ownerLabel] == "" {
			r.t.Errorf("the Secret is %v", secret)
		}
	}
	t.Run("made by the code before", func(t *testing.T) {
		r := newRig(t)
		r.Create("Widget", "w", testkit.WidgetSpec{})
		existing(r)
		r.start(passwords())
		if kept(r); r.here().get("derived").Data["key"] != "in use" {
			t.Errorf("the copy is %v", r.here().get("derived"))
		}
	})
	t.Run("restored after an earlier Peek", func(t *testing.T) {
		r := newRig(t)
		r.begin("peek", passwords())
		existing(r)
		r.set("sync")
		if kept(r); r.here().get("derived").Data["key"] != "in use" {
			t.Errorf("the copy is %v", r.here().get("derived"))
		}
	})
	t.Run("restored as it is created", func(t *testing.T) {
		r := newRig(t)
		r.before(http.MethodPatch, "s", func() { existing(r) })
		r.begin("", passwords())
		kept(r)
	})
}

func TestSetOnce(t *testing.T) {
	d := newDriver(t)
	secret := func(data string) manifest {
		return parse(`{apiVersion: v1, kind: Secret, metadata: {name: s, annotations: {trimtab.dev/adopt: w}}, stringData: {` + data + `}}`)
	}
	s := secret("old: a")
	testkit.Must(d.client(s).Create(t.Context(), s, metav1.CreateOptions{}))(t)
	d.sync(children.SetOnce(secret("old: x, new: b")))
	d.want(s, `"old":"YQ=="`, `"new":"Yg=="`)
	writes := d.writesTo("s")
	d.sync(children.SetOnce(secret("old: y1, new: y2")))
	if got := d.writesTo("s") - writes; got > 0 {
		t.Errorf("other values cost %d writes", got)
	}
	d.sync(children.SetOnce(secret("old: z, new: z, user: c"), "stringData.old", "data.new"))
	d.want(s, `"old":"YQ=="`, `"new":"Yg=="`, `"user":"Yw=="`)
	d.staysQuiet(s)

	retyped := secret("old: z, new: z")
	retyped.Object["type"] = "example.com/other"
	d.list(children.Replaceable(children.SetOnce(retyped)))
	d.outcomes(children.Immutable)
	d.want(s, `"old":"YQ=="`)
}

func TestKubectlReplaceOnTheOwnerLeaksNothing(t *testing.T) {
	for _, down := range []bool{false, true} {
		t.Run(fmt.Sprint("down ", down), func(t *testing.T) {
			r := newRig(t)
			there := r.elsewhere()
			definition := func() controller.Definition {
				return syncing(func(w *widget) objects {
					if w.Spec.Value == "a" {
						return named(w)
					}
					return append(named(w), service("s"))
				})
			}
			replace := func(value string) {
				if down {
					r.Host.Stop()
					defer r.start(definition())
				}
				r.Eventually("the replacement", func() bool {
					file := parse(`{apiVersion: test.trimtab.dev/v1, kind: Widget, metadata: {name: w}, spec: {value: "` + value + `"}}`)
					file.SetResourceVersion(r.Get("Widget", "w").ResourceVersion)
					_, err := r.Objects("Widget").Update(t.Context(), file, metav1.UpdateOptions{})
					return err == nil
				})
			}
			r.begin("a "+there.namespace+"/far", definition())
			replace("a " + there.namespace + "/far")
			r.Eventually("the finalizer to be restored", func() bool { return len(r.Get("Widget", "w").Finalizers) == 1 })
			replace("a")
			there.await()
			r.succeeds()
			if _, err := r.Kube.CoreV1().Services(r.Namespace).Get(t.Context(), "s", metav1.GetOptions{}); !apierrors.IsNotFound(err) {
				t.Errorf("the Service was not pruned: %v", err)
			}
			r.wantNoInventory()
		})
	}
}

func TestOrphaningIsSeenAfterAnOutageWithNoChildNearby(t *testing.T) {
	r := newRig(t)
	r.needsCollector()
	there := r.elsewhere()
	r.begin(there.namespace+"/far", syncing(named))
	r.Host.Stop()
	r.deleteWidget("w", metav1.DeletePropagationOrphan)
	r.Eventually("the collector to finish", func() bool { return len(r.Get("Widget", "w").Finalizers) == 1 })
	r.start(syncing(named))
	r.ownerGoes()
	there.wantFree("far")
	if records := testkit.Must(r.Kube.AppsV1().ControllerRevisions(r.Namespace).List(t.Context(), metav1.ListOptions{}))(t).Items; len(records) > 0 {
		t.Errorf("the record was left: %v", records)
	}
}

func TestAControllerThatMayNotKeepRecordsWorksWithout(t *testing.T) {
	r := newRig(t)
	there := r.elsewhere()
	r.refuseRecords()
	r.begin(there.namespace+"/a "+there.namespace+"/b", syncing(named))
	r.change(there.namespace + "/a")
	there.want("a")
	requests := len(r.Wire.Requests())
	r.change(there.namespace + "/a ")
	if got := r.Wire.Requests()[requests:]; len(got) > 1 {
		t.Errorf("a settled owner made the requests %+v, want only its status", got)
	}
	r.Delete("Widget", "w")
	r.ownerGoes()
	there.want()
}

func TestADeletionFinishesWithoutThePermissionToProtect(t *testing.T) {
	for _, wish := range []string{"unreachable", "all"} {
		t.Run(wish, func(t *testing.T) {
			r := newRig(t)
			r.needsCollector()
			there := r.elsewhere()
			there.grant(r.Namespace, "deployer")
			revoke := r.here().grant(r.Namespace, "deployer")
			r.begin("near "+there.namespace+"/far", impersonating())
			r.Host.Stop()
			revoke()
			r.here().patch("near", protection)
			r.Delete("Widget", "w")
			r.start(impersonating())
			r.fails("releasing ConfigMap "+r.Namespace+"/near", "trimtab.dev/orphan=unreachable")
			r.Patch("Widget", "w", `{"metadata":{"annotations":{"trimtab.dev/orphan":"`+wish+`"}}}`)
			r.ownerGoes()
			if near := r.here().get("near"); len(near.OwnerReferences) > 0 || near.DeletionTimestamp != nil {
				t.Errorf("the protected child is %+v", near.ObjectMeta)
			}
		})
	}
}

func TestAHookOrdersTheCleanUp(t *testing.T) {
	ordered := func() controller.Definition {
		return define("widgets", func(ctx context.Context) fn {
			set := children.NewSet(ctx, "main").WithFinalizer()
			set.BeforeCleanup(func(ctx context.Context, owner reconciler.Object) error {
				live, err := set.Sync(ctx, owner, children.Hold(configMap("operator")))
				if err == nil && slices.ContainsFunc(live, func(c children.Child) bool { return c.Outcome == children.Deleting }) {
					err = reconciler.Permanent(errors.New("the database is still there"))
				}
				return err
			})
			return func(ctx context.Context, w *widget) error {
				_, err := set.Sync(ctx, w, named(w)...)
				return err
			}
		})
	}
	r := newRig(t)
	r.needsCollector()
	r.begin("operator database", ordered())
	r.here().patch("database", `{"metadata":{"finalizers":["example.com/slow"]}}`)
	r.Delete("Widget", "w")
	r.fails("the database is still there")
	r.here().want("database", "operator")
	r.here().patch("database", `{"metadata":{"finalizers":null}}`)
	r.ownerGoes()
	r.here().await()
}

func TestSyncLeavesItsOwnerAlone(t *testing.T) {
	r := newRig(t)
	there := r.elsewhere()
	r.begin(there.namespace+"/far", define("widgets", func(ctx context.Context) fn {
		set := children.NewSet(ctx, "main")
		return func(ctx context.Context, w *widget) error {
			was := w.DeepCopyObject()
			_, err := set.Sync(ctx, w, named(w)...)
			if diff := cmp.Diff(was, w); diff != "" || err == nil && !set.Tracks(w) {
				t.Errorf("tracked: %t; Sync changed the owner:\n%s", set.Tracks(w), diff)
			}
			return err
		}
	}))
	if w := r.Get("Widget", "w"); w.Annotations[inventory] == "" || len(w.Finalizers) != 1 {
		t.Errorf("the stored owner is %+v", w.ObjectMeta)
	}
}
