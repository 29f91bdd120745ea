package children_test

import (
	"context"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-dev/trimtab/pkg/children"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
	rt "github.com/trimtab-dev/trimtab/pkg/reconcilertest"
)

func TestPeek(t *testing.T) {
	t.Parallel()
	// The second child waits until the first is as listed.
	ordered := define("widgets", func(ctx context.Context) fn {
		set := children.NewSet(ctx, "main").WithTypes(&corev1.ConfigMap{})
		return func(ctx context.Context, w *widget) error {
			first, second := at("default/first"), at("default/second")
			first.Data = map[string]string{"value": w.Spec.Value}
			second.Data = first.Data
			live, err := set.Peek(ctx, w, first, children.HoldMatching(nil))
			if err != nil {
				return err
			}
			for _, other := range live[1:] {
				if _, typed := other.Object.(*corev1.ConfigMap); !typed || other.Settled {
					t.Errorf("an unlisted child is a %T with Settled %t, want a ConfigMap that is not", other.Object, other.Settled)
				}
			}
			next := reconciler.Object(second)
			if !live[0].Settled {
				next = children.Hold(second)
			}
			_, err = set.Sync(ctx, w, next, first)
			return err
		}
	})
	inOrder := []string{"apply ConfigMap default/first", "patch Widget default/w status", "apply ConfigMap default/second"}
	rt.Table{{
		Name:   "holds by what is settled",
		Given:  rt.Objects{owner("a")},
		Steps:  rt.Steps{rt.Apply(owner("b")), rt.Writes(inOrder...), rt.Restart(), rt.Writes()},
		Expect: rt.Expectations{rt.Has(at("default/second"))},
	}}.With(explored).Run(t, ordered)
}
