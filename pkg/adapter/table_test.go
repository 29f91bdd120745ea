package adapter_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-dev/trimtab/pkg/metrics"
	rt "github.com/trimtab-dev/trimtab/pkg/reconcilertest"
)

func owner(name string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name}}
}

func TestTables(t *testing.T) {
	for name, s := range styles {
		t.Run(name, func(t *testing.T) {
			rt.Table{{
				Name:  "makes three children for each owner",
				Given: rt.Objects{owner("a"), owner("b")},
				Steps: rt.Steps{rt.Apply(owner("c")), rt.Restart(), rt.Writes()},
				Expect: rt.Expectations{rt.Check("there are nine", func(ctx context.Context, c *rt.Cluster) error {
					found, err := rt.List(ctx, c, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "default"}})
					if err == nil && len(found) != 9 {
						err = fmt.Errorf("there are %d", len(found))
					}
					return err
				})},
			}, {
				Name:  "comes back when it asked to",
				Given: rt.Objects{owner("later")},
				Steps: rt.Steps{
					rt.Requeued(time.Hour), rt.Event("Normal Waiting 100%"),
					rt.Advance(time.Hour), rt.Metric(metrics.ReconcileTotal, 2, "result=requeue"),
				},
			}}.With(rt.Options{Explore: true, Hosted: true}).Run(t, s("default", 1, func(ctx context.Context, owner *corev1.ConfigMap, api api) error {
				if strings.HasPrefix(owner.Name, "later") {
					api.event("Waiting")
					return errLater
				}
				return threeChildren(ctx, owner, api)
			}))
		})
	}
}
