package policyreport

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestWhoIsLive(t *testing.T) {
	now := time.Date(2026, 1, 5, 10, 0, 0, 0, time.UTC)
	lease := func(holder string, age, skew time.Duration) coordinationv1.Lease {
		return coordinationv1.Lease{
			ObjectMeta: metav1.ObjectMeta{
				Labels: map[string]string{ProcessLabel: string(Webhook)}, Annotations: map[string]string{versionAnnotation: "v"},
				ManagedFields: []metav1.ManagedFieldsEntry{{Time: new(metav1.NewTime(now.Add(-age)))}},
			},
			Spec: coordinationv1.LeaseSpec{HolderIdentity: &holder, RenewTime: new(metav1.NewMicroTime(now.Add(skew - age)))},
		}
	}
	pod := func(name string, account Process, age time.Duration, ready corev1.ConditionStatus) corev1.Pod {
		return corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Name: name, CreationTimestamp: metav1.NewTime(now.Add(-age))},
			Spec:       corev1.PodSpec{ServiceAccountName: string(account)},
			Status:     corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: ready}}},
		}
	}
	leaving := pod("leaving", Webhook, time.Hour, corev1.ConditionTrue)
	leaving.DeletionTimestamp = &metav1.Time{Time: now}
	got := live([]coordinationv1.Lease{
		lease("slow-clock", time.Second, -time.Hour), lease("dead-with-a-fast-clock", time.Minute, time.Hour), lease("cut-off", time.Minute, 0),
	}, []corev1.Pod{
		pod("slow-clock", Webhook, time.Hour, corev1.ConditionTrue),
		pod("cut-off", Webhook, time.Hour, corev1.ConditionTrue),
		pod("starting", Controller, time.Second, corev1.ConditionFalse),
		pod("crashing", Controller, time.Hour, corev1.ConditionFalse),
		pod("unrelated", "default", time.Hour, corev1.ConditionTrue),
		leaving,
	}, now)
	want := []Replica{{Webhook, "slow-clock", "v"}, {Webhook, "cut-off", ""}, {Controller, "starting", ""}}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
