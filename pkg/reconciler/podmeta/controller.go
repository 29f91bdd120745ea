package podmeta

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	kubeclient "knative.dev/pkg/client/injection/kube/client"

	"github.com/trimtab-dev/trimtab/internal/process/policyreport"
	"github.com/trimtab-dev/trimtab/pkg/controller"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

const (
	controllerName = "podmeta"
	webhookName    = "podmeta-admission"
)

var namespaceKind = corev1.SchemeGroupVersion.WithKind("Namespace")

// Controller backfills the pods that missed [Webhook], and reports each pod's conflicts.
var Controller = controller.Define(controllerName, buildController)

func buildController(ctx context.Context) (*controller.Controller, error) {
	policy, err := followPolicy(ctx, policyreport.Controller)
	if err != nil {
		return nil, err
	}
	counters, err := newCounters(ctx, controllerName, policy)
	if err != nil {
		return nil, err
	}
	pods := podInformer(ctx)
	r := &backfill{
		client:     kubeclient.Get(ctx),
		policy:     policy,
		pods:       watch.For(ctx, pods),
		namespaces: watch.For(ctx, watch.Metadata(ctx, namespaceKind)),
		selectors:  newSelectors(kubeclient.Get(ctx)),
		pacer:      newPacer(),
		findings:   newFindings(counters),
		counters:   counters,
	}
	r.pods.OnChange(func(before, after *corev1.Pod) {
		if before != nil && (after == nil || after.UID != before.UID) {
			r.forget(before.UID)
		}
	})
	return controller.New(ctx, pods, r)
}
