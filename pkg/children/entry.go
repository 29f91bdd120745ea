package children

import (
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
)

// entry is an object in a list for Sync, with what its wrappers say.
type entry struct {
	reconciler.Object
	held, replaceable bool
	// selector is set for [HoldMatching], whose Object means nothing.
	selector labels.Selector
}

// Hold marks an entry of [Set.Sync] as neither applied nor pruned, which is how a dependency or a rollout waits. Only
// the object's kind, namespace and name matter.
func Hold(obj reconciler.Object) reconciler.Object {
	e := entryOf(obj)
	e.held = true
	return &e
}

// HoldMatching is an entry of [Set.Sync] that holds each child of the set that is not listed and whose labels match. It
// is for a part of the list that cannot be computed yet. A nil selector matches everything.
func HoldMatching(selector labels.Selector) reconciler.Object {
	if selector == nil {
		selector = labels.Everything()
	}
	return &entry{Object: &metav1.PartialObjectMetadata{}, selector: selector}
}

// Replaceable lets [Set.Sync] delete the child and create it again when an immutable field changes. The server is asked
// first whether it would accept the new one. Without it, such a change is a permanent error.
func Replaceable(obj reconciler.Object) reconciler.Object {
	e := entryOf(obj)
	e.replaceable = true
	return &e
}

func entryOf(obj reconciler.Object) entry {
	if e, ok := obj.(*entry); ok {
		return *e
	}
	return entry{Object: obj}
}

func isNil(obj reconciler.Object) bool {
	v := reflect.ValueOf(obj)
	return !v.IsValid() || v.Kind() == reflect.Pointer && v.IsNil()
}

func emptyLike(obj kube.Object) kube.Object {
	empty, _ := reflect.TypeAssert[kube.Object](reflect.New(reflect.TypeOf(obj).Elem()))
	return empty
}
