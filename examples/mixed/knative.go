package main

import (
	"context"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	kubeclient "knative.dev/pkg/client/injection/kube/client"
	configmapinformer "knative.dev/pkg/client/injection/kube/informers/core/v1/configmap"
	configmapreconciler "knative.dev/pkg/client/injection/kube/reconciler/core/v1/configmap"
	"knative.dev/pkg/configmap"
	"knative.dev/pkg/controller"
	"knative.dev/pkg/logging"
	"knative.dev/pkg/reconciler"
)

// NewConfigMapController is as it would be in a Knative repository: this file imports nothing of Trimtab.
func NewConfigMapController(ctx context.Context, _ configmap.Watcher) *controller.Impl {
	impl := configmapreconciler.NewImpl(ctx, &ConfigMapReconciler{kube: kubeclient.Get(ctx)})
	if _, err := configmapinformer.Get(ctx).Informer().AddEventHandler(controller.HandleAll(impl.Enqueue)); err != nil {
		logging.FromContext(ctx).Fatalw("Cannot watch ConfigMaps", zap.Error(err))
	}
	return impl
}

// ConfigMapReconciler counts a ConfigMap's keys.
type ConfigMapReconciler struct {
	kube kubernetes.Interface
}

// ReconcileKind implements the generated reconciler's interface.
func (r *ConfigMapReconciler) ReconcileKind(ctx context.Context, config *corev1.ConfigMap) reconciler.Event {
	return note(ctx, "knative", config, len(config.Data)+len(config.BinaryData), func(patch []byte) error {
		_, err := r.kube.CoreV1().ConfigMaps(config.Namespace).Patch(ctx, config.Name, types.MergePatchType, patch, metav1.PatchOptions{})
		return err
	})
}
