package adapter_test

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/informers"
	configmapinformer "knative.dev/pkg/client/injection/kube/informers/core/v1/configmap"
	secretinformer "knative.dev/pkg/client/injection/kube/informers/core/v1/secret"
	configmapreconciler "knative.dev/pkg/client/injection/kube/reconciler/core/v1/configmap"
	"knative.dev/pkg/configmap"
	kcontroller "knative.dev/pkg/controller"
	"knative.dev/pkg/injection"
	"knative.dev/pkg/logging"
	kreconciler "knative.dev/pkg/reconciler"
	"knative.dev/pkg/tracker"

	"github.com/trimtab-dev/trimtab/pkg/adapter/knative"
	"github.com/trimtab-dev/trimtab/pkg/internal/host"
	"github.com/trimtab-dev/trimtab/pkg/internal/loop"
	"github.com/trimtab-dev/trimtab/pkg/internal/testkit"
)

func generated(ctx context.Context, r configmapreconciler.Interface, options ...kcontroller.OptionsFn) *kcontroller.Impl {
	impl := configmapreconciler.NewImpl(ctx, r, options...)
	_, _ = configmapinformer.Get(ctx).Informer().AddEventHandler(kcontroller.HandleAll(impl.Enqueue))
	return impl
}

var idle = &kind{func(context.Context, *corev1.ConfigMap) error { return nil }}

func number(config *corev1.ConfigMap) (*int, error) {
	n, err := strconv.Atoi(config.Data["value"])
	return &n, err
}

func TestKnativeConfigStore(t *testing.T) {
	r := newRig(t)
	var store *configmap.UntypedStore
	r.Start(knative.Define("owners", func(ctx context.Context, w configmap.Watcher) *kcontroller.Impl {
		store = configmap.NewUntypedStore("numbers", logging.FromContext(ctx), configmap.Constructors{"config-number": number})
		store.WatchConfigs(w)
		return generated(ctx, idle)
	}), bystander)
	holds := func(want int) func() bool {
		return func() bool { return *store.UntypedLoad("config-number").(*int) == want }
	}
	r.heldUp("ConfigMap " + r.Namespace + "/config-number does not exist")
	r.put("config-number", "many")
	r.unready(`config-number is invalid: Error initializing numbers config`)
	r.put("config-number", "1")
	r.healed()
	r.put("config-number", "lots")
	r.Eventually("the bad value to be logged", func() bool { return r.Logs.FilterMessageSnippet("lots").Len() > 0 })
	if !holds(1)() || r.Host.Ready() != nil {
		t.Errorf("a bad value displaced the last good one, or readiness: %v", r.Host.Ready())
	}
	r.put("config-number", "2")
	r.Eventually("the new value", holds(2))
}

func TestKnativeConfigDefault(t *testing.T) {
	r := newRig(t)
	var value atomic.Pointer[string]
	r.Start(knative.Define("owners", func(ctx context.Context, w configmap.Watcher) *kcontroller.Impl {
		fallback := corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "config"}, Data: map[string]string{"value": "default"}}
		w.(configmap.DefaultingWatcher).WatchWithDefault(fallback, func(c *corev1.ConfigMap) { value.Store(new(c.Data["value"])) })
		return generated(ctx, idle)
	}))
	r.Settle()
	is := func(want string) { r.Eventually(want, func() bool { return *value.Load() == want }) }
	is("default")
	r.put("config", "set")
	is("set")
	if err := r.Kube.CoreV1().ConfigMaps(r.Namespace).Delete(t.Context(), "config", metav1.DeleteOptions{}); err != nil {
		t.Fatal(err)
	}
	is("default")
}

// injected stands for a generated informer of a custom kind, under itself as the context's key.
type injected struct{ informers.GenericInformer }

func TestKnativeWaitsForAMissingCRD(t *testing.T) {
	r := newRig(t)
	custom, late := &injected{}, newKind()
	ctx := context.WithValue(injection.WithNamespaceScope(t.Context(), r.Namespace), custom, custom)
	r.Host = testkit.Must(host.New(ctx, r.Options(), knative.Define("owners", func(ctx context.Context, _ configmap.Watcher) *kcontroller.Impl {
		client := dynamic.NewForConfigOrDie(injection.GetConfig(ctx))
		custom.GenericInformer = dynamicinformer.NewFilteredDynamicInformer(client, testkit.Resource(late), r.Namespace, 0, nil, nil)
		ctx.Value(custom)
		return generated(ctx, idle)
	}), bystander))(t)
	r.Host.Start()
	defer r.Host.Stop()
	r.heldUp("does not serve " + testkit.Resource(late).Resource)
	if err := r.Cluster.Apply(t.Context(), testkit.CRD(late, true)); err != nil {
		t.Fatal(err)
	}
	r.healed()
}

