package bench

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/trimtab-dev/trimtab/pkg/localcluster/clustertest"
	"github.com/trimtab-dev/trimtab/test/bench/internal/probe"
)

// pods returns a function that makes running pods of Deployments, twenty to each.
func pods(b *testing.B) func(name string) *corev1.Pod {
	text, err := os.ReadFile("../../pkg/reconciler/podmeta/testdata/pod.yaml")
	check(b, err)
	template := &corev1.Pod{}
	check(b, yaml.UnmarshalStrict(text, template))
	template.Namespace, template.Spec.ServiceAccountName, template.Spec.DeprecatedServiceAccount = probe.Namespace, "default", ""
	return func(name string) *corev1.Pod {
		var i int
		_, _ = fmt.Sscanf(name, "n%d", &i)
		pod, hash := template.DeepCopy(), fmt.Sprintf("%010d", i/20)
		pod.GenerateName = "checkout-" + hash + "-"
		pod.Name, pod.Labels["pod-template-hash"] = pod.GenerateName+name, hash
		pod.Annotations["cni.projectcalico.org/containerID"] = fmt.Sprintf("%064d", i)
		pod.OwnerReferences = []metav1.OwnerReference{{
			APIVersion: "apps/v1", Kind: "ReplicaSet", Name: "checkout-" + hash, UID: types.UID(fmt.Sprintf("%036d", i/20)), Controller: new(true),
		}}
		return pod
	}
}

// BenchmarkPodHeap reports how much a process's live heap is larger with 10,000 pods than with none. For Trimtab that
// is the whole pod-metadata controller, with what it knows of each key.
func BenchmarkPodHeap(b *testing.B) {
	const n = 10_000
	on, newPod := newCluster(b), pods(b)
	contenders := []contender{trimtab, controllerRuntime, bare("typed-informer")}
	heap := func(b *testing.B, c contender) float64 {
		p := c.start(b, on, probe.Pods)
		defer p.stop()
		p.settle(0)
		return float64(p.ask(probe.Command{Heap: true}).Heap)
	}
	empty := map[contender]float64{}
	for _, c := range contenders {
		empty[c] = heap(b, c)
	}
	client := on.client.CoreV1().Pods(probe.Namespace)
	forEach(b, n, func(ctx context.Context, name string) error {
		pod := newPod(name)
		created, err := client.Create(ctx, pod, metav1.CreateOptions{FieldManager: "kube-controller-manager"})
		if err == nil {
			created.Status = pod.Status
			_, err = client.UpdateStatus(ctx, created, metav1.UpdateOptions{FieldManager: "kubelet"})
		}
		return err
	})
	each(b, contenders, func(b *testing.B, c contender) {
		b.ReportMetric((heap(b, c)-empty[c])/n, "B/pod")
		b.ReportMetric(0, "ns/op")
	})
}

// BenchmarkWebhook creates pods in turn on two control planes: one through the pod-metadata webhook, which fills in an
// annotation of each, and one through a webhook that does nothing.
func BenchmarkWebhook(b *testing.B) {
	const warmUp, n = 200, 3000
	newPod := pods(b)
	b.Run("in-turn", func(b *testing.B) {
		ours, theirs := newCluster(b), newCluster(b)
		check(b, ours.Apply(b.Context(), []byte(
			"{apiVersion: v1, kind: ConfigMap, metadata: {namespace: kube-system, name: config-podmeta}, data: {mode: enforce}}")))
		trimtab.start(b, ours, probe.Webhook)
		bare("no-op").start(b, theirs, probe.Webhook)
		clustertest.Eventually(b, "the webhook to fill in a pod", func() error {
			pod := newPod(probe.Name(0))
			got, err := ours.client.CoreV1().Pods(probe.Namespace).Create(b.Context(), pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
			if err == nil && len(got.Annotations) == len(pod.Annotations) {
				return errors.New("it has no new annotation")
			}
			return err
		})

		took := map[*cluster][]time.Duration{}
		for i := range warmUp + n {
			for _, on := range []*cluster{ours, theirs} {
				pod, began := newPod(probe.Name(i)), time.Now()
				_, err := on.client.CoreV1().Pods(probe.Namespace).Create(b.Context(), pod, metav1.CreateOptions{})
				took[on] = append(took[on], time.Since(began))
				check(b, err)
			}
		}
		for _, percent := range []int{50, 99} {
			at := func(on *cluster) float64 {
				return float64(slices.Sorted(slices.Values(took[on][warmUp:]))[n*percent/100])
			}
			b.ReportMetric(at(ours), fmt.Sprintf("trimtab-p%d-ns", percent))
			b.ReportMetric(at(theirs), fmt.Sprintf("no-op-p%d-ns", percent))
			b.ReportMetric(at(ours)/at(theirs), fmt.Sprintf("p%d-ratio", percent))
		}
		b.ReportMetric(0, "ns/op")
	})
}
