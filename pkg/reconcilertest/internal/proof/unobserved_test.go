package proof

import (
	"context"
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/trimtab-dev/trimtab/pkg/admission"
	rt "github.com/trimtab-dev/trimtab/pkg/reconcilertest"
)

func quotaOf(pods int) *corev1.ResourceQuota {
	return &corev1.ResourceQuota{ObjectMeta: named("blog"), Spec: corev1.ResourceQuotaSpec{
		Hard: corev1.ResourceList{corev1.ResourcePods: resource.MustParse(fmt.Sprint(pods))},
	}}
}

// Only the reconciler refuses to scale down, so it does so unless it misses the larger size. No reconciler can fix that.
func TestRefusingAChangeOnlyInTheReconciler(t *testing.T) {
	t.Parallel()
	neverShrinks := runtimeStyle(t, eachWidget(func(ctx context.Context, c client.Client, w *widget) error {
		live := ownedBy(w, quotaOf(0))
		_, err := controllerutil.CreateOrUpdate(ctx, c, live, func() error {
			live.Spec = quotaOf(max(w.Spec.Count, int(live.Spec.Hard.Pods().Value()))).Spec
			return nil
		})
		return err
	}), &corev1.ResourceQuota{})
	upThenDown := story{given: objects{blogOf(1)}, steps: []step{{apply: blogOf(3)}, {apply: blogOf(2)}}, want: objects{quotaOf(3)}}
	t.Run("the bug passes against a fake client", func(t *testing.T) { neverShrinks.oneShot(t, upThenDown) })
	bug{
		story: upThenDown, buggy: neverShrinks,
		rule: rt.SurvivesCoalescing, schedule: "coalesce:1:2",
		says: []string{"the end depends on whether the first was seen", `pods: "2"`, "Refuse the second change"},
	}.catch(t)

	waits := upThenDown.row("a user who waits passes")
	waits.Steps[1] = rt.Apply(blogOf(2)).Requires(rt.Has(quotaOf(3)))
	neverShrinks.explore(t, waits)

	refuses := upThenDown.row("the twin, which refuses at admission, passes")
	refuses.Steps[1] = rt.Apply(blogOf(2)).Denied("cannot shrink")
	rt.Table{refuses}.With(rt.Options{Explore: true}).Run(t, neverShrinks.definition, admission.Define("sizes", func(context.Context) (*admission.Handler, error) {
		return admission.Validate(func(ctx context.Context, w *widget) error {
			if old, ok := admission.Old(ctx, w); ok && w.Spec.Count < old.Spec.Count {
				return fmt.Errorf("cannot shrink from %d", old.Spec.Count)
			}
			return nil
		})
	}))
}
