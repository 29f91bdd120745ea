package controllerruntime_test

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/trimtab-dev/trimtab/pkg/adapter/controllerruntime"
)

type PodReconciler struct{ client.Client }

func (r *PodReconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	return reconcile.Result{}, client.IgnoreNotFound(r.Get(ctx, req.NamespacedName, &corev1.Pod{}))
}

func (r *PodReconciler) SetupWithManager(mgr manager.Manager) error {
	return builder.ControllerManagedBy(mgr).For(&corev1.Pod{}).Complete(r)
}

func ExampleDefine() {
	// Pass it to sharedmain.Main, beside controllers of any other style.
	pods := controllerruntime.Define("pods", controllerruntime.Options{}, func(_ context.Context, mgr manager.Manager) error {
		return (&PodReconciler{Client: mgr.GetClient()}).SetupWithManager(mgr)
	})
	fmt.Println(pods.Name())
	// Output: pods
}
