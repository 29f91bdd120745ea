package main

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	kubeclient "knative.dev/pkg/client/injection/kube/client"

	"github.com/trimtab-dev/trimtab/pkg/controller"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

// newServiceAccountController counts a ServiceAccount's image pull secrets.
func newServiceAccountController(ctx context.Context) (*controller.Controller, error) {
	core := kubeclient.Get(ctx).CoreV1()
	return controller.New(ctx, watch.Typed[*corev1.ServiceAccount](ctx),
		reconciler.Func[*corev1.ServiceAccount](func(ctx context.Context, account *corev1.ServiceAccount) error {
			return note(ctx, "native", account, len(account.ImagePullSecrets), func(patch []byte) error {
				_, err := core.ServiceAccounts(account.Namespace).Patch(ctx, account.Name, types.MergePatchType, patch, metav1.PatchOptions{})
				return err
			})
		}))
}
