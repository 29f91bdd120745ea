package controller_test

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	configmapinformer "knative.dev/pkg/client/injection/kube/informers/core/v1/configmap"
	podinformer "knative.dev/pkg/client/injection/kube/informers/core/v1/pod"
	"knative.dev/pkg/logging"

	"github.com/trimtab-dev/trimtab/pkg/controller"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

// motd tells each pod its namespace's message of the day.
type motd struct {
	configMaps watch.Lister[*corev1.ConfigMap]
}

func (r *motd) Reconcile(ctx context.Context, pod *corev1.Pod) error {
	// The pod is reconciled again when this ConfigMap is created or changed.
	message, err := r.configMaps.Get(ctx, pod.Namespace, "motd")
	if err != nil {
		return reconciler.Permanent(err)
	}
	reconciler.Eventf(ctx, "Message", "%s", message.Data["text"])
	return nil
}

func Example() {
	definition := controller.Define("motd", func(ctx context.Context) (*controller.Controller, error) {
		return controller.New(ctx, podinformer.Get(ctx), &motd{
			configMaps: watch.For(ctx, configmapinformer.Get(ctx)),
		})
	})
	// A program passes it to sharedmain.Main, and a test to a reconcilertest table.
	fmt.Println(definition.Name())
	// Output: motd
}

var teams = controller.Define("teams", func(ctx context.Context) (*controller.Controller, error) {
	pods := watch.For(ctx, podinformer.Get(ctx))
	list := func(ctx context.Context) (names []string, _ error) {
		all, err := pods.List(ctx, "", nil)
		for _, pod := range all {
			names = append(names, pod.Labels["team"])
		}
		return names, err
	}
	return controller.ForKeys(ctx, list, func(ctx context.Context, team string) error {
		members, err := pods.List(ctx, "", labels.Set{"team": team}.AsSelector())
		logging.FromContext(ctx).Infof("%s has %d pods", team, len(members))
		return err
	})
})

func ExampleForKeys() {
	fmt.Println(teams.Name())
	// Output: teams
}
