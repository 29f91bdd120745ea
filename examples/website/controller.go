package main

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-dev/trimtab/pkg/children"
	"github.com/trimtab-dev/trimtab/pkg/controller"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

const ready = "Ready"

// Controller is what main runs, and what the table tests.
var Controller = controller.Define("website", func(ctx context.Context) (*controller.Controller, error) {
	return controller.New(ctx, watch.Typed[*Website](ctx), &Reconciler{
		configMaps: watch.For(ctx, watch.Typed[*corev1.ConfigMap](ctx)),
		workload:   children.NewSet(ctx, "workload", &appsv1.Deployment{}, &corev1.Service{}),
	}, controller.Conditions(ready))
})

// Reconciler keeps a Website's workload.
type Reconciler struct {
	configMaps watch.Lister[*corev1.ConfigMap]
	workload   *children.Set
}

// Reconcile implements reconciler.Reconciler.
func (r *Reconciler) Reconcile(ctx context.Context, site *Website) error {
	// Reading is subscribing: a change to this ConfigMap, or its later creation, reconciles the site again.
	content, err := r.configMaps.Get(ctx, site.Namespace, site.Spec.Content)
	if apierrors.IsNotFound(err) {
		// A set that is not synced stays as it is, so pods that already serve go on serving.
		meta.SetStatusCondition(&site.Status.Conditions, metav1.Condition{
			Type: ready, Status: metav1.ConditionFalse, Reason: "ContentMissing", Message: err.Error(),
		})
		return nil
	}
	if err != nil {
		return err
	}
	// Applies what differs, prunes what is no longer listed, watches the children, costs no request when settled.
	live, err := r.workload.Sync(ctx, site, deployment(site, content), service(site))
	if err != nil {
		return err
	}
	meta.SetStatusCondition(&site.Status.Conditions, live.Health().Condition(ready))
	return nil
}
