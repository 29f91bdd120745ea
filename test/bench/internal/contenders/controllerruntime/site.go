package main

import (
	"context"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	v1 "github.com/trimtab-dev/trimtab/test/bench/internal/apis/bench/v1"
	"github.com/trimtab-dev/trimtab/test/bench/internal/probe"
	"github.com/trimtab-dev/trimtab/test/bench/internal/site"
)

type siteReconciler struct {
	client.Client
	probe *probe.Probe
}

func (r *siteReconciler) setUp(b *builder.Builder) error {
	var filters []predicate.Predicate
	if r.probe.Tuned {
		filters = append(filters, predicate.GenerationChangedPredicate{})
	}
	return b.For(&v1.Site{}, builder.WithPredicates(filters...)).
		Owns(&corev1.ConfigMap{}).Owns(&corev1.Service{}).Owns(&appsv1.Deployment{}).Complete(r)
}

// Reconcile compares before it copies, which costs less than controllerutil.CreateOrUpdate and is safe on a cache that
// makes no copies.
func (r *siteReconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	defer r.probe.Reconciled(request.Name)
	s := &v1.Site{}
	if err := r.Get(ctx, request.NamespacedName, s); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	for _, desired := range append([]*corev1.ConfigMap{site.ConfigMap(s)}, site.Assets(s)...) {
		if _, err := ensure(ctx, r, s, desired, &corev1.ConfigMap{}, func(c *corev1.ConfigMap) *map[string]string { return &c.Data }); err != nil {
			return reconcile.Result{}, err
		}
	}
	if _, err := ensure(ctx, r, s, site.Service(s), &corev1.Service{}, func(s *corev1.Service) *corev1.ServiceSpec { return &s.Spec }); err != nil {
		return reconcile.Result{}, err
	}
	live, err := ensure(ctx, r, s, site.Deployment(s), &appsv1.Deployment{}, func(d *appsv1.Deployment) *appsv1.DeploymentSpec { return &d.Spec })
	if err != nil {
		return reconcile.Result{}, err
	}
	before := s.Status
	s.Status = *before.DeepCopy()
	if site.Report(s, live); equality.Semantic.DeepEqual(&before, &s.Status) {
		return reconcile.Result{}, nil
	}
	return reconcile.Result{}, r.Status().Update(ctx, s.DeepCopy())
}

type child[T any] interface {
	client.Object
	DeepCopy() T
}

// ensure creates a child, or updates it if the part that content points to has drifted.
func ensure[T child[T], C any](ctx context.Context, c client.Client, owner *v1.Site, desired, live T, content func(T) *C) (T, error) {
	switch err := c.Get(ctx, client.ObjectKeyFromObject(desired), live); {
	case apierrors.IsNotFound(err):
		if err := controllerutil.SetControllerReference(owner, desired, c.Scheme()); err != nil {
			return live, err
		}
		return desired, c.Create(ctx, desired)
	case err != nil:
		return live, err
	case !metav1.IsControlledBy(live, owner):
		return live, fmt.Errorf("%T %s is not the Site's", live, live.GetName())
	case equality.Semantic.DeepDerivative(content(desired), content(live)):
		return live, nil
	}
	live = live.DeepCopy()
	*content(live) = *content(desired)
	return live, c.Update(ctx, live)
}
