package bench

import (
	"context"
	"fmt"
	"os"
	"sync/atomic"
	"testing"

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
	heap := func(b *testing.B, c contender, listed int64) float64 {
		p := c.start(b, on, probe.Pods)
		defer p.stop()
		// Waiting for a long list looks like rest.
		clustertest.Eventually(b, "the pods to arrive", func() error {
			if got := p.read().Received; got < listed {
				return fmt.Errorf("it has %d of %d bytes", got, listed)
			}
			return nil
		})
		p.settle(0)
		return float64(p.ask(probe.Command{Heap: true}).Heap)
	}
	empty := map[contender]float64{}
	for _, c := range contenders {
		empty[c] = heap(b, c, 0)
	}
	var listed atomic.Int64
	client := on.client.CoreV1().Pods(probe.Namespace)
	forEach(b, n, func(ctx context.Context, name string) error {
		pod := newPod(name)
		created, err := client.Create(ctx, pod, metav1.CreateOptions{FieldManager: "kube-controller-manager"})
		if err == nil {
			created.Status = pod.Status
			created, err = client.UpdateStatus(ctx, created, metav1.UpdateOptions{FieldManager: "kubelet"})
			listed.Add(int64(created.Size()))
		}
		return err
	})
	each(b, contenders, func(b *testing.B, c contender) {
		b.ReportMetric((heap(b, c, listed.Load())-empty[c])/n, "B/pod")
		b.ReportMetric(0, "ns/op")
	})
}
