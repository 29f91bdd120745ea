package podmeta_test

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-dev/trimtab/pkg/podmeta"
)

type data = map[string]string

// long spells out Y/, which stands for YuniKorn's domain in these tests.
func long(text string) string { return strings.ReplaceAll(text, "Y/", "yunikorn.apache.org/") }

// pod builds a pod in namespace ns from "label=value @annotation=value".
func pod(keys string) *corev1.Pod {
	p := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "ns"}}
	for _, field := range strings.Fields(long(keys)) {
		key, value, _ := strings.Cut(field, "=")
		if annotation, ok := strings.CutPrefix(key, "@"); ok {
			metav1.SetMetaDataAnnotation(&p.ObjectMeta, annotation, value)
		} else {
			metav1.SetMetaDataLabel(&p.ObjectMeta, key, value)
		}
	}
	return p
}

func changes(keys string) podmeta.Changes {
	p := pod(keys)
	return podmeta.Changes{Annotations: p.Annotations, Labels: p.Labels}
}

// policy enforces unless settings has a mode.
func policy(t *testing.T, settings data) *podmeta.Policy {
	t.Helper()
	all := data{"mode": "enforce"}
	for key, value := range settings {
		all[key] = value
	}
	p, err := podmeta.Parse(all, "own")
	if err != nil {
		t.Fatal(err)
	}
	return p
}

var yunikorn = data{"preset": "yunikorn"}
