package children

import (
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/trimtab-dev/trimtab/pkg/children/internal/apply"
	"github.com/trimtab-dev/trimtab/pkg/children/internal/inventory"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
)

// entry is an object in a list for Sync, with what its wrappers say.
type entry struct {
	reconciler.Object
	options       apply.Options
	held, deleted bool
	// ended is set by [Finished].
	ended inventory.JobState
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

// Delete is an entry of [Set.Sync] that prunes a child even if it holds data, for when a user has asked for just that.
// [PruneDisabled] still keeps it. Only the object's kind, namespace and name matter, and it counts as not listed.
func Delete(obj reconciler.Object) reconciler.Object {
	e := entryOf(obj)
	e.deleted = true
	return &e
}

// Finished tells [Set.Sync] that a Job has already run with this spec, as under an earlier installer. That is recorded,
// even if the entry is held, and the Job is not created again.
func Finished(job reconciler.Object, failed bool) reconciler.Object {
	e := entryOf(job)
	if e.ended = inventory.JobComplete; failed {
		e.ended = inventory.JobFailed
	}
	return &e
}

// ReplaceOption changes how a [Replaceable] child is replaced.
type ReplaceOption uint8

// KeepDependents deletes the old object as kubectl delete --cascade=orphan does. It is the default for a StatefulSet
// whose selector stays the same, which so keeps its pods.
const KeepDependents ReplaceOption = 1

// Replaceable lets [Set.Sync] delete the child and create it again when the desired object changes in an immutable
// field. The server is asked first whether it would accept the new one. Without it, such a change is a permanent error.
func Replaceable(obj reconciler.Object, options ...ReplaceOption) reconciler.Object {
	e := entryOf(obj)
	e.options.Replaceable = true
	e.options.KeepDependents = e.options.KeepDependents || slices.Contains(options, KeepDependents)
	return &e
}

// IgnoreFields leaves fields of a child to other writers: they are set when it is created, and never changed or
// repaired. A path is a JSON pointer, or is written like one of these:
//
//	spec.replicas
//	webhooks[*].clientConfig.caBundle
//	spec.template.spec.containers[name=app].image
//	metadata.annotations[example.com/key]
func IgnoreFields(obj reconciler.Object, paths ...string) reconciler.Object {
	e := entryOf(obj)
	e.options.Ignore += "," + strings.Join(paths, ",")
	return &e
}

// SetOnce is for generated values, such as passwords. Each of the fields keeps the value that the live object has, and
// gets the desired one only if it has none. Paths are as for [IgnoreFields]. With none, it covers each key of data,
// stringData, binaryData and spec. Read the value that is in force from the result of [Set.Sync].
func SetOnce(obj reconciler.Object, paths ...string) reconciler.Object {
	if len(paths) == 0 {
		paths = []string{"data.*", "binaryData.*", "spec.*"}
	}
	e := entryOf(obj)
	e.options.SetOnce += "," + strings.Join(paths, ",")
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
