package health

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
)

func TestTypedObjectsAreJudgedAlike(t *testing.T) {
	checked := 0
	for name, tc := range cases {
		u := parse(t, tc.object)
		typed, err := scheme.Scheme.New(u.GroupVersionKind())
		if err != nil || runtime.DefaultUnstructuredConverter.FromUnstructured(u.Object, typed) != nil {
			continue
		}
		typed.GetObjectKind().SetGroupVersionKind(schema.GroupVersionKind{})
		checked++
		if got := Of(typed); got != tc.want {
			t.Errorf("%s: got %v, want %v", name, got, tc.want)
		}
	}
	if checked < 15 {
		t.Errorf("only %d cases have a Go type", checked)
	}
}

func TestOmitCountsChangesOnlyTheMessagesOfRollouts(t *testing.T) {
	messages := map[string]string{
		"old generation": rollingOut, "mid-rollout": rollingOut, "OnDelete without pods": rollingOut, "over quota": rollingOut + ": exceeded quota",
	}
	for name, tc := range cases {
		if message, ok := messages[name]; ok {
			tc.want.Message = message
		}
		if got := (Checker{OmitCounts: true}).Of(parse(t, tc.object)); got != tc.want {
			t.Errorf("%s: got %v, want %v", name, got, tc.want)
		}
	}
}

func TestANewCustomResourceWaitsForItsController(t *testing.T) {
	for _, tc := range []struct {
		object string
		age    time.Duration
		want   Status
	}{
		{custom, 0, InProgress},
		{custom + "status: {phase: '', conditions: []}, ", 0, InProgress},
		{"apiVersion: gateway.networking.k8s.io/v1, kind: HTTPRoute, ", 0, InProgress},
		{custom + "status: {phase: Up}, ", 0, Ready},
		{custom, StatusGracePeriod, Ready},
		{"apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, ", 0, Ready},
	} {
		created := time.Now().Add(-tc.age).Truncate(time.Second)
		got := Of(parse(t, fmt.Sprintf("%smetadata: {creationTimestamp: '%s'}", tc.object, created.UTC().Format(time.RFC3339))))
		if got.Status != tc.want || got.ReadyAt.Equal(created.Add(StatusGracePeriod)) == got.Ready() {
			t.Errorf("%s aged %v: got %+v, want %s", tc.object, tc.age, got, tc.want)
		}
	}
}

func TestAClaimThatWaitsForItsFirstConsumer(t *testing.T) {
	checker := Checker{WaitsForConsumer: func(class string) bool { return class == "late" }}
	for claim, want := range map[string]Status{
		"spec: {storageClassName: late}":                   Ready,
		"spec: {storageClassName: now}":                    InProgress,
		"spec: {storageClassName: late, volumeName: mine}": InProgress,
		"spec: {storageClassName: late}, metadata: {annotations: {volume.kubernetes.io/selected-node: node}}": InProgress,
	} {
		if got := checker.Of(parse(t, "apiVersion: v1, kind: PersistentVolumeClaim, status: {phase: Pending}, "+claim)); got.Status != want {
			t.Errorf("%s: got %v, want %s", claim, got, want)
		}
	}
}

func TestARuleGetsItsOwnType(t *testing.T) {
	kind := schema.GroupKind{Kind: "ConfigMap"}
	typed := For(kind, func(cm *corev1.ConfigMap) Result { return result(Failed, cm.Data["say"]) })
	untyped := For(kind, func(u *unstructured.Unstructured) Result { return result(Failed, u.GetKind()) })
	if got := (Checker{Rules: []Rule{typed}}).Of(parse(t, "apiVersion: v1, kind: ConfigMap, data: {say: hello}")); got != result(Failed, "hello") {
		t.Errorf("from unstructured: got %v", got)
	}
	if got := (Checker{Rules: []Rule{untyped}}).Of(&corev1.ConfigMap{}); got != result(Failed, "ConfigMap") {
		t.Errorf("from typed: got %v", got)
	}
}