func TestKnativeEnqueues(t *testing.T) {
	r := newRig(t)
	var impl *kcontroller.Impl
	var owners func()
	var recordStray func()
	r.Start(knative.Define("owners", func(ctx context.Context, _ configmap.Watcher) *kcontroller.Impl {
		impl = generated(ctx, &kind{func(_ context.Context, owner *corev1.ConfigMap) error {
			return impl.Tracker.TrackReference(tracker.Reference{APIVersion: "v1", Kind: "Secret", Namespace: owner.Namespace, Name: "tracked"}, owner)
		}})
		_, _ = secretinformer.Get(ctx).Informer().AddEventHandler(kcontroller.HandleAll(
			kcontroller.EnsureTypeMeta(impl.Tracker.OnChanged, corev1.SchemeGroupVersion.WithKind("Secret"))))
		owners = func() { impl.GlobalResync(configmapinformer.Get(ctx).Informer()) }
		recordStray = func() {
			about := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: r.Namespace, Name: "tracked"}}
			kcontroller.GetEventRecorder(ctx).Event(about, corev1.EventTypeNormal, "Stray", "outside a run")
		}
		return impl
	}))
	r.Settle()
	r.put("a", "")
	r.ran("a", 2) // The tracker enqueues a key when it starts to track.
	r.Settle()

	next := func(want loop.Reason, cause func()) {
		t.Helper()
		before := len(r.Runs("a"))
		cause()
		r.ran("a", before+1)
		if got := r.Runs("a")[before].Trigger.Reason; got != want {
			t.Errorf("the trigger is %q, want %q", got, want)
		}
		r.Settle()
	}
	next(loop.Resync, owners)
	next(loop.Enqueued, func() {
		testkit.Must(r.Kube.CoreV1().Secrets(r.Namespace).Create(t.Context(), &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "tracked"}}, metav1.CreateOptions{}))(t)
	})
	impl.EnqueueKeyAfter(loop.Key{Namespace: r.Namespace, Name: "a"}, time.Hour)
	if r.status("a").Next.IsZero() {
		t.Error("the loop does not know of the delayed key")
	}
	if recordStray(); !slices.Contains(r.events(), "Secret tracked Stray outside a run") {
		t.Errorf("the Events are %q", r.events())
	}
}

// finalizing fails until it is allowed to finish.
type finalizing struct {
	kind
	allowed atomic.Bool
}

func (f *finalizing) FinalizeKind(context.Context, *corev1.ConfigMap) kreconciler.Event {
	if !f.allowed.Load() {
		return errors.New("not yet")
	}
	return nil
}

func TestKnativeFinalizerAndLeaderHooks(t *testing.T) {
	r := newRig(t)
	var promoted, demoted, managed atomic.Bool
	f := &finalizing{kind: kind{func(_ context.Context, owner *corev1.ConfigMap) error {
		managed.Store(len(owner.ManagedFields) > 0 && len(owner.Finalizers) > 0)
		return nil
	}}}
	r.put("a", "")
	drain := r.startUnled(knative.Define("owners", func(ctx context.Context, _ configmap.Watcher) *kcontroller.Impl {
		return generated(ctx, f, func(*kcontroller.Impl) kcontroller.Options {
			return kcontroller.Options{
				FinalizerName: "example.com/old",
				PromoteFunc:   func(kreconciler.Bucket) { promoted.Store(true) },
				DemoteFunc:    func(kreconciler.Bucket) { demoted.Store(true) },
			}
		})
	}))(nil)
	r.ran("a", 2) // The second run has its object from the cache, and not from the patch.
	if !managed.Load() {
		t.Error("the cached object lacks its finalizer or its managedFields")
	}
	configs := r.Kube.CoreV1().ConfigMaps(r.Namespace)
	if err := configs.Delete(t.Context(), "a", metav1.DeleteOptions{}); err != nil {
		t.Fatal(err)
	}
	r.Eventually("a failed clean-up", func() bool { return r.status("a").Failures > 0 })
	testkit.Must(configs.Get(t.Context(), "a", metav1.GetOptions{}))(t)
	f.allowed.Store(true)
	r.Eventually("the object to go", func() bool {
		_, err := configs.Get(t.Context(), "a", metav1.GetOptions{})
		return apierrors.IsNotFound(err)
	})
	if drain(); !promoted.Load() || !demoted.Load() {
		t.Errorf("promoted: %v, demoted: %v", promoted.Load(), demoted.Load())
	}
}

