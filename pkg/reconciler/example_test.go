package reconciler_test

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-dev/trimtab/pkg/reconciler"
)

func Example() {
	rotate := reconciler.Func[*corev1.Secret](func(_ context.Context, secret *corev1.Secret) error {
		every, err := time.ParseDuration(secret.Annotations["example.com/rotate-every"])
		if err != nil {
			return reconciler.Permanent(err) // Only an edit can fix it.
		}
		return reconciler.RequeueAfter(every)
	})

	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{"example.com/rotate-every": "24h"}}}
	fmt.Println(rotate.Reconcile(context.Background(), secret))
	// Output: requeue after: 24h0m0s
}
