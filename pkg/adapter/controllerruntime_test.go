package adapter_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ccontroller "sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/trimtab-dev/trimtab/pkg/adapter/controllerruntime"
	"github.com/trimtab-dev/trimtab/pkg/internal/host"
	"github.com/trimtab-dev/trimtab/pkg/internal/testkit"
)

var done = reconcile.Func(func(context.Context, reconcile.Request) (reconcile.Result, error) { return reconcile.Result{}, nil })

func owners(mgr manager.Manager) *builder.Builder {
	return builder.ControllerManagedBy(mgr).For(&corev1.ConfigMap{})
}

func ofKind(kind string) *unstructured.Unstructured {
	obj := &unstructured.Unstructured{}
	obj.SetGroupVersionKind(testkit.Kind(kind))
	return obj
}

func TestRuntimeWaitsForAMissingCRD(t *testing.T) {
	t.Parallel()
	for name, wide := range map[string]bool{"in one namespace": false, "in all": true} {
		t.Run(name, func(t *testing.T) {
			r, kind := newRig(t), newKind()
			options := within(r.Namespace)
			if wide {
				options.Cache.ByObject = map[client.Object]cache.ByObject{ofKind(kind): {Namespaces: map[string]cache.Config{}}}
			}
			r.Start(controllerruntime.Define("owners", options, func(_ context.Context, mgr manager.Manager) error {
				return owners(mgr).Owns(ofKind(kind)).Complete(done)
			}), bystander)
			r.heldUp("does not serve " + kind)
			if err := r.Cluster.Apply(t.Context(), testkit.CRD(kind, true)); err != nil {
				t.Fatal(err)
			}
			r.healed()
		})
	}
}

func TestRuntimeSources(t *testing.T) {
	r := newRig(t)
	r.put("wanted", "")
	r.put("filtered", "")
	r.Create("Widget", "w", testkit.WidgetSpec{})
	outside := make(chan event.GenericEvent)
	var requeued atomic.Bool
	lead := r.startUnled(controllerruntime.Define("owners", within(r.Namespace), func(_ context.Context, mgr manager.Manager) error {
		return builder.ControllerManagedBy(mgr).
			For(&corev1.ConfigMap{}, builder.OnlyMetadata, builder.WithPredicates(predicate.NewPredicateFuncs(func(obj client.Object) bool {
				return obj.GetName() != "filtered"
			}))).
			Watches(ofKind("Widget"), handler.EnqueueRequestsFromMapFunc(func(_ context.Context, obj client.Object) []reconcile.Request {
				return []reconcile.Request{{NamespacedName: client.ObjectKey{Name: "mapped-" + obj.GetName()}}}
			})).
			WatchesRawSource(source.Channel(outside, &handler.EnqueueRequestForObject{})).
			Complete(reconcile.Func(func(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
				log.FromContext(ctx).Info("Hello", "id", ccontroller.ReconcileIDFromContext(ctx))
				return reconcile.Result{Requeue: req.Name == "raw" && !requeued.Swap(true)}, nil
			}))
	}))
	outside <- event.GenericEvent{Object: &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "raw"}}}
	drain := lead(nil)
	r.ran("wanted", 1)
	r.ran("mapped-w", 1)
	r.ran("raw", 2)
	if first := r.Runs("raw")[0]; first.Result.Failed() || !first.Backoff {
		t.Errorf("Requeue gave %+v, want a quiet retry", first.Verdict)
	}

	drain()
	r.Create("Widget", "missed", testkit.WidgetSpec{})
	lead(func() error { return nil })
	r.ran("mapped-w", 2)
	r.ran("mapped-missed", 1)
	if runs := r.Runs("filtered"); len(runs) > 0 {
		t.Errorf("the predicate let through %v", runs)
	}
	fields := r.Logs.FilterMessage("Hello").All()[0].ContextMap()
	if fields["controller"] != "configmap" || fmt.Sprint(fields["id"]) != fmt.Sprint(fields["reconcileID"]) {
		t.Errorf("logged with %v", fields)
	}
}

