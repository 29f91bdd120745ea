// Command controllerruntime is the contender that is built on controller-runtime. Tuned, its cache makes no copies and
// drops managedFields, it ignores its own status writes, and where order is not measured it has no priority queue.
package main

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	v1 "github.com/trimtab-dev/trimtab/test/bench/internal/apis/bench/v1"
	"github.com/trimtab-dev/trimtab/test/bench/internal/probe"
)

func main() {
	p := probe.Start()
	log.SetLogger(zap.New())
	probe.Must(v1.AddToScheme(scheme.Scheme))
	options := manager.Options{
		Metrics:    server.Options{BindAddress: "127.0.0.1:0"},
		Controller: config.Controller{MaxConcurrentReconciles: probe.Workers, ReconciliationTimeout: 2 * time.Minute, UsePriorityQueue: new(!p.Tuned)},
	}
	if p.Tuned {
		options.Cache = cache.Options{DefaultUnsafeDisableDeepCopy: new(true), DefaultTransform: cache.TransformStripManagedFields()}
	}
	if p.Mode == probe.Pods {
		options.Cache.ByObject = map[client.Object]cache.ByObject{&corev1.Pod{}: {Transform: slim}}
	}
	mgr, err := manager.New(p.Config, options)
	probe.Must(err)

	b := builder.ControllerManagedBy(mgr).Named(string(p.Mode)).WatchesRawSource(source.Func(
		func(_ context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
			go p.Serve(probed(queue))
			return nil
		}))
	empty := reconcile.Func(func(_ context.Context, request reconcile.Request) (reconcile.Result, error) {
		p.Reconciled(request.Name)
		return reconcile.Result{}, nil
	})
	switch p.Mode {
	case probe.Empty:
		probe.Must(b.Complete(empty))
	case probe.Pods:
		probe.Must(b.For(&corev1.Pod{}).Complete(empty))
	default:
		probe.Must((&siteReconciler{mgr.GetClient(), p}).setUp(b))
	}
	probe.Must(mgr.Start(context.Background()))
}

func probed(queue workqueue.TypedRateLimitingInterface[reconcile.Request]) probe.Queue {
	return probe.Queue{
		Enqueue: func(key types.NamespacedName) { queue.Add(reconcile.Request{NamespacedName: key}) },
		// The stock handlers give a resync's events this priority.
		Resync: func(keys []types.NamespacedName) {
			for _, key := range keys {
				queue.(priorityqueue.PriorityQueue[reconcile.Request]).AddWithOpts(
					priorityqueue.AddOpts{Priority: new(handler.LowPriority)}, reconcile.Request{NamespacedName: key})
			}
		},
	}
}

// slim keeps the fields that Trimtab's pod-metadata controller keeps.
func slim(obj any) (any, error) {
	pod, ok := obj.(*corev1.Pod)
	if !ok {
		return obj, nil
	}
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID, ResourceVersion: pod.ResourceVersion,
			Labels: pod.Labels, Annotations: pod.Annotations, OwnerReferences: pod.OwnerReferences,
		},
		Spec:   corev1.PodSpec{SchedulerName: pod.Spec.SchedulerName},
		Status: corev1.PodStatus{Phase: pod.Status.Phase},
	}, nil
}
