package controller_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/trimtab-dev/trimtab/pkg/controller"
	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
	"github.com/trimtab-dev/trimtab/pkg/internal/loop"
	"github.com/trimtab-dev/trimtab/pkg/objects"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

// podCounter creates the pod that a Widget's value names, and then stores how many there are.
func podCounter(options ...controller.Option) controller.Definition {
	return controller.Define("counter", func(ctx context.Context) (*controller.Controller, error) {
		namespace := watch.SystemNamespace(ctx)
		pods, client := injectedPods(ctx), objects.Typed[*corev1.Pod](ctx)
		return controller.New(ctx, watch.Typed[*widget](ctx, watch.Namespaces(namespace)), fn(func(ctx context.Context, w *widget) error {
			if w.Spec.Value != "" {
				pod := newPod(w.Spec.Value)
				pod.Namespace = namespace
				if _, err := client.Create(ctx, pod); err != nil && !apierrors.IsAlreadyExists(err) {
					return err
				}
			}
			if _, err := pods.Get(ctx, namespace, "unwritten"); !apierrors.IsNotFound(err) {
				return errors.New("a read that no write concerns must not wait")
			}
			all, err := pods.List(ctx, namespace, nil)
			if err == nil {
				w.Status.Value += fmt.Sprint(len(all))
			}
			return errors.Join(err, reconciler.RequeueAfter(time.Hour))
		}), append(options, controller.Foreign())...)
	})
}

func TestConsistentReadsWaitForTheWritesOfAnyKey(t *testing.T) {
	rig := newRig(t)
	rig.Start(podCounter(controller.ConsistentReads(), controller.CacheWait(time.Hour)))
	rig.Settle()
	release := rig.Wire.Lag("pods")
	rig.Create("Widget", "writer", spec{Value: "p"})
	rig.Eventually("the pod", func() bool { return len(rig.Wire.Writes()) > 0 })
	rig.Create("Widget", "reader", spec{})
	rig.Eventually("both keys to be reconciling", func() bool {
		keys := rig.Host.Scopes[0].Loop.Keys()
		return len(keys) == 2 && keys[0].State == loop.Running && keys[1].State == loop.Running
	})
	release()
	rig.Settle()
	for _, name := range []string{"writer", "reader"} {
		if counts := rig.Get("Widget", name).Status.Value; counts == "" || strings.Contains(counts, "0") {
			t.Errorf("%s counted %q pods, want 1 each time", name, counts)
		}
	}
}

func TestAConsistentReadFailsRatherThanBeStale(t *testing.T) {
	for want, option := range map[string]controller.Option{"": controller.ConsistentReads(), "0": {}} {
		t.Run("count="+want, func(t *testing.T) {
			rig := newRig(t)
			rig.Start(podCounter(option, controller.CacheWait(20*time.Millisecond), controller.Backoff(time.Hour, time.Hour)))
			rig.Settle()
			defer rig.Wire.Lag("pods")()
			rig.Create("Widget", "a", spec{Value: "p"})
			rig.Eventually("a reconcile", func() bool { return len(rig.Runs("a")) > 0 })
			report := rig.Runs("a")[0]
			if got := rig.Get("Widget", "a").Status.Value; got != want || errors.Is(report.Err, kube.ErrStale) != (want == "") || report.Result.Failed() {
				t.Errorf("counted %q with the result %s: %v", got, report.Result, report.Err)
			}
		})
	}
}