func TestRuntimeClient(t *testing.T) {
	r := newRig(t)
	for _, name := range []string{"b", "a", "hidden"} {
		secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"name": name}}, StringData: map[string]string{"k": "v"}}
		testkit.Must(r.Kube.CoreV1().Secrets(r.Namespace).Create(t.Context(), secret, metav1.CreateOptions{}))(t)
	}
	options := within(r.Namespace)
	options.Cache.ByObject = map[client.Object]cache.ByObject{&corev1.Secret{}: {
		Label:     testkit.Must(labels.Parse("name!=hidden"))(t),
		Transform: func(obj any) (any, error) { obj.(*corev1.Secret).Data = nil; return obj, nil },
	}}
	var mgr manager.Manager
	r.Start(controllerruntime.Define("owners", options, func(_ context.Context, m manager.Manager) error {
		mgr = m
		return owners(m).Complete(done)
	}))
	r.Settle()
	ctx, c := t.Context(), mgr.GetClient()
	names := func(options ...client.ListOption) (names []string) {
		var list corev1.SecretList
		if err := c.List(ctx, &list, options...); err != nil {
			return []string{err.Error()}
		}
		for i := range list.Items {
			names = append(names, list.Items[i].Name+string(list.Items[i].Data["k"]))
			list.Items[i].Name = "changed by the caller"
		}
		return names
	}
	got := [][]string{names(), names(client.MatchingLabels{"name": "b"}), names(client.Limit(1)), names(client.MatchingFields{"x": "y"})}
	want := [][]string{{"a", "b"}, {"b"}, {"a"}, {"the field x of Secret has no index: call IndexField in the setup of owners"}}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("lists (-want +got):\n%s", diff)
	}
	var secret corev1.Secret
	if err := mgr.GetAPIReader().Get(ctx, client.ObjectKey{Namespace: r.Namespace, Name: "hidden"}, &secret); err != nil || secret.Data == nil {
		t.Errorf("the API reader gave %v, %v", secret.Data, err)
	}
	var namespace corev1.Namespace
	if err := c.Get(ctx, client.ObjectKey{Namespace: "ignored", Name: r.Namespace}, &namespace); err != nil || len(namespace.ManagedFields) == 0 {
		t.Errorf("a cluster-scoped object came as %v, %v", namespace, err)
	}
	if err := c.Get(ctx, client.ObjectKey{Namespace: "other", Name: "a"}, &secret); client.IgnoreNotFound(err) == nil {
		t.Errorf("a namespace that is not cached gave %v", err)
	}
	if err := mgr.GetCache().Get(ctx, client.ObjectKey{Namespace: r.Namespace, Name: "a"}, ofKind("Optional")); !meta.IsNoMatchError(err) {
		t.Errorf("a missing CRD gave %v", err)
	}
	if err := r.Host.Ready(); err != nil {
		t.Errorf("reads cost readiness: %v", err)
	}
}

// counted is a Runnable that tells how many of it run.
type counted struct {
	leader  bool
	running atomic.Int32
	broken  atomic.Bool
}

func (c *counted) NeedLeaderElection() bool { return c.leader }

func (c *counted) Start(ctx context.Context) error {
	if c.broken.Load() {
		return errors.New("out of order")
	}
	c.running.Add(1)
	defer c.running.Add(-1)
	<-ctx.Done()
	return nil
}

func TestRuntimeRunnables(t *testing.T) {
	r := newRig(t)
	leader, everywhere := &counted{leader: true}, &counted{}
	var elected <-chan struct{}
	lead := r.startUnled(controllerruntime.Define("owners", within(r.Namespace), func(_ context.Context, mgr manager.Manager) error {
		elected = mgr.Elected()
		return errors.Join(mgr.Add(leader), mgr.Add(everywhere), owners(mgr).Complete(done))
	}))
	runs := func(c *counted) { r.Eventually("a Runnable", func() bool { return c.running.Load() == 1 }) }
	if runs(everywhere); leader.running.Load() != 0 {
		t.Error("the leader's Runnable runs before an election")
	}
	drain := lead(nil)
	<-elected
	runs(leader)
	if drain(); leader.running.Load() != 0 {
		t.Error("the leader's Runnable outlives its bucket")
	}

	leader.broken.Store(true)
	drain = lead(nil)
	r.unready("out of order")
	leader.broken.Store(false)
	runs(leader)
	if err := r.Host.Ready(); err != nil {
		t.Error(err)
	}
	drain()
	if r.Host.Stop(); leader.running.Load()+everywhere.running.Load() != 0 {
		t.Error("a Runnable outlives the host")
	}
}

func TestRuntimeRefusals(t *testing.T) {
	r := newRig(t)
	refused := func(want string, options controllerruntime.Options, setup func(manager.Manager) error) {
		t.Helper()
		definition := controllerruntime.Define("bad", options, func(_ context.Context, mgr manager.Manager) error { return setup(mgr) })
		if _, err := host.New(t.Context(), r.Options(), definition); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
	for want, setup := range map[string]func(manager.Manager) error{
		"added no controller": func(manager.Manager) error { return nil },
		"one controller": func(mgr manager.Manager) error {
			_ = owners(mgr).Complete(done)
			_ = owners(mgr).Complete(done)
			return nil
		},
		"set Options.WebhookManifests": func(mgr manager.Manager) error {
			mgr.GetWebhookServer().Register("/pods", http.NotFoundHandler())
			return nil
		},
		"NeedLeaderElection": func(mgr manager.Manager) error {
			return owners(mgr).WithOptions(ccontroller.Options{NeedLeaderElection: new(false)}).Complete(done)
		},
		"does not take reconcile.Request": func(mgr manager.Manager) error {
			_, err := ccontroller.NewTyped("typed", mgr, ccontroller.TypedOptions[int]{
				Reconciler: reconcile.TypedFunc[int](func(context.Context, int) (reconcile.Result, error) { return reconcile.Result{}, nil }),
			})
			return err
		},
	} {
		refused(want, controllerruntime.Options{}, setup)
	}
	refused("cache.Options.DefaultUnsafeDisableDeepCopy is not supported",
		controllerruntime.Options{Cache: cache.Options{DefaultUnsafeDisableDeepCopy: new(true)}}, nil)
}

func TestRuntimeNamesATypeThatTheSchemeLacks(t *testing.T) {
	r := newRig(t)
	r.Start(controllerruntime.Define("owners", within(r.Namespace), func(_ context.Context, mgr manager.Manager) error {
		return owners(mgr).Owns(&testkit.Widget{}).Complete(done)
	}))
	r.unready("cannot watch *testkit.Widget; add it to Options.Scheme")
}
