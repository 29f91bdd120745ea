package reconcilertest_test

import (
	"context"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-dev/trimtab/pkg/children"
	"github.com/trimtab-dev/trimtab/pkg/controller"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

// Accounts gives each ConfigMap a ServiceAccount of the same name.
var Accounts = controller.Define("accounts", func(ctx context.Context) (*controller.Controller, error) {
	set := children.NewSet(ctx, "account", &corev1.ServiceAccount{})
	return controller.New(ctx, watch.Typed[*corev1.ConfigMap](ctx),
		reconciler.Func[*corev1.ConfigMap](func(ctx context.Context, owner *corev1.ConfigMap) error {
			_, err := set.Sync(ctx, owner, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: owner.Name}})
			return err
		}))
})

func testAccounts(t *testing.T) {
	blog := metav1.ObjectMeta{Name: "blog"}
	reconcilertest.Table{{
		Name:  "restores its account",
		Given: reconcilertest.Objects{&corev1.ConfigMap{ObjectMeta: blog}},
		Steps: reconcilertest.Steps{reconcilertest.Delete(&corev1.ServiceAccount{ObjectMeta: blog})},
		Want:  reconcilertest.Objects{&corev1.ServiceAccount{ObjectMeta: blog}},
	}}.With(reconcilertest.Options{Explore: true}).Run(t, Accounts)
}

func Example() {
	// In your own package this is func TestAccounts(t *testing.T).
	_ = testAccounts
}
