package children

import (
	"testing"

	"github.com/fluxcd/cli-utils/pkg/kstatus/status"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/randfill"

	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
)

// This fails if a later kstatus reads what essence leaves out.
func TestTheEssenceGetsTheVerdictOfTheWhole(t *testing.T) {
	words := []string{"", "Running", "Pending", "Bound", "LoadBalancer", "OnDelete"}
	fill := randfill.NewWithSeed(1).NilChance(.4).NumElements(0, 2).MaxDepth(7).Funcs(
		func(n *int32, c randfill.Continue) { *n = c.Int31n(2) },
		func(n *int64, c randfill.Continue) { *n = c.Int63n(2) },
		func(s *corev1.PodPhase, c randfill.Continue) { *s = corev1.PodPhase(words[1+c.Intn(2)]) },
		func(s *corev1.ServiceType, c randfill.Continue) { *s = corev1.ServiceType(words[c.Intn(len(words))]) },
		func(s *string, c randfill.Continue) { *s = words[c.Intn(len(words))] },
		func(*metav1.FieldsV1, randfill.Continue) {},
		func(*intstr.IntOrString, randfill.Continue) {},
	)
	messages := map[string]bool{}
	for _, example := range []kube.Object{
		&appsv1.Deployment{}, &appsv1.StatefulSet{}, &appsv1.DaemonSet{}, &appsv1.ReplicaSet{}, &batchv1.Job{}, &batchv1.CronJob{},
		&corev1.Pod{}, &corev1.Service{}, &corev1.PersistentVolumeClaim{}, &corev1.ConfigMap{}, &policyv1.PodDisruptionBudget{},
	} {
		kind, err := kube.KindOf(example)
		if err != nil {
			t.Fatal(err)
		}
		for i := range 60 {
			obj := emptyLike(example)
			if fill.Fill(obj); i > 2 {
				obj.SetDeletionTimestamp(nil)
			}
			whole, errWhole := convert(obj, &unstructured.Unstructured{}, kind)
			part, errPart := essence(obj, kind)
			if errWhole != nil || errPart != nil {
				t.Fatal(errWhole, errPart)
			}
			want, wantErr := status.Compute(whole.(*unstructured.Unstructured))
			got, err := status.Compute(part)
			if (err == nil) != (wantErr == nil) || err == nil && (got.Status != want.Status || got.Message != want.Message) {
				t.Fatalf("%s: got %+v, %v; want %+v, %v", kind.Kind, got, err, want, wantErr)
			}
			if inert(obj) && (wantErr != nil || want.Status != status.CurrentStatus) {
				t.Fatalf("%s is taken to be ready; want %+v, %v", kind.Kind, want, wantErr)
			}
			if err == nil {
				messages[got.Message] = true
			}
		}
	}
	if len(messages) < 20 {
		t.Errorf("only %d verdicts were reached", len(messages))
	}
}
