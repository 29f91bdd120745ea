package children_test

import (
	"context"
	"net/http"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-dev/trimtab/pkg/children"
	"github.com/trimtab-dev/trimtab/pkg/controller"
	"github.com/trimtab-dev/trimtab/pkg/internal/testkit"
)

func (s shelf) wantFree(name string) {
	s.t.Helper()
	if cm := s.get(name); len(cm.OwnerReferences) > 0 || cm.Labels[ownerLabel] != "" || cm.DeletionTimestamp != nil {
		s.t.Errorf("%s is still tied to its owner: %+v", name, cm.ObjectMeta)
	}
}

func TestChildrenGoWithTheirOwner(t *testing.T) {
	r := newRig(t)
	r.needsCollector()
	there := r.elsewhere()
	r.begin("near", syncing(func(w *widget) objects {
		if w.Spec.Value == "near" {
			return named(w)
		}
		return append(named(w), &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: r.Namespace, Namespace: "ignored"}})
	}))
	r.wantNoInventory()
	var finalizers []string
	r.before(http.MethodPatch, "far", func() { finalizers = r.Get("Widget", "w").Finalizers })
	r.change("near " + there.namespace + "/far")
	role := testkit.Must(r.Kube.RbacV1().ClusterRoles().Get(t.Context(), r.Namespace, metav1.GetOptions{}))(t)
	if !slices.Equal(finalizers, []string{inventory}) || len(role.OwnerReferences)+len(there.get("far").OwnerReferences) > 0 {
		t.Errorf("before the create the finalizers were %v; the owners are %v and %v", finalizers, role.OwnerReferences, there.get("far").OwnerReferences)
	}

	there.patch("far", `{"metadata":{"finalizers":["example.com/slow"]}}`)
	r.Delete("Widget", "w")
	r.fails("waiting for ConfigMap " + there.namespace + "/far")
	// What the slow one may be waiting for goes meanwhile.
	r.here().await()
	there.patch("far", `{"metadata":{"finalizers":null}}`)
	r.ownerGoes()
	there.want()
	if _, err := r.Kube.RbacV1().ClusterRoles().Get(t.Context(), r.Namespace, metav1.GetOptions{}); !apierrors.IsNotFound(err) {
		t.Errorf("the ClusterRole outlived its owner: %v", err)
	}
}

func TestProtectionOutlastsTheOwner(t *testing.T) {
	t.Run("with no finalizer, even while runs fail before their sync", func(t *testing.T) {
		r := newRig(t)
		r.needsCollector()
		r.begin("a b|", twoSets())
		r.set("fail")
		r.fails("no list")
		r.here().patch("a", protection)
		r.Eventually("the reference to go", func() bool { return len(r.here().get("a").OwnerReferences) == 0 })
		r.Delete("Widget", "w")
		r.here().await("a")
	})
	t.Run("added after the deletion, while the controller is down", func(t *testing.T) {
		r := newRig(t)
		r.needsCollector()
		guarded := define("widgets", func(ctx context.Context) fn {
			set := children.NewSet(ctx, "main", &corev1.ConfigMap{}).WithFinalizer()
			return func(ctx context.Context, w *widget) error {
				_, err := set.Sync(ctx, w, named(w)...)
				return err
			}
		})
		r.begin("a b", guarded)
		r.Host.Stop()
		r.Delete("Widget", "w")
		r.here().patch("a", protection)
		r.start(guarded)
		r.here().await("a")
		r.here().wantFree("a")
	})
	t.Run("added as the delete is sent", func(t *testing.T) {
		r := newRig(t)
		there := r.elsewhere()
		r.begin(there.namespace+"/a "+there.namespace+"/b", syncing(named))
		r.before(http.MethodDelete, "a", func() { there.patch("a", protection) })
		r.Delete("Widget", "w")
		r.ownerGoes()
		there.want("a")
		there.wantFree("a")
	})
}

func TestOrphanPropagationLeavesEveryChild(t *testing.T) {
	collected := func(r *rig) {
		r.Eventually("the collector to finish", func() bool {
			return !slices.Contains(r.Get("Widget", "w").Finalizers, metav1.FinalizerOrphanDependents)
		})
	}
	t.Run("when no run sees the orphan finalizer", func(t *testing.T) {
		r := newRig(t)
		r.needsCollector()
		there := r.elsewhere()
		r.begin(there.namespace+"/far", syncing(named))
		busy, resume := make(chan struct{}), make(chan struct{})
		r.before(http.MethodPatch, "far", func() { close(busy); <-resume })
		there.patch("far", `{"data":null}`)
		<-busy
		r.deleteWidget("w", metav1.DeletePropagationOrphan)
		collected(r)
		close(resume)
		r.ownerGoes()
		there.wantFree("far")
	})
	t.Run("while the controller is down", func(t *testing.T) {
		r := newRig(t)
		r.needsCollector()
		there := r.elsewhere()
		r.begin("near "+there.namespace+"/far", syncing(named))
		r.Host.Stop()
		r.deleteWidget("w", metav1.DeletePropagationOrphan)
		collected(r)
		r.start(syncing(named))
		r.ownerGoes()
		r.here().wantFree("near")
		there.wantFree("far")
	})
	t.Run("when the owner's cache lags", func(t *testing.T) {
		r := newRig(t)
		r.needsCollector()
		r.begin("near", syncing(named))
		release := r.Wire.Lag("widgets")
		defer release()
		r.deleteWidget("w", metav1.DeletePropagationOrphan)
		r.fails("the owner has changed")
		r.ownerGoes()
		if refs := r.here().get("near").OwnerReferences; len(refs) > 0 {
			t.Errorf("the reference was put back: %v", refs)
		}
	})
	t.Run("asked for by annotation", func(t *testing.T) {
		r := newRig(t)
		r.begin("near", syncing(named))
		r.Patch("Widget", "w", `{"metadata":{"annotations":{"trimtab.dev/orphan":"all"}}}`)
		r.succeeds()
		r.Delete("Widget", "w")
		r.ownerGoes()
		r.here().wantFree("near")
	})
}

