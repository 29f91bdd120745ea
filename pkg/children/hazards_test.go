package children_test

import (
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/trimtab-dev/trimtab/pkg/children"
	"github.com/trimtab-dev/trimtab/pkg/controller"
	"github.com/trimtab-dev/trimtab/pkg/internal/testkit"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
	rt "github.com/trimtab-dev/trimtab/pkg/reconcilertest"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

func TestAClusterScopedOwnersNamespaceStaysForItsClaim(t *testing.T) {
	r := newRig(t)
	namespace := func(name string) manifest {
		return prunable(parse(`{apiVersion: v1, kind: Namespace, metadata: {name: ` + r.Namespace + `-` + name + `}}`))
	}
	full, empty, data := namespace("full"), namespace("empty"), claim("data")
	data.SetNamespace(full.GetName())
	r.start(controller.Define("tenants", func(ctx context.Context) (*controller.Controller, error) {
		set := children.NewSet(ctx, "main", &corev1.Namespace{}, &corev1.PersistentVolumeClaim{})
		return controller.New(ctx, watch.Typed[*rbacv1.ClusterRole](ctx, watch.Labels("tenant="+r.Namespace)), reconciler.Func[*rbacv1.ClusterRole](
			func(ctx context.Context, role *rbacv1.ClusterRole) error {
				_, err := set.Sync(ctx, role, full, empty, data)
				return err
			}))
	}))
	tenant := parse(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: ` + r.Namespace + `, labels: {tenant: ` + r.Namespace + `}}}`)
	testkit.Must(r.client(tenant).Create(t.Context(), tenant, metav1.CreateOptions{}))(t)
	r.Eventually("the claim", func() bool { return r.live(data) != nil })
	r.remove(tenant)
	r.Eventually("the empty Namespace to be deleted", func() bool {
		live := r.live(empty)
		return live == nil || live.GetDeletionTimestamp() != nil
	})
	r.want(full, "!ownerReferences")
	r.want(data)
}

func TestAWriterThatReplacesAllAnnotationsIsContested(t *testing.T) {
	d := newDriver(t)
	cm := note("a", "key: ours")
	d.sync(cm)
	for range 20 {
		d.patchAs("rival", cm, `{"data":{"key":"theirs"},"metadata":{"annotations":null}}`)
		d.Settle()
	}
	if writes := d.writesTo("a"); writes > 12 {
		t.Fatalf("got %d writes", writes)
	}
	d.awaitEvent("Contested", `"rival" keeps changing data.key`)
}

func TestASecretThatReachesTheCacheAfterPeekIsKept(t *testing.T) {
	r := newRig(t)
	secrets := r.Kube.CoreV1().Secrets(r.Namespace)
	var backup atomic.Pointer[corev1.Secret]
	r.begin("", define("widgets", func(ctx context.Context) fn {
		set := children.NewSet(ctx, "main", &corev1.Secret{})
		return func(ctx context.Context, w *widget) error {
			secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "s"}, Data: map[string][]byte{"password": []byte(rand.Text())}}
			live, err := set.Peek(ctx, w, secret)
			if err != nil {
				return err
			}
			if found, ok := children.Get[*corev1.Secret](live, "s"); ok {
				secret.Data = found.Data
			} else if restored := backup.Swap(nil); restored != nil {
				_, err = secrets.Create(t.Context(), restored, metav1.CreateOptions{})
				err = errors.Join(err, wait.PollUntilContextCancel(ctx, time.Millisecond, true, func(context.Context) (bool, error) {
					live, err := set.Plan(ctx, w)
					return len(live) > 0, err
				}))
			}
			if err == nil {
				_, err = set.Sync(ctx, w, secret)
			}
			return err
		}
	}))
	was := testkit.Must(secrets.Get(t.Context(), "s", metav1.GetOptions{}))(t)
	was.ResourceVersion, was.UID, was.ManagedFields = "", "", nil
	backup.Store(was.DeepCopy())
	if err := secrets.Delete(t.Context(), "s", metav1.DeleteOptions{}); err != nil {
		t.Fatal(err)
	}
	r.Eventually("the restore", func() bool { return backup.Load() == nil })
	r.succeeds()
	if is := testkit.Must(secrets.Get(t.Context(), "s", metav1.GetOptions{}))(t); string(is.Data["password"]) != string(was.Data["password"]) {
		t.Error("the restored password was overwritten")
	}
}

func TestADeletionEndsDespiteLastingRefusals(t *testing.T) {
	t.Parallel()
	wish := func(value string) rt.Action {
		return rt.Change(owner(""), func(w *widget) { metav1.SetMetaDataAnnotation(&w.ObjectMeta, children.OrphanAnnotation, value) })
	}
	forbidden := apierrors.NewForbidden(corev1.Resource("configmaps"), "", errors.New("not any more"))
	rt.Table{{
		Name:  "a webhook that is down",
		Given: rt.Objects{owner("a far/a")},
		Steps: rt.Steps{
			rt.Fail(rt.Request{Verb: "delete", Kind: "ConfigMap", Namespace: "far", Times: rt.Forever}),
			rt.Delete(owner("")), rt.Error("deletion waits"), wish("unreachable"), rt.Advance(10 * time.Minute),
		},
		Want:   rt.Objects{at("far/a")},
		Expect: rt.Expectations{rt.Absent(owner(""), at("default/a"))},
	}, {
		Name:  "children that are to stay and cannot be listed",
		Given: rt.Objects{owner("a")},
		Steps: rt.Steps{
			wish("all"), rt.Fail(rt.Request{Verb: "list", Kind: "ConfigMap", Times: rt.Forever, Err: forbidden}), rt.Delete(owner("")),
		},
		Want:   rt.Objects{at("default/a")},
		Expect: rt.Expectations{rt.Absent(owner(""))},
	}}.With(rt.Options{Given: explored.Given}).Run(t, syncing(named))
}

func TestARefusedRecordDoesNotStopOtherOwnersRecords(t *testing.T) {
	t.Parallel()
	other := owner("far/other")
	other.Name = "other"
	quota := apierrors.NewForbidden(corev1.Resource("controllerrevisions"), "", errors.New("exceeded quota"))
	rt.Table{{
		Name:  "quota",
		Given: rt.Objects{owner("far/a")},
		Steps: rt.Steps{rt.Fail(rt.Request{Verb: "create", Kind: "ControllerRevision", Err: quota}), rt.Apply(other), rt.Apply(owner("a"))},
		Want: rt.Objects{rt.YAML(`{apiVersion: apps/v1, kind: ControllerRevision, metadata: {namespace: default,
			annotations: {` + inventory + `: ""}, ownerReferences: [{name: w}]}}`)},
	}}.With(rt.Options{Given: explored.Given}).Run(t, syncing(named))
}

// The release's digest has no sums of the spec's fields, so a Job's values are all that can be compared.
func TestAMutatedJobOfTheReleaseIsNotReplacedForItsTTL(t *testing.T) {
	d := newDriver(t)
	j := job("a", "ttlSecondsAfterFinished: 600,")
	d.sync(children.Replaceable(j))
	d.Host.Stop()
	mutated := d.live(j)
	d.remove(j)
	whole, _, _ := strings.Cut(mutated.GetAnnotations()["trimtab.dev/digest"], ".")
	stored := annotated(job("mirror/a", ""), "trimtab.dev/digest", whole)
	stored.SetAnnotations(labels.Merge(mutated.GetAnnotations(), stored.GetAnnotations()))
	stored.SetLabels(labels.Set{"team": "a", ownerLabel: mutated.GetLabels()[ownerLabel]})
	stored.SetOwnerReferences(mutated.GetOwnerReferences())
	uid := testkit.Must(d.client(j).Apply(t.Context(), "j", stored, metav1.ApplyOptions{FieldManager: "widgets"}))(t).GetUID()
	d.finish(true)
	d.restart()
	d.settles()
	d.want(j, string(uid), `"ttlSecondsAfterFinished":600`)
}
