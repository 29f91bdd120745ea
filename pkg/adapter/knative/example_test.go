package knative_test

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	podinformer "knative.dev/pkg/client/injection/kube/informers/core/v1/pod"
	podreconciler "knative.dev/pkg/client/injection/kube/reconciler/core/v1/pod"
	"knative.dev/pkg/configmap"
	"knative.dev/pkg/controller"
	"knative.dev/pkg/reconciler"

	"github.com/trimtab-dev/trimtab/pkg/adapter/knative"
)

type Reconciler struct{}

func (*Reconciler) ReconcileKind(context.Context, *corev1.Pod) reconciler.Event { return nil }

func NewController(ctx context.Context, _ configmap.Watcher) *controller.Impl {
	impl := podreconciler.NewImpl(ctx, &Reconciler{})
	_, _ = podinformer.Get(ctx).Informer().AddEventHandler(controller.HandleAll(impl.Enqueue))
	return impl
}

func ExampleDefine() {
	// Pass it to sharedmain.Main, beside controllers of any other style.
	pods := knative.Define("pods", NewController)
	fmt.Println(pods.Name())
	// Output: pods
}
