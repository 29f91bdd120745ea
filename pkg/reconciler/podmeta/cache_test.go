package podmeta

import (
	"fmt"
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1apply "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/yaml"

	"github.com/trimtab-dev/trimtab/pkg/podmeta"
)

// realisticPod has the managedFields that client-go's field manager gives it.
func realisticPod(t testing.TB) *corev1.Pod {
	t.Helper()
	text, err := os.ReadFile("testdata/pod.yaml")
	if err != nil {
		t.Fatal(err)
	}
	manifest := &corev1apply.PodApplyConfiguration{}
	if err := yaml.UnmarshalStrict(text, manifest); err != nil {
		t.Fatal(err)
	}
	p, err := fake.NewClientset().CoreV1().Pods("shop").Apply(t.Context(), manifest.WithName("checkout"), metav1.ApplyOptions{FieldManager: "kubelet"})
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestASlimPodGetsTheSamePlan(t *testing.T) {
	whole := realisticPod(t)
	whole.Annotations["notes"] = strings.Repeat("x", 256<<10-200)
	ownedBy("apps/v1", "ReplicaSet", "checkout")(whole)
	once := slim(whole.DeepCopy())
	if diff := cmp.Diff(once, slim(once.DeepCopy())); diff != "" {
		t.Errorf("slimming twice (-once +twice):\n%s", diff)
	}
	for _, data := range []keys{{}, {"preset": "yunikorn", "backfillLabels": "true"}, {"schedulerNames": "yunikorn"}} {
		policy := mustParse(t, data)
		got := policy.Backfill(podmeta.Input{Pod: once, Namespace: whole.Namespace, TrimmedAnnotationBytes: trimmedBytes(once)})
		if diff := cmp.Diff(policy.Backfill(podmeta.Input{Pod: whole}), got); diff != "" {
			t.Errorf("the plan under %v (-whole +slim):\n%s", data, diff)
		}
	}
}

// BenchmarkCacheHeap fills an informer's store with 10,000 pods of 500 Deployments, whole and slimmed. The slim store
// must take at most a quarter of the heap.
func BenchmarkCacheHeap(b *testing.B) {
	const pods = 10_000
	template := realisticPod(b)
	wire := make([][]byte, pods)
	for i := range wire {
		p, set := template.DeepCopy(), fmt.Sprintf("checkout-%010d", i/20)
		p.GenerateName, p.Name = set+"-", fmt.Sprintf("%s-%05d", set, i)
		p.UID, p.ResourceVersion = types.UID(fmt.Sprintf("%036d", i)), fmt.Sprint(1_000_000+i)
		p.Labels["pod-template-hash"] = set[len(set)-10:]
		p.Annotations["cni.projectcalico.org/containerID"] = fmt.Sprintf("%064d", i)
		ownedBy("apps/v1", "ReplicaSet", set)(p)
		p.OwnerReferences[0].UID = types.UID(fmt.Sprintf("%036d", i/20))
		var err error
		if wire[i], err = p.Marshal(); err != nil {
			b.Fatal(err)
		}
	}
	heapOf := func(transform func(*corev1.Pod) *corev1.Pod) float64 {
		before := liveHeap()
		store := cache.NewIndexer(cache.MetaNamespaceKeyFunc, cache.Indexers{cache.NamespaceIndex: cache.MetaNamespaceIndexFunc})
		for _, data := range wire {
			p := &corev1.Pod{}
			if err := p.Unmarshal(data); err != nil {
				b.Fatal(err)
			}
			kept := transform(p)
			// As watch.Transform does.
			kept.Namespace, kept.Name, kept.UID, kept.ResourceVersion = p.Namespace, p.Name, p.UID, p.ResourceVersion
			if err := store.Add(kept); err != nil {
				b.Fatal(err)
			}
		}
		defer runtime.KeepAlive(store)
		return (liveHeap() - before) / pods
	}
	var whole, slimmed float64
	for b.Loop() {
		whole, slimmed = heapOf(func(p *corev1.Pod) *corev1.Pod { return p }), heapOf(slim)
	}
	b.ReportMetric(whole, "whole-B/pod")
	b.ReportMetric(slimmed, "slim-B/pod")
	b.ReportMetric(slimmed/whole, "ratio")
	if slimmed > whole/4 {
		b.Errorf("a slim pod takes %.0f bytes, over a quarter of a whole one's %.0f", slimmed, whole)
	}
}

func liveHeap() float64 {
	runtime.GC()
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}
