package podmeta_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/trimtab-dev/trimtab/pkg/podmeta"
)

func TestTheSchedulersOwnPodIsNotMoved(t *testing.T) {
	for _, tc := range []struct {
		scheduler, pod string
		moved          bool
	}{
		{"yunikorn", `metadata: {name: s, labels: {app: yunikorn}}`, false},
		{"yunikorn", `metadata: {generateName: yunikorn-scheduler-5d8f7-}`, false},
		{"volcano", `metadata: {name: s, labels: {app: volcano-scheduler}}`, false},
		{"kai-scheduler", `metadata: {name: kai-scheduler}`, false},
		{"batch", `metadata: {name: s, labels: {app.kubernetes.io/name: batch}}`, false},
		{"batch", `{metadata: {name: s}, spec: {containers: [{args: [--scheduler-name=batch]}]}}`, false},
		{"yunikorn", `metadata: {name: yunikorn-demo, labels: {app: yunikorn-demo, team: yunikorn}}`, true},
		{"yunikorn", `metadata: {name: airflow-scheduler-0, labels: {component: scheduler}}`, true},
		{"batch", `{metadata: {name: s}, spec: {containers: [{args: [--scheduler-name=other]}]}}`, true},
	} {
		in := podmeta.Input{Pod: &corev1.Pod{}, Namespace: "schedulers"}
		if err := yaml.UnmarshalStrict([]byte(tc.pod), in.Pod); err != nil {
			t.Fatal(err)
		}
		got := policy(t, data{"setSchedulerName": tc.scheduler}).Admit(in).Write.SchedulerName
		if moved := got == tc.scheduler; moved != tc.moved {
			t.Errorf("%s: moved to %s = %t, want %t", tc.pod, tc.scheduler, moved, tc.moved)
		}
	}
}