// observing tells what it last saw of each ConfigMap, and in which role. Its first observation panics.
type observing struct {
	saw      sync.Map
	panicked atomic.Bool
}

func (o *observing) ReconcileKind(_ context.Context, c *corev1.ConfigMap) kreconciler.Event {
	o.saw.Store("reconciled "+c.Name, c.Data["value"])
	return nil
}

func (o *observing) ObserveKind(_ context.Context, c *corev1.ConfigMap) kreconciler.Event {
	if !o.panicked.Swap(true) {
		panic("once")
	}
	o.saw.Store("observed "+c.Name, c.Data["value"])
	return nil
}

func TestKnativeObservesWhatItDoesNotLead(t *testing.T) {
	r := newRig(t)
	o := &observing{}
	last := func(what string) any {
		value, _ := o.saw.Load(what)
		return value
	}
	await := func(what, value string) { r.Eventually(what+" at "+value, func() bool { return last(what) == value }) }
	r.put("a", "1")
	lead := r.startUnled(knative.Define("owners", func(ctx context.Context, _ configmap.Watcher) *kcontroller.Impl {
		return generated(ctx, o)
	}))
	await("observed a", "1")
	if got := last("reconciled a"); got != nil {
		t.Errorf("reconciled %v without leading", got)
	}

	drain := lead(nil)
	await("reconciled a", "1")
	r.put("a", "2")
	await("reconciled a", "2")
	if got := last("observed a"); got != "1" {
		t.Errorf("observed %v while leading", got)
	}

	drain()
	r.put("a", "3")
	await("observed a", "3")
	if got := last("reconciled a"); got != "2" {
		t.Errorf("reconciled %v after the demotion", got)
	}
}

// plain is not LeaderAware, so it cannot list its keys.
type plain struct{ conflicted sync.Once }

func (p *plain) Reconcile(context.Context, string) (err error) {
	p.conflicted.Do(func() { err = apierrors.NewConflict(corev1.Resource("configmaps"), "a", errors.New("changed")) })
	return err
}

func bare(ctx context.Context, r kcontroller.Reconciler) *kcontroller.Impl {
	return kcontroller.NewContext(ctx, r, kcontroller.ControllerOptions{Logger: logging.FromContext(ctx)})
}

func TestKnativeKeysWaitForALeader(t *testing.T) {
	r := newRig(t)
	var impl *kcontroller.Impl
	lead := r.startUnled(knative.Define("plain", func(ctx context.Context, _ configmap.Watcher) *kcontroller.Impl {
		impl = bare(ctx, &plain{})
		return impl
	}))
	impl.EnqueueKey(loop.Key{Name: "early"})
	lead(nil)
	r.ran("early", 2)
	if first := r.Runs("early")[0]; first.Result.Failed() || !first.Backoff {
		t.Errorf("a conflict gave %+v, want a quiet retry", first.Verdict)
	}
}

type admitting struct{ plain }

func (*admitting) Path() string { return "/" }
func (*admitting) Admit()       {}

func TestKnativeRefusals(t *testing.T) {
	r := newRig(t)
	for want, constructor := range map[string]injection.ControllerConstructor{
		"must return the result": func(context.Context, configmap.Watcher) *kcontroller.Impl { return nil },
		"is a Knative webhook":   func(ctx context.Context, _ configmap.Watcher) *kcontroller.Impl { return bare(ctx, &admitting{}) },
		"no such image": func(ctx context.Context, _ configmap.Watcher) *kcontroller.Impl {
			logging.FromContext(ctx).Fatal("no such image")
			return nil
		},
	} {
		if _, err := host.New(t.Context(), r.Options(), knative.Define("bad", constructor)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}