func TestRelease(t *testing.T) {
	r := newRig(t)
	there := r.elsewhere()
	r.begin("near "+there.namespace+"/far", define("widgets", func(ctx context.Context) fn {
		set := children.NewSet(ctx, "main", &corev1.ConfigMap{})
		return func(ctx context.Context, w *widget) error {
			if w.Spec.Value == "release" {
				return set.Release(ctx, w)
			}
			_, err := set.Sync(ctx, w, named(w)...)
			return err
		}
	}))
	r.change("release")
	r.wantNoInventory()
	r.change("")
	r.here().wantFree("near")
	there.wantFree("far")
}

func TestADamagedInventoryIsReported(t *testing.T) {
	r := newRig(t)
	r.begin("a", syncing(named))
	r.Patch("Widget", "w", `{"metadata":{"annotations":{"`+inventory+`":"[{\"set\":\"main\",\"kinds\":[\"v1 Secret ../x\"]}]"}},"spec":{"value":""}}`)
	r.fails(inventory+" cannot be read", "invalid namespace")
	r.here().want("a")
}

func TestADamagedInventoryDoesNotBlockADeletion(t *testing.T) {
	r := newRig(t)
	r.needsCollector()
	there := r.elsewhere()
	r.refuseRecords()
	r.begin("near "+there.namespace+"/far", syncing(named))
	r.Patch("Widget", "w", `{"metadata":{"annotations":{"`+inventory+`":"["}}}`)
	r.Delete("Widget", "w")
	r.fails("cannot be read", "trimtab.dev/orphan=unreachable")
	r.Patch("Widget", "w", `{"metadata":{"annotations":{"trimtab.dev/orphan":"unreachable"}}}`)
	r.ownerGoes()
	there.want("far")
	if refs := r.here().get("near").OwnerReferences; len(refs) > 0 {
		t.Errorf("a child that may be protected has the owners %v", refs)
	}
}

func TestAProcessLimitedToNamespacesWatchesOnlyThose(t *testing.T) {
	r := newRig(t)
	there := r.elsewhere()
	r.Start(syncing(named))
	r.Create("Widget", "w", testkit.WidgetSpec{Value: "near " + there.namespace + "/far"})
	r.succeeds()
	there.want("far")
	r.change("")
	r.here().want()
	there.want()
	if slices.ContainsFunc(r.Wire.Requests(), func(q testkit.Request) bool { return q.Path == "/api/v1/configmaps" }) {
		t.Error("it asked for the ConfigMaps of the whole cluster")
	}
}

func (s shelf) grant(namespace, account string, verbs ...string) (revoke func()) {
	s.t.Helper()
	meta, rbac := metav1.ObjectMeta{Name: account}, s.kube.RbacV1()
	testkit.Must(rbac.Roles(s.namespace).Create(s.t.Context(), &rbacv1.Role{ObjectMeta: meta, Rules: []rbacv1.PolicyRule{
		{APIGroups: []string{""}, Resources: []string{"configmaps"}, Verbs: append(verbs, "get", "create", "patch", "delete")},
	}}, metav1.CreateOptions{}))(s.t)
	testkit.Must(rbac.RoleBindings(s.namespace).Create(s.t.Context(), &rbacv1.RoleBinding{
		ObjectMeta: meta, RoleRef: rbacv1.RoleRef{Kind: "Role", Name: account},
		Subjects: []rbacv1.Subject{{Kind: "ServiceAccount", Namespace: namespace, Name: account}},
	}, metav1.CreateOptions{}))(s.t)
	return func() {
		if err := rbac.RoleBindings(s.namespace).Delete(s.t.Context(), account, metav1.DeleteOptions{}); err != nil {
			s.t.Fatal(err)
		}
	}
}

func impersonating() controller.Definition {
	return define("widgets", func(ctx context.Context) fn {
		set := children.NewSet(ctx, "main")
		return func(ctx context.Context, w *widget) error {
			_, err := set.As(w.Namespace, "deployer").Sync(ctx, w, named(w)...)
			return err
		}
	})
}

func TestAnAccountWritesAndCleansUpWithItsOwnRights(t *testing.T) {
	r := newRig(t)
	granted, revoked := r.elsewhere(), r.elsewhere()
	granted.grant(r.Namespace, "deployer")
	revoke := revoked.grant(r.Namespace, "deployer")
	list := granted.namespace + "/a " + revoked.namespace + "/b"
	r.begin(list, impersonating())
	revoke()
	r.set(list + " denied")
	if report := r.fails("system:serviceaccount:" + r.Namespace + ":deployer"); !apierrors.IsForbidden(report.Err) {
		t.Errorf("%v does not satisfy IsForbidden", report.Err)
	}
	r.here().want()

	r.Host.Stop()
	r.Delete("Widget", "w")
	r.start(impersonating())
	r.fails("deletion waits", "deleting ConfigMap "+revoked.namespace+"/b", "forbidden",
		"kubectl annotate --overwrite widget.test.trimtab.dev w -n "+r.Namespace+" trimtab.dev/orphan=unreachable")
	granted.want()
	r.Patch("Widget", "w", `{"metadata":{"annotations":{"trimtab.dev/orphan":"true"}}}`)
	r.fails(`must be "all" or "unreachable"`)
	r.Patch("Widget", "w", `{"metadata":{"annotations":{"trimtab.dev/orphan":"unreachable"}}}`)
	r.ownerGoes()
	revoked.want("b")
}
