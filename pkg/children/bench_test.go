package children_test

import (
	"context"
	"fmt"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-dev/trimtab/pkg/children"
	"github.com/trimtab-dev/trimtab/pkg/internal/loop"
)

// BenchmarkSettled is a whole reconcile of an owner whose children need no write.
func BenchmarkSettled(b *testing.B) {
	for _, triples := range []int{1, 17} {
		b.Run(fmt.Sprint(3*triples, " children"), func(b *testing.B) {
			var list objects
			for i := range triples {
				name := fmt.Sprint("n", i)
				list = append(list, configMap(name), service(name), deployment(name, name))
			}
			r, done := rigFor(b), make(chan struct{}, 1)
			r.begin("", define("widgets", func(ctx context.Context) fn {
				set := children.NewSet(ctx, "main", &corev1.ConfigMap{}, &corev1.Service{}, &appsv1.Deployment{})
				return func(ctx context.Context, w *widget) error {
					live, err := set.Sync(ctx, w, list...)
					live.Health()
					select {
					case done <- struct{}{}:
					default:
					}
					return err
				}
			}))
			<-done
			b.ReportAllocs()
			for b.Loop() {
				r.Host.Scopes[0].Loop.Enqueue(loop.Key{Namespace: r.Namespace, Name: "w"}, loop.Trigger{Reason: loop.Requeue})
				<-done
			}
		})
	}
}
