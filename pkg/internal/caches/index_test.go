package caches

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/client-go/tools/cache"

	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
)

func listing(namespace string, selector labels.Selector) *dependency {
	return &dependency{query: query{name: cache.ObjectName{Namespace: namespace}}, selection: &labelSelection{selector, shapeOf(selector)}}
}

func TestTheIndexAgreesWithMatchingEverySelector(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	word := func() string { return pick("", "x", "y") }
	object := func() kube.Object {
		if random.IntN(5) == 0 {
			return nil
		}
		obj := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{}}}
		for range random.IntN(4) {
			obj.Labels[pick("a", "b", "c")] = word()
		}
		return obj
	}

	var index readerIndex
	var all []*dependency
	for range 300 {
		selector := labels.NewSelector()
		for range random.IntN(4) {
			op := selection.Operator(pick("=", "==", "in", "in", "notin", "!=", "exists", "!"))
			values := map[selection.Operator][]string{"=": {word()}, "==": {word()}, "!=": {word()}, "in": {word(), word()}, "notin": {word()}}[op]
			requirement, err := labels.NewRequirement(pick("a", "b", "c"), op, values)
			if err != nil {
				t.Fatal(err)
			}
			selector = selector.Add(*requirement)
		}
		all = append(all, listing(pick("", "one", "two"), selector))
		index.add(all[len(all)-1])
	}

	for range 500 {
		name, before, after := cache.ObjectName{Namespace: pick("", "one"), Name: "n"}, object(), object()
		want, got := map[*dependency]int{}, map[*dependency]int{}
		for _, d := range all {
			matches := func(obj kube.Object) bool {
				return obj != nil && d.selection.selector.Matches(labels.Set(obj.GetLabels()))
			}
			if (d.name.Namespace == "" || d.name.Namespace == name.Namespace) && (matches(before) || matches(after)) {
				want[d] = 1
			}
		}
		for _, d := range index.affected(name, before, after) {
			got[d]++
		}
		if !maps.Equal(got, want) {
			t.Fatalf("%v going from %v to %v woke %d readers, want %d once each", name, labelsOf(before), labelsOf(after), len(got), len(want))
		}
	}

	for _, d := range all {
		index.remove(d)
	}
	if len(index.byLabels) != 0 {
		t.Errorf("the index still holds %v", index.byLabels)
	}
}

func BenchmarkAffected(b *testing.B) {
	for _, readers := range []int{10, 10_000} {
		b.Run(fmt.Sprint(readers), func(b *testing.B) {
			var index readerIndex
			for i := range readers {
				index.add(listing("shop", labels.Set{"managed-by": "us", "name": fmt.Sprint(i)}.AsSelector()))
			}
			obj := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Labels: labels.Set{"managed-by": "us", "name": "7"}}}
			for b.Loop() {
				index.affected(cache.ObjectName{Namespace: "shop", Name: "n"}, obj, obj)
			}
		})
	}
}
