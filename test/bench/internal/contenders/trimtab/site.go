package main

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/trimtab-dev/trimtab/pkg/children"
	"github.com/trimtab-dev/trimtab/pkg/controller"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
	"github.com/trimtab-dev/trimtab/pkg/watch"
	v1 "github.com/trimtab-dev/trimtab/test/bench/internal/apis/bench/v1"
	"github.com/trimtab-dev/trimtab/test/bench/internal/probe"
	"github.com/trimtab-dev/trimtab/test/bench/internal/site"
)

type siteReconciler struct {
	probe    *probe.Probe
	children *children.Set
}

func newSiteController(ctx context.Context, p *probe.Probe) (*controller.Controller, error) {
	return controller.New(ctx, watch.Typed[*v1.Site](ctx), &siteReconciler{
		probe:    p,
		children: children.NewSet(ctx, "site", &corev1.ConfigMap{}, &corev1.Service{}, &appsv1.Deployment{}),
	}, controller.Conditions(site.Ready))
}

func (r *siteReconciler) Reconcile(ctx context.Context, s *v1.Site) error {
	defer r.probe.Reconciled(s.Name)
	desired := []reconciler.Object{site.ConfigMap(s), site.Service(s), site.Deployment(s)}
	for _, asset := range site.Assets(s) {
		desired = append(desired, asset)
	}
	live, err := r.children.Sync(ctx, s, desired...)
	if err != nil {
		return err
	}
	meta.SetStatusCondition(&s.Status.Conditions, live.Health().Condition(site.Ready))
	return nil
}
