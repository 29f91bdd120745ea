package main

import (
	"context"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	appslisters "k8s.io/client-go/listers/apps/v1"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	kubeclient "knative.dev/pkg/client/injection/kube/client"
	deploymentinformer "knative.dev/pkg/client/injection/kube/informers/apps/v1/deployment"
	configmapinformer "knative.dev/pkg/client/injection/kube/informers/core/v1/configmap"
	serviceinformer "knative.dev/pkg/client/injection/kube/informers/core/v1/service"
	"knative.dev/pkg/controller"
	"knative.dev/pkg/kmeta"
	"knative.dev/pkg/reconciler"

	v1 "github.com/trimtab-dev/trimtab/test/bench/internal/apis/bench/v1"
	siteinformer "github.com/trimtab-dev/trimtab/test/bench/internal/client/injection/informers/bench/v1/site"
	sitereconciler "github.com/trimtab-dev/trimtab/test/bench/internal/client/injection/reconciler/bench/v1/site"
	"github.com/trimtab-dev/trimtab/test/bench/internal/probe"
	"github.com/trimtab-dev/trimtab/test/bench/internal/site"
)

type siteReconciler struct {
	probe       *probe.Probe
	client      kubernetes.Interface
	configMaps  corelisters.ConfigMapLister
	services    corelisters.ServiceLister
	deployments appslisters.DeploymentLister
}

func newSiteController(ctx context.Context, p *probe.Probe) *controller.Impl {
	configMaps, services, deployments := configmapinformer.Get(ctx), serviceinformer.Get(ctx), deploymentinformer.Get(ctx)
	impl := sitereconciler.NewImpl(ctx, &siteReconciler{p, kubeclient.Get(ctx), configMaps.Lister(), services.Lister(), deployments.Lister()})
	handler := controller.HandleAll(impl.Enqueue)
	if p.Tuned {
		handler = cache.ResourceEventHandlerFuncs{AddFunc: impl.Enqueue, DeleteFunc: impl.Enqueue, UpdateFunc: func(was, is any) {
			if was.(*v1.Site).Generation != is.(*v1.Site).Generation {
				impl.Enqueue(is)
			}
		}}
	}
	_, err := siteinformer.Get(ctx).Informer().AddEventHandler(handler)
	probe.Must(err)
	for _, informer := range []cache.SharedIndexInformer{configMaps.Informer(), services.Informer(), deployments.Informer()} {
		_, err := informer.AddEventHandler(cache.FilteringResourceEventHandler{
			FilterFunc: controller.FilterController(&v1.Site{}),
			Handler:    controller.HandleAll(impl.EnqueueControllerOf),
		})
		probe.Must(err)
	}
	return impl
}

func (r *siteReconciler) ReconcileKind(ctx context.Context, s *v1.Site) reconciler.Event {
	defer r.probe.Reconciled(s.Name)
	for _, desired := range append([]*corev1.ConfigMap{site.ConfigMap(s)}, site.Assets(s)...) {
		_, err := ensure(ctx, s, desired, r.configMaps.ConfigMaps(s.Namespace).Get,
			func() writer[*corev1.ConfigMap] { return r.client.CoreV1().ConfigMaps(s.Namespace) },
			func(c *corev1.ConfigMap) *map[string]string { return &c.Data })
		if err != nil {
			return err
		}
	}
	_, err := ensure(ctx, s, site.Service(s), r.services.Services(s.Namespace).Get,
		func() writer[*corev1.Service] { return r.client.CoreV1().Services(s.Namespace) },
		func(s *corev1.Service) *corev1.ServiceSpec { return &s.Spec })
	if err != nil {
		return err
	}
	live, err := ensure(ctx, s, site.Deployment(s), r.deployments.Deployments(s.Namespace).Get,
		func() writer[*appsv1.Deployment] { return r.client.AppsV1().Deployments(s.Namespace) },
		func(d *appsv1.Deployment) *appsv1.DeploymentSpec { return &d.Spec })
	if err != nil {
		return err
	}
	site.Report(s, live)
	return nil
}

type writer[T metav1.Object] interface {
	Create(context.Context, T, metav1.CreateOptions) (T, error)
	Update(context.Context, T, metav1.UpdateOptions) (T, error)
}

type child[T any] interface {
	metav1.Object
	DeepCopy() T
}

// ensure creates a child, or updates it if the part that content points to has drifted.
func ensure[T child[T], C any](ctx context.Context, owner *v1.Site, desired T, get func(name string) (T, error), client func() writer[T], content func(T) *C) (T, error) {
	live, err := get(desired.GetName())
	switch {
	case apierrors.IsNotFound(err):
		desired.SetOwnerReferences([]metav1.OwnerReference{*kmeta.NewControllerRef(owner)})
		return client().Create(ctx, desired, metav1.CreateOptions{})
	case err != nil:
		return live, err
	case !metav1.IsControlledBy(live, owner):
		return live, fmt.Errorf("%T %s is not the Site's", live, live.GetName())
	case equality.Semantic.DeepDerivative(content(desired), content(live)):
		return live, nil
	}
	live = live.DeepCopy()
	*content(live) = *content(desired)
	return client().Update(ctx, live, metav1.UpdateOptions{})
}
