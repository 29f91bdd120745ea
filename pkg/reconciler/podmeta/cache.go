package podmeta

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"unique"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-dev/trimtab/pkg/podmeta"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

const (
	// maxCachedValue is the longest annotation value that is cached.
	maxCachedValue = 256
	// trimmedMark and a length stand for a longer value. It is not UTF-8, so no manifest can hold it.
	trimmedMark = "\xff"
)

// podInformer leaves out finished pods, which the backfill never touches.
func podInformer(ctx context.Context) watch.Informer[*corev1.Pod] {
	return watch.Typed[*corev1.Pod](ctx,
		watch.Fields("status.phase!=Succeeded,status.phase!=Failed"),
		watch.Transform("podmeta", slim))
}

// slim keeps what any policy could read, not just the present one, so a new policy needs no new list.
func slim(pod *corev1.Pod) *corev1.Pod {
	for key, value := range pod.Annotations {
		if len(value) > maxCachedValue {
			pod.Annotations[key] = trimmedMark + strconv.Itoa(len(value))
		}
	}
	kept := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Labels: internAll(pod.Labels), Annotations: internAll(pod.Annotations)},
		Spec:       corev1.PodSpec{SchedulerName: intern(pod.Spec.SchedulerName)},
		Status:     corev1.PodStatus{Phase: intern(pod.Status.Phase)},
	}
	for _, ref := range pod.OwnerReferences {
		kept.OwnerReferences = append(kept.OwnerReferences, metav1.OwnerReference{
			APIVersion: intern(ref.APIVersion), Kind: intern(ref.Kind), Name: intern(ref.Name), UID: intern(ref.UID), Controller: ref.Controller,
		})
	}
	return kept
}

// intern lets the pods of one list share the text that they have in common.
func intern[S ~string](text S) S { return unique.Make(text).Value() }

func internAll(values map[string]string) map[string]string {
	if len(values) == 0 {
		return nil
	}
	shared := make(map[string]string, len(values))
	for key, value := range values {
		shared[intern(key)] = intern(value)
	}
	return shared
}

// trimmedBytes is how much longer the pod's annotations are on the server.
func trimmedBytes(pod *corev1.Pod) int {
	total := 0
	for _, value := range pod.Annotations {
		if digits, trimmed := strings.CutPrefix(value, trimmedMark); trimmed {
			length, _ := strconv.Atoi(digits)
			total += max(0, length-len(value))
		}
	}
	return total
}

func readsTrimmed(policy *podmeta.Policy, pod *corev1.Pod) bool {
	if trimmedBytes(pod) == 0 {
		return false
	}
	keys, _ := policy.Keys()
	return slices.ContainsFunc(keys, func(key string) bool { return strings.HasPrefix(pod.Annotations[key], trimmedMark) })
}
