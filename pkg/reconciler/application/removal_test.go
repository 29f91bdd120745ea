package application_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	it "github.com/trimtab-dev/trimtab/internal/app/delivery/deliverytest"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
	"github.com/trimtab-dev/trimtab/pkg/reconciler/application"
	rt "github.com/trimtab-dev/trimtab/pkg/reconcilertest"
)

func TestRemovalOrder(t *testing.T) {
	t.Parallel()
	finalizers := func(names ...string) rt.Action {
		return rt.Change(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "shop-web"}}, func(c *corev1.ConfigMap) { c.Finalizers = names })
	}
	shop := it.Shop(it.Says("operator", "one")+","+after("operator", "one", "")+","+it.Says("other", "one"), "")
	operator, hang, finish := it.Note("shop-operator", ""), finalizers("example.com/backup"), finalizers()
	hanging := rt.Has(operator, shopIs("Deleting", ""))
	rt.Table{{
		Name:  "on a prune",
		Given: rt.Objects{shop},
		Steps: rt.Steps{
			hang, rt.Apply(it.Shop(it.Says("other", "two"), "")), rt.Restart(), hanging, says("example.com/backup"),
			rt.Has(it.Note("shop-other", "two"), shopIs("Deleting", "currentRevision: shop-v2, members: [{name: shop-web, status: Terminating}]")), finish,
		},
		Want:   rt.Objects{shopIs("", "")},
		Expect: rt.Expectations{rt.Absent(operator)},
	}, {
		Name:   "on deletion, even if it no longer renders",
		Given:  rt.Objects{shop},
		Steps:  rt.Steps{hang, rt.Apply(it.Shop("{name: a, type: unknown}", "")), rt.Delete(shop), hanging, rt.Absent(it.Note("shop-other", "")), finish},
		Expect: rt.Expectations{rt.Absent(operator, shop)},
	}, {
		Name:  "a deletion that hangs can be told to stop waiting",
		Given: rt.Objects{shop},
		Steps: rt.Steps{
			hang, rt.Delete(shop), rt.Advance(time.Hour), hanging, says("trimtab.dev/orphan=unreachable"),
			rt.Change(&v1alpha1.Application{ObjectMeta: metav1.ObjectMeta{Name: "shop"}}, func(app *v1alpha1.Application) {
				metav1.SetMetaDataAnnotation(&app.ObjectMeta, "trimtab.dev/orphan", "unreachable")
			}),
		},
		Expect: rt.Expectations{rt.Absent(shop)},
	}, {
		Name:   "a deletion without permissions falls to the garbage collector",
		Given:  rt.Objects{shop},
		Steps:  rt.Steps{rt.Delete(it.Grant("default")), rt.Delete(shop)},
		Expect: rt.Expectations{rt.Absent(operator, shop)},
	}}.With(withComponents(false)).Run(t, application.Controller)
}
