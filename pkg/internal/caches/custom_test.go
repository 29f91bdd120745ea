package caches

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestAReplyThatIsNoListIsNeverTakenForAnEmptyOne(t *testing.T) {
	const whole = `{"items":[{"metadata":{"name":"a"},"data":{"items":"]"}}],"metadata":{"continue":"next","resourceVersion":"7"}}`
	got, err := decodeList(whole, &corev1.ConfigMap{})
	if list, _ := got.(*metav1.List); err != nil || list.Continue != "next" || list.ResourceVersion != "7" || len(list.Items) != 1 ||
		list.Items[0].Object.(*corev1.ConfigMap).Data["items"] != "]" {
		t.Errorf("got %v and %v", got, err)
	}
	for _, empty := range []string{`{"items":[],"metadata":{}}`, `{"items":null,"metadata":{}}`} {
		if got, err := decodeList(empty, &corev1.ConfigMap{}); err != nil || len(got.(*metav1.List).Items) > 0 {
			t.Errorf("%s: got %v and %v, want no items", empty, got, err)
		}
	}
	for body, want := range map[string]string{
		"":                                "not a list",
		"<html>sign in</html>":            "not a list",
		whole[:len(whole)-1]:              "not a list",
		`{"kind":"Status","metadata":{}}`: "not a list",
		`{"items":{},"metadata":{}}`:      "not a list",
		`{"items":[{"metadata":{"namespace":"n","name":"a"},"data":1}],"metadata":{}}`: "n/a does not fit",
	} {
		if _, err := decodeList(body, &corev1.ConfigMap{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", body, err, want)
		}
	}
}
