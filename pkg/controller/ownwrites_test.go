package controller_test

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	kubeclient "knative.dev/pkg/client/injection/kube/client"
	podinformer "knative.dev/pkg/client/injection/kube/informers/core/v1/pod"
	"knative.dev/pkg/hash"
	knative "knative.dev/pkg/reconciler"

	"github.com/trimtab-dev/trimtab/pkg/controller"
	"github.com/trimtab-dev/trimtab/pkg/internal/loop"
	"github.com/trimtab-dev/trimtab/pkg/internal/testkit"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

type podLister func(context.Context) watch.Lister[*corev1.Pod]

func injectedPods(ctx context.Context) watch.Lister[*corev1.Pod] {
	return watch.For(ctx, podinformer.Get(ctx))
}

func podsWith(option watch.Option) podLister {
	return func(ctx context.Context) watch.Lister[*corev1.Pod] {
		return watch.For(ctx, watch.Typed[*corev1.Pod](ctx, watch.Namespaces(watch.SystemNamespace(ctx)), option))
	}
}

// replicas counts a Widget's pods in the cache, and creates or deletes the difference. It has no expectations of its own.
func replicas(lister podLister, options ...controller.Option) controller.Definition {
	return controller.Define("replicas", func(ctx context.Context) (*controller.Controller, error) {
		pods, client := lister(ctx), kubeclient.Get(ctx).CoreV1()
		return controller.New(ctx, watch.Typed[*widget](ctx, watch.Namespaces(watch.SystemNamespace(ctx))), fn(func(ctx context.Context, w *widget) error {
			mine := labels.Set{"owner": w.Name}
			have, err := pods.List(ctx, w.Namespace, mine.AsSelector())
			for i := len(have); i < w.Spec.Count && err == nil; i++ {
				pod := newPod("")
				pod.GenerateName, pod.Labels = w.Name+"-", mine
				_, err = client.Pods(w.Namespace).Create(ctx, pod, metav1.CreateOptions{})
			}
			for i := w.Spec.Count; i < len(have) && err == nil; i++ {
				err = client.Pods(w.Namespace).Delete(ctx, have[i].Name, metav1.DeleteOptions{})
			}
			return err
		}), options...)
	})
}

func countPods(t *testing.T, rig *testkit.Rig) int {
	t.Helper()
	return len(testkit.Must(rig.Kube.CoreV1().Pods(rig.Namespace).List(t.Context(), metav1.ListOptions{}))(t).Items)
}

// awaitParked waits for the key "a".
func awaitParked(rig *testkit.Rig) {
	rig.Eventually("the key to wait for the caches", func() bool {
		return slices.ContainsFunc(rig.Host.Scopes[0].Loop.Keys(), func(k loop.KeyStatus) bool { return k.Key.Name == "a" && k.State == loop.Waiting })
	})
}

func TestALaggingCacheCausesNoExtraCreateOrDelete(t *testing.T) {
	for name, lister := range map[string]podLister{
		"injected":       injectedPods,
		"label-filtered": podsWith(watch.Labels("owner")),
		"field-filtered": podsWith(watch.Fields("spec.restartPolicy=Always")),
	} {
		t.Run(name, func(t *testing.T) {
			rig := newRig(t)
			rig.Start(replicas(lister, controller.Workers(1), controller.CacheWait(time.Hour)))
			rig.Settle()

			release := rig.Wire.Lag("pods")
			rig.Create("Widget", "a", spec{Count: 3})
			awaitParked(rig)
			rig.Create("Widget", "other", spec{})
			rig.Eventually("the only worker to be free for another key", func() bool { return len(rig.Runs("other")) > 0 })
			release()
			rig.Settle()

			release = rig.Wire.Lag("pods")
			rig.Patch("Widget", "a", `{"spec":{"count":1}}`)
			awaitParked(rig)
			release()
			rig.Settle()

			created, deleted := rig.Count("trimtab.api.requests", "verb", "create"), rig.Count("trimtab.api.requests", "verb", "delete")
			if created != 3 || deleted != 2 || countPods(t, rig) != 1 {
				t.Errorf("%d creates and %d deletes left %d pods, want 3, 2 and 1", created, deleted, countPods(t, rig))
			}
		})
	}
}

