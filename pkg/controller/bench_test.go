package controller_test

import (
	"context"
	"fmt"
	"net"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubeclient "knative.dev/pkg/client/injection/kube/client"

	"github.com/trimtab-dev/trimtab/pkg/controller"
	"github.com/trimtab-dev/trimtab/pkg/internal/testkit"
	"github.com/trimtab-dev/trimtab/pkg/localcluster"
	"github.com/trimtab-dev/trimtab/pkg/localcluster/clustertest"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

// hangPods makes every creation of a pod in the rig's namespace wait for a webhook that never answers.
func hangPods(b *testing.B, rig *testkit.Rig) {
	silent := testkit.Must(new(net.ListenConfig).Listen(b.Context(), "tcp", "127.0.0.1:0"))(b)
	b.Cleanup(func() { _ = silent.Close() })
	err := rig.Cluster.Apply(b.Context(), fmt.Appendf(nil, `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: %[1]s}
webhooks:
- name: hang.test.trimtab.dev
  clientConfig: {url: "https://%[2]s"}
  namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}}
  rules: [{apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}]
  admissionReviewVersions: [v1]
  sideEffects: None
`, rig.Namespace, silent.Addr()))
	if err != nil {
		b.Fatal(err)
	}
}

// BenchmarkFairness times an edit, until its reconcile has created a pod, beside a namespace whose 50 keys all hang.
func BenchmarkFairness(b *testing.B) {
	for _, hung := range []int{0, 50} {
		b.Run(fmt.Sprint("hung=", hung), func(b *testing.B) {
			cluster := clustertest.Shared(b, localcluster.Options{NoControllers: true})
			quiet, noisy := testkit.New(b, cluster), testkit.New(b, cluster)
			hangPods(b, noisy)
			var active atomic.Int32
			done := make(chan struct{}, 1)
			quiet.Start(controller.Define("pods", func(ctx context.Context) (*controller.Controller, error) {
				widgets := watch.Typed[*widget](ctx, watch.Namespaces(quiet.Namespace, noisy.Namespace))
				return controller.New(ctx, widgets, fn(func(ctx context.Context, w *widget) error {
					active.Add(1)
					defer active.Add(-1)
					pod := newPod("")
					pod.GenerateName = w.Name
					_, err := kubeclient.Get(ctx).CoreV1().Pods(w.Namespace).Create(ctx, pod, metav1.CreateOptions{})
					if err == nil && w.Namespace == quiet.Namespace {
						done <- struct{}{}
					}
					return err
				}), controller.Foreign())
			}))
			quiet.Create("Widget", "a", spec{})
			<-done
			for i := range hung {
				noisy.Create("Widget", fmt.Sprint("w", i), spec{})
			}
			quiet.Eventually("every worker to hang", func() bool { return int(active.Load()) == min(hung, 4) })

			var took []time.Duration
			for b.Loop() {
				began := time.Now()
				quiet.Patch("Widget", "a", fmt.Sprintf(`{"spec":{"count":%d}}`, len(took)+1))
				<-done
				took = append(took, time.Since(began))
			}
			slices.Sort(took)
			b.ReportMetric(took[len(took)/2].Seconds()*1000, "median-ms")
			b.ReportMetric(took[len(took)-1].Seconds()*1000, "worst-ms")
		})
	}
}
