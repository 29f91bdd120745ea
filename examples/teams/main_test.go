package main

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rt "github.com/trimtab-dev/trimtab/pkg/reconcilertest"
)

func pod(labels map[string]string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "etl", Name: "report", Labels: labels},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "report", Image: "busybox:1.37"}}},
	}
}

func TestTeamLabel(t *testing.T) {
	rt.Table{{
		Name:  "labels a pod, and says so",
		Steps: rt.Steps{rt.Apply(pod(nil)), rt.Warned("no team label")},
		Want:  rt.Objects{pod(map[string]string{"team": "etl"})},
	}, {
		Name:  "keeps a team that is named",
		Steps: rt.Steps{rt.Apply(pod(map[string]string{"team": "ml"}))},
		Want:  rt.Objects{pod(map[string]string{"team": "ml"})},
	}}.Run(t, TeamLabel)
}