func TestTheWaitForCachesIsBoundedAndCounted(t *testing.T) {
	rig := newRig(t)
	rig.Start(replicas(injectedPods, controller.CacheWait(50*time.Millisecond)))
	rig.Settle()
	defer rig.Wire.Lag("pods")()
	rig.Create("Widget", "a", spec{Count: 1})
	rig.Eventually("the key to run again", func() bool { return len(rig.Runs("a")) > 1 })
	if n := rig.Count("trimtab.cache.wait.expired", "controller", "replicas"); n == 0 {
		t.Error("the expiry was not counted")
	}
}

func TestAWriteOutsideACachesSelectorIsNotWaitedFor(t *testing.T) {
	rig := newRig(t)
	rig.Start(replicas(podsWith(watch.Labels("unrelated")), controller.CacheWait(time.Hour)))
	rig.Settle()
	defer rig.Wire.Lag("pods")()
	rig.Create("Widget", "a", spec{Count: 1})
	rig.Eventually("the status write to run the key again", func() bool { return len(rig.Runs("a")) > 1 })
}

func TestAWriteThatTakesAnObjectOutOfACacheIsWaitedFor(t *testing.T) {
	rig := newRig(t)
	pod := newPod("p")
	pod.Labels = map[string]string{"todo": "yes"}
	testkit.Must(rig.Kube.CoreV1().Pods(rig.Namespace).Create(t.Context(), pod, metav1.CreateOptions{}))(t)
	var handled atomic.Int32
	rig.Start(controller.Define("todo", func(ctx context.Context) (*controller.Controller, error) {
		pods := podsWith(watch.Labels("todo"))(ctx)
		return controller.New(ctx, watch.Typed[*widget](ctx, watch.Namespaces(rig.Namespace)), fn(func(ctx context.Context, w *widget) error {
			todo, err := pods.List(ctx, w.Namespace, nil)
			for _, pod := range todo {
				handled.Add(1)
				_, err = kubeclient.Get(ctx).CoreV1().Pods(w.Namespace).Patch(ctx, pod.Name, types.MergePatchType, []byte(`{"metadata":{"labels":null}}`), metav1.PatchOptions{})
			}
			return err
		}), controller.CacheWait(time.Hour))
	}))
	rig.Settle()
	release := rig.Wire.Lag("pods")
	rig.Create("Widget", "a", spec{})
	awaitParked(rig)
	release()
	rig.Settle()
	if n := handled.Load(); n != 1 {
		t.Errorf("the pod was handled %d times, want once", n)
	}
}

func TestAWriteOfUnknownOutcomeIsSettledWithTheServer(t *testing.T) {
	for name, committed := range map[string]bool{"committed": true, "lost": false} {
		t.Run(name, func(t *testing.T) {
			rig := newRig(t)
			rig.Start(replicas(injectedPods, controller.CacheWait(time.Hour)))
			rig.Settle()
			var failed atomic.Bool
			rig.Wire.Intercept(func(req *http.Request, next http.RoundTripper) (*http.Response, error) {
				if req.Method != http.MethodPost || !strings.HasSuffix(req.URL.Path, "/pods") || failed.Swap(true) {
					return next.RoundTrip(req)
				}
				if committed {
					if resp, err := next.RoundTrip(req); err == nil {
						_ = resp.Body.Close()
					}
				}
				return nil, errors.New("the reply never came")
			})
			release := rig.Wire.Lag("pods")
			rig.Create("Widget", "a", spec{Count: 1})
			if committed {
				rig.Eventually("the server to be asked", func() bool { return rig.Count("trimtab.api.requests", "controller", "replicas", "verb", "list") > 0 })
				awaitParked(rig)
			} else {
				rig.Eventually("the retry to create the pod", func() bool { return countPods(t, rig) == 1 })
			}
			release()
			rig.Eventually("a run to succeed", func() bool { return rig.Count("trimtab.reconcile", "result", "success") > 0 })
			rig.Settle()
			if n := countPods(t, rig); n != 1 {
				t.Errorf("%d pods, want 1", n)
			}
		})
	}
}

// standby starts a host that leads nothing until the test says so.
func standby(rig *testkit.Rig, definition controller.Definition) *loop.Loop {
	options, joined := rig.Options(), make(chan *loop.Loop, 1)
	options.Elect = func(l *loop.Loop) { joined <- l }
	rig.StartWith(options, definition)
	return <-joined
}

