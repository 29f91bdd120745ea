package controller_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	kubeclient "knative.dev/pkg/client/injection/kube/client"
	podinformer "knative.dev/pkg/client/injection/kube/informers/core/v1/pod"

	"github.com/trimtab-dev/trimtab/pkg/controller"
	"github.com/trimtab-dev/trimtab/pkg/internal/loop"
	"github.com/trimtab-dev/trimtab/pkg/internal/testkit"
)

func TestKeysShareTheListsThatFollowServerErrors(t *testing.T) {
	const keys = 20
	rig := newRig(t)
	rig.Start(replicas(injectedPods, controller.CacheWait(time.Hour), controller.Foreign()))
	rig.Settle()
	var lists atomic.Int32
	recovered := make(chan struct{})
	rig.Wire.Intercept(func(req *http.Request, next http.RoundTripper) (*http.Response, error) {
		if !strings.HasSuffix(req.URL.Path, "/pods") || req.URL.Query().Has("watch") {
			return next.RoundTrip(req)
		}
		select {
		case <-recovered:
		default:
			if req.Method == http.MethodPost {
				return &http.Response{StatusCode: http.StatusInternalServerError, Body: http.NoBody}, nil
			}
			lists.Add(1)
			<-recovered
		}
		return next.RoundTrip(req)
	})
	for i := range keys {
		rig.Create("Widget", fmt.Sprint("w", i), spec{Count: 1})
	}
	rig.Eventually("every key to wait for the server", func() bool {
		waiting := 0
		for _, k := range rig.Host.Scopes[0].Loop.Keys() {
			if k.State == loop.Waiting {
				waiting++
			}
		}
		return waiting == keys && lists.Load() > 0
	})
	if n := lists.Load(); n != 1 {
		t.Errorf("%d lists are in flight, want 1", n)
	}
	close(recovered)
	rig.Settle()
	if n := countPods(t, rig); n != keys {
		t.Errorf("%d pods, want %d", n, keys)
	}
}

func TestAnInjectedInformerThatIsNotSyncedNeverReadsAsEmpty(t *testing.T) {
	rig := newRig(t)
	testkit.Must(rig.Kube.CoreV1().Pods(rig.Namespace).Create(t.Context(), newPod("precious"), metav1.CreateOptions{}))(t)
	var allowed atomic.Bool
	rig.Wire.Intercept(func(req *http.Request, next http.RoundTripper) (*http.Response, error) {
		if req.Method == http.MethodGet && strings.HasSuffix(req.URL.Path, "/pods") && !allowed.Load() {
			return &http.Response{StatusCode: http.StatusForbidden, Body: http.NoBody}, nil
		}
		return next.RoundTrip(req)
	})
	rig.Create("Widget", "a", spec{})
	rig.Start(widgets(fn(func(ctx context.Context, w *widget) error {
		pods, err := podinformer.Get(ctx).Lister().List(labels.Everything())
		if len(pods) == 0 {
			_ = kubeclient.Get(ctx).CoreV1().Pods(w.Namespace).Delete(context.WithoutCancel(ctx), "precious", metav1.DeleteOptions{})
		}
		w.Status.Value = fmt.Sprint(len(pods))
		return err
	}), controller.Backoff(time.Hour, time.Hour)))
	rig.Eventually("a reconcile", func() bool { return len(rig.Runs("a")) > 0 })
	if err, status := rig.Runs("a")[0].Err, rig.Get("Widget", "a").Status.Value; !apierrors.IsForbidden(err) || status != "" || countPods(t, rig) != 1 {
		t.Fatalf("error %v, status %q and %d pods; want Forbidden and nothing written", err, status, countPods(t, rig))
	}
	allowed.Store(true)
	rig.Host.Caches.Retry()
	rig.Eventually("the informer to sync", func() bool { return rig.Get("Widget", "a").Status.Value == "1" })
}
