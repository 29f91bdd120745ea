package health

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	kstatus "github.com/fluxcd/cli-utils/pkg/kstatus/status"
	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/randfill"
)

func TestTrimKeepsNoData(t *testing.T) {
	const kept = `name: s, namespace: ns, uid: u, resourceVersion: "4", labels: {a: b}, finalizers: [f],
		deletionTimestamp: '2026-01-01T00:00:00Z',
		ownerReferences: [{apiVersion: v1, kind: K, name: o, uid: p, controller: true, blockOwnerDeletion: false}]`
	whole := parse(t, `apiVersion: v1, kind: Secret, data: {k: dg==}, stringData: {k: v}, metadata: {`+kept+`,
		annotations: {kubectl.kubernetes.io/last-applied-configuration: v}, managedFields: [{manager: m}]}`)
	want := parse(t, "apiVersion: v1, kind: Secret, metadata: {"+kept+"}")
	if diff := cmp.Diff(want, Trim(whole)); diff != "" {
		t.Errorf("Trim (-want +got):\n%s", diff)
	}
	partial := func(obj *unstructured.Unstructured) *metav1.PartialObjectMetadata {
		out := &metav1.PartialObjectMetadata{}
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, out); err != nil {
			t.Fatal(err)
		}
		return out
	}
	got := TrimMetadata(partial(whole))
	if diff := cmp.Diff(partial(want), got); diff != "" {
		t.Errorf("TrimMetadata (-want +got):\n%s", diff)
	}
	if !MetadataOnly(whole.GroupVersionKind().GroupKind()) || OfMetadata(got) != Of(whole) {
		t.Errorf("a Secret's metadata gives %v, the whole %v", OfMetadata(got), Of(whole))
	}
}

// Of trims first, so the witness that Trim loses nothing is kstatus on the whole object.
func TestTrimKeepsWhatKstatusReads(t *testing.T) {
	words := []string{
		"Ready", "Available", "Progressing", "ReplicaFailure", "Complete", "Failed", "NewReplicaSetAvailable",
		"OnDelete", "LoadBalancer", "Bound", "Running", "CrashLoopBackOff", "",
	}
	fill := randfill.NewWithSeed(1).NilChance(0.1).NumElements(1, 4).Funcs(
		func(s *string, c randfill.Continue) { *s = words[c.Intn(len(words))] },
		func(n *int32, c randfill.Continue) { *n = int32(min(c.Intn(5), 1)) },
		func(n *int64, c randfill.Continue) { *n = int64(min(c.Intn(9), 1)) },
		func(*corev1.PodSpec, randfill.Continue) {},
		func(m *metav1.ObjectMeta, _ randfill.Continue) { m.Generation = 1 },
		pick[corev1.ConditionStatus]("True", "True", "False", "Unknown"),
		pick[corev1.PodPhase]("Running", "Running", "Pending", "Succeeded", "Failed"),
		pick[corev1.PodConditionType](words...), pick[corev1.PersistentVolumeClaimPhase]("Bound", "Lost"),
		pick[corev1.ServiceType]("LoadBalancer"), pick[batchv1.JobConditionType](words...),
		pick[appsv1.DeploymentConditionType](words[1:3]...), pick[appsv1.ReplicaSetConditionType](words...),
		pick[appsv1.StatefulSetUpdateStrategyType](words...),
	)
	for _, kind := range []struct {
		apiVersion, name string
		typed            runtime.Object
	}{
		{"apps/v1", "Deployment", &appsv1.Deployment{}}, {"apps/v1", "StatefulSet", &appsv1.StatefulSet{}},
		{"apps/v1", "DaemonSet", &appsv1.DaemonSet{}}, {"apps/v1", "ReplicaSet", &appsv1.ReplicaSet{}},
		{"batch/v1", "Job", &batchv1.Job{}}, {"v1", "Pod", &corev1.Pod{}}, {"v1", "Service", &corev1.Service{}},
		{"v1", "PersistentVolumeClaim", &corev1.PersistentVolumeClaim{}},
	} {
		seen := map[kstatus.Status]bool{}
		for range 300 {
			typed := kind.typed.DeepCopyObject()
			fill.Fill(typed)
			content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
			if err != nil {
				t.Fatal(err)
			}
			whole := &unstructured.Unstructured{Object: content}
			whole.SetAPIVersion(kind.apiVersion)
			whole.SetKind(kind.name)
			want, wantErr := kstatus.Compute(whole)
			got, gotErr := kstatus.Compute(Trim(whole))
			if wantErr != nil || gotErr != nil {
				t.Fatalf("whole: %v; trimmed: %v", wantErr, gotErr)
			}
			// A Job's message has pod counts, which Of does not use.
			if got.Status != want.Status || kind.name != "Job" && got.Message != want.Message || Of(whole) != Of(Trim(whole)) {
				t.Fatalf("whole %v, trimmed %v, for %v", want, got, whole)
			}
			seen[want.Status] = true
		}
		if !seen[kstatus.CurrentStatus] || !seen[kstatus.InProgressStatus] {
			t.Errorf("random objects of kind %s were only ever %v", kind.name, seen)
		}
	}
}

func pick[T ~string](words ...string) func(*T, randfill.Continue) {
	return func(s *T, c randfill.Continue) { *s = T(words[c.Intn(len(words))]) }
}

func TestMalformedObjects(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	junk := []any{nil, "x", true, int64(-1), 1.5, []any{nil, "x"}, map[string]any{"x": nil}}
	var damage func(value any) any
	damage = func(value any) any {
		if rng.IntN(8) == 0 {
			return junk[rng.IntN(len(junk))]
		}
		switch v := value.(type) {
		case map[string]any:
			for _, key := range slices.Sorted(maps.Keys(v)) {
				v[key] = damage(v[key])
			}
		case []any:
			for i := range v {
				v[i] = damage(v[i])
			}
		}
		return value
	}
	for _, name := range slices.Sorted(maps.Keys(cases)) {
		clean := parse(t, cases[name].object)
		for range 100 {
			obj := clean.DeepCopy()
			damage(obj.Object)
			got, trimmed := Of(obj), Trim(obj)
			if got != Of(trimmed) || !cmp.Equal(trimmed, Trim(trimmed)) {
				t.Fatalf("trimming changed the health of %v, or is not idempotent", obj)
			}
			if got.Ready() != (got.Message == "") || len(got.Message) > maxMessage {
				t.Fatalf("got %+v for %v", got, obj)
			}
		}
	}
}
