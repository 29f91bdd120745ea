package children_test

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-dev/trimtab/pkg/children"
	"github.com/trimtab-dev/trimtab/pkg/controller"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

// Each Namespace with the label gets a ServiceAccount, which comes back if it is deleted.
func Example() {
	definition := controller.Define("builders", func(ctx context.Context) (*controller.Controller, error) {
		accounts := children.NewSet(ctx, "accounts", &corev1.ServiceAccount{})
		reconcile := func(ctx context.Context, ns *corev1.Namespace) error {
			var want []reconciler.Object
			if ns.Labels["example.com/builds"] == "true" {
				want = append(want, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: ns.Name, Name: "builder"}})
			}
			_, err := accounts.Sync(ctx, ns, want...)
			return err
		}
		return controller.New(ctx, watch.Typed[*corev1.Namespace](ctx), reconciler.Func[*corev1.Namespace](reconcile))
	})
	fmt.Println(definition.Name())
	// Output: builders
}

func ExampleLive_Health() {
	live := children.Live{{
		Kind: corev1.SchemeGroupVersion.WithKind("PersistentVolumeClaim"), Namespace: "shop", Name: "data",
		Object: &corev1.PersistentVolumeClaim{Status: corev1.PersistentVolumeClaimStatus{Phase: corev1.ClaimPending}},
	}}
	health := live.Health()
	fmt.Println(health.Status, health.Reason)
	// Output: Unknown Progressing
}