func TestANewLeaderCatchesUpBeforeItActs(t *testing.T) {
	rig := newRig(t)
	rig.Create("Widget", "a", spec{Count: 1})
	l := standby(rig, replicas(injectedPods, controller.CacheWait(time.Hour)))
	release := rig.Wire.Lag("pods")
	byTheOldLeader := newPod("made")
	byTheOldLeader.Labels = map[string]string{"owner": "a"}
	testkit.Must(rig.Kube.CoreV1().Pods(rig.Namespace).Create(t.Context(), byTheOldLeader, metav1.CreateOptions{}))(t)

	defer l.Lead(t.Context(), knative.UniversalBucket(), func() error { return nil })()
	rig.Eventually("both caches to be compared with the server", func() bool {
		return rig.Count("trimtab.api.requests", "controller", "replicas", "verb", "list") == 2
	})
	if l.Leading() {
		t.Error("the loop leads although its cache is behind")
	}
	release()
	rig.Settle()
	if n := countPods(t, rig); n != 1 || len(rig.Runs("a")) == 0 {
		t.Errorf("%d pods after %d runs, want the old leader's alone", n, len(rig.Runs("a")))
	}
}

func TestBucketsGainedTogetherShareOneCatchUp(t *testing.T) {
	rig := newRig(t)
	l := standby(rig, widgets(fn(copyValue)))
	listing, proceed := make(chan struct{}, 100), make(chan struct{})
	rig.Wire.Intercept(func(req *http.Request, next http.RoundTripper) (*http.Response, error) {
		if !req.URL.Query().Has("watch") {
			listing <- struct{}{}
			<-proceed
		}
		return next.RoundTrip(req)
	})
	for i, bucket := range hash.NewBucketSet(sets.New(strings.Split("abcdefghijkl", "")...)).Buckets() {
		defer l.Lead(t.Context(), bucket, func() error { return nil })()
		if i == 0 {
			<-listing
		}
	}
	close(proceed)
	rig.Eventually("every bucket to be led", l.Leading)
	if n := rig.Count("trimtab.api.requests", "controller", "widgets", "verb", "list"); n < 2 || n > 4 {
		t.Errorf("%d lists for 12 buckets, want one for the first and about one more for those that came after it began", n)
	}
}

func TestWritesAreWaitedForBeforeAnyWatchHasBegun(t *testing.T) {
	rig := newRig(t)
	proceed := make(chan struct{})
	rig.Wire.Intercept(func(req *http.Request, next http.RoundTripper) (*http.Response, error) {
		if query := req.URL.Query(); query.Has("watch") && strings.HasSuffix(req.URL.Path, "/pods") {
			if query.Has("sendInitialEvents") {
				return &http.Response{StatusCode: http.StatusUnprocessableEntity, Body: http.NoBody}, nil
			}
			select {
			case <-proceed:
			case <-req.Context().Done():
			}
		}
		return next.RoundTrip(req)
	})
	rig.Create("Widget", "a", spec{Count: 1})
	rig.Start(replicas(injectedPods, controller.CacheWait(time.Hour)))
	awaitParked(rig)
	close(proceed)
	rig.Settle()
	if n := rig.Count("trimtab.api.requests", "verb", "create"); n != 1 {
		t.Errorf("created %d pods, want 1", n)
	}
}

func TestWritesAreRefusedPastTheLeasesDeadline(t *testing.T) {
	rig, p := newRig(t), newPause()
	rig.Create("Widget", "a", spec{Value: "one"})
	result := make(chan error, 100)
	l := standby(rig, widgets(fn(func(ctx context.Context, w *widget) error {
		p.here(ctx)
		_, err := kubeclient.Get(ctx).CoreV1().Pods(w.Namespace).Create(context.WithoutCancel(ctx), newPod("late"), metav1.CreateOptions{})
		result <- err
		return copyValue(ctx, w)
	}), controller.Backoff(time.Hour, time.Hour)))
	var expired atomic.Bool
	drain := l.Lead(t.Context(), knative.UniversalBucket(), func() error {
		if expired.Load() {
			return errors.New("the deadline has passed")
		}
		return nil
	})
	<-p.reached
	expired.Store(true)
	close(p.resume)
	if err := <-result; err == nil || !strings.Contains(err.Error(), "no longer leads") {
		t.Errorf("the reconciler's write: error = %v, want a refusal", err)
	}
	drain()
	if writes := rig.Wire.Writes(); len(writes) != 0 {
		t.Errorf("sent %v, want no pod, status or Event", writes)
	}
}
