package caches

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
)

func TestAnOwnersChildrenAreReadByNamespace(t *testing.T) {
	x := &ownerIndexer{Indexer: cache.NewIndexer(cache.MetaNamespaceKeyFunc, nil), label: "owner", children: map[string][]kube.Object{}}
	for _, child := range [][3]string{{"ab", "1", "ours"}, {"a", "2", "ours"}, {"c", "1", "ours"}, {"a", "1", "ours"}, {"b", "1", "theirs"}} {
		_ = x.Add(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: child[0], Name: child[1], Labels: map[string]string{"owner": child[2]}}})
	}
	for namespace, want := range map[string]string{"": "[a/1 a/2 ab/1 c/1]", "a": "[a/1 a/2]", "ab": "[ab/1]", "b": "[]", "c": "[c/1]", "d": "[]"} {
		var got []cache.ObjectName
		for _, child := range x.of("ours", namespace) {
			got = append(got, cache.MetaObjectToName(child))
		}
		if fmt.Sprint(got) != want {
			t.Errorf("in %q: got %v, want %s", namespace, got, want)
		}
	}
}
