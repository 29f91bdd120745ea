package podmeta

import (
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1apply "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/client-go/kubernetes/fake"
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
