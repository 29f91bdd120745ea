package health

import (
	"fmt"
	"reflect"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
)

// Checker judges objects with more knowledge than [Of] has. Its zero value is the same as Of.
type Checker struct {
	// GracePeriod replaces [StatusGracePeriod], if it is longer.
	GracePeriod time.Duration
	// Rules replace the built-in rule for their kinds. An object that is being deleted is Terminating regardless.
	Rules []Rule
	// WaitsForConsumer reports whether a StorageClass has the volumeBindingMode WaitForFirstConsumer. It is asked only
	// about pending claims. If it is nil, no class does.
	WaitsForConsumer func(storageClass string) bool
	// OmitCounts gives a workload one message for its whole rollout, in place of counts such as "Available: 1/2". A
	// status that quotes the message is then not written again for each pod.
	OmitCounts bool
}

// Rule is the health of one kind. Make one with [For].
type Rule struct {
	kind  schema.GroupKind
	check func(runtime.Object, schema.GroupVersionKind) Result
}

// For returns a rule that judges a kind with check. T is the kind's Go type or *unstructured.Unstructured. check must
// not change the object.
func For[T runtime.Object](kind schema.GroupKind, check func(T) Result) Rule {
	return Rule{kind, func(obj runtime.Object, version schema.GroupVersionKind) Result {
		typed, ok := obj.(T)
		if !ok {
			typed, _ = reflect.TypeAssert[T](reflect.New(reflect.TypeFor[T]().Elem()))
			content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(obj)
			if err == nil {
				content = withKind(content, version)
				err = runtime.DefaultUnstructuredConverter.FromUnstructured(content, typed)
			}
			if err != nil {
				return result(Unknown, clip(fmt.Sprintf("cannot convert it to %T: %v", typed, err)))
			}
		}
		r := check(typed)
		r.Message = clip(r.Message)
		return r
	}}
}

// Of judges an object, typed or unstructured.
func (c Checker) Of(obj runtime.Object) Result {
	meta, ok := obj.(metav1.Object)
	if !ok || reflect.ValueOf(obj).IsNil() {
		return result(Unknown, "there is no object")
	}
	// A type that no scheme knows is judged by its conditions.
	kind, _ := kube.KindOf(obj)
	for _, rule := range c.Rules {
		if rule.kind == kind.GroupKind() && meta.GetDeletionTimestamp() == nil {
			return rule.check(obj, kind)
		}
	}
	if r, ok := c.shortcut(obj); ok {
		return r
	}
	u, ok := obj.(*unstructured.Unstructured)
	if !ok {
		if MetadataOnly(kind.GroupKind()) {
			return OfMetadata(meta)
		}
		content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(withoutTemplate(obj))
		if err != nil {
			return result(Unknown, clip(err.Error()))
		}
		u = &unstructured.Unstructured{Object: withKind(content, kind)}
	}
	r := ofStatus(u)
	switch {
	case r.Ready() && !builtInGroups.Has(kind.Group) && !hasStatus(u):
		if end := u.GetCreationTimestamp().Add(max(c.GracePeriod, StatusGracePeriod)); time.Now().Before(end) {
			return Result{Status: InProgress, Message: "waiting for its controller to report a status", ReadyAt: end}
		}
	case r.Status == InProgress && kind.GroupKind() == schema.GroupKind{Kind: "PersistentVolumeClaim"} && c.awaitsConsumer(u):
		return Result{Status: Ready}
	case r.Status == InProgress && c.OmitCounts && workloads.Has(kind.GroupKind()):
		r.Message = rollingOut
		if failure, ok := findCondition(u, "True", "ReplicaFailure"); ok && !stale(u) {
			r.Message = clip(join(rollingOut, failure.cause()))
		}
	}
	return r
}

const rollingOut = "waiting for its pods to be updated and ready"

var workloads = sets.New(
	schema.GroupKind{Group: "apps", Kind: "Deployment"}, schema.GroupKind{Group: "apps", Kind: "ReplicaSet"},
	schema.GroupKind{Group: "apps", Kind: "StatefulSet"}, schema.GroupKind{Group: "apps", Kind: "DaemonSet"},
)

// awaitsConsumer reports whether a claim stays pending until a pod uses it. The scheduler then names a node on it.
func (c Checker) awaitsConsumer(claim *unstructured.Unstructured) bool {
	spec, _ := claim.Object["spec"].(map[string]any)
	status, _ := claim.Object["status"].(map[string]any)
	class := text(spec, "storageClassName")
	return c.WaitsForConsumer != nil && class != "" && text(spec, "volumeName") == "" && text(status, "phase") == "Pending" &&
		claim.GetAnnotations()["volume.kubernetes.io/selected-node"] == "" && c.WaitsForConsumer(class)
}

// hasStatus disregards zero values, which a Go type has where the server has nothing.
func hasStatus(obj *unstructured.Unstructured) bool { return hasValue(obj.Object["status"]) }

func hasValue(value any) bool {
	switch value := value.(type) {
	case map[string]any:
		for _, item := range value {
			if hasValue(item) {
				return true
			}
		}
		return false
	case []any:
		return len(value) > 0
	}
	return value != nil && !reflect.ValueOf(value).IsZero()
}
