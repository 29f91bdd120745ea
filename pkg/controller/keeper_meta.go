package controller

import (
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/trimtab-dev/trimtab/pkg/internal/jsonfields"
	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
)

// metaKeeper keeps metav1.Conditions.
type metaKeeper struct {
	// declared starts with the top condition, and may be empty.
	declared []string
	access   interface {
		get(obj kube.Object) []metav1.Condition
		set(obj kube.Object, conditions []metav1.Condition)
		observe(obj kube.Object, changed bool)
	}
}

func (k *metaKeeper) before(obj kube.Object) {
	if len(k.declared) == 0 {
		return
	}
	conditions := k.access.get(obj)
	for i, name := range k.declared {
		if c := meta.FindStatusCondition(conditions, name); c == nil || i == 0 && c.ObservedGeneration != obj.GetGeneration() {
			meta.SetStatusCondition(&conditions, metav1.Condition{
				Type: name, Status: metav1.ConditionUnknown, Reason: reconcilingReason, Message: reconcilingText,
			})
		}
	}
	k.access.set(obj, conditions)
}

func (k *metaKeeper) after(cached, obj kube.Object, o outcome) {
	conditions, was := k.access.get(obj), k.access.get(cached)
	for i := range conditions {
		c := &conditions[i]
		if len(k.declared) > 0 && c.Type == k.declared[0] {
			settled := o.settle(top{string(c.Status), c.Reason, c.Message})
			c.Status, c.Reason, c.Message = metav1.ConditionStatus(settled.status), settled.reason, settled.message
			c.ObservedGeneration = obj.GetGeneration()
		}
		old := meta.FindStatusCondition(was, c.Type)
		if old != nil && *old == *c {
			continue // Untouched, so perhaps another controller's.
		}
		if c.ObservedGeneration == 0 {
			c.ObservedGeneration = obj.GetGeneration()
		}
		if old != nil && old.Status == c.Status {
			c.LastTransitionTime = old.LastTransitionTime
		} else {
			c.LastTransitionTime = metav1.Now().Rfc3339Copy()
		}
	}
	k.access.set(obj, conditions)
	k.access.observe(obj, !slices.Equal(conditions, was))
}

// typedConditions has the indexes, from the object, of the status fields that a Go type has.
type typedConditions struct {
	conditions, generation []int
}

func findConditions(example kube.Object, status statusField) typedConditions {
	if status == nil {
		return typedConditions{}
	}
	object := reflect.TypeOf(example).Elem()
	find := func(name string, want reflect.Type) []int {
		t := object.FieldByIndex(status).Type
		if t.Kind() == reflect.Pointer {
			t = t.Elem()
		}
		if index := jsonfields.Index(t, name); index != nil && t.FieldByIndex(index).Type == want {
			return slices.Concat(status, index)
		}
		return nil
	}
	return typedConditions{
		find("conditions", reflect.TypeFor[[]metav1.Condition]()),
		find("observedGeneration", reflect.TypeFor[int64]()),
	}
}

// settable reaches a field, making the status on the way if it is a nil pointer.
func settable(obj kube.Object, index []int) reflect.Value {
	v := reflect.ValueOf(obj)
	for _, i := range index {
		if v.Kind() == reflect.Pointer && v.IsNil() {
			v.Set(reflect.New(v.Type().Elem()))
		}
		v = reflect.Indirect(v).Field(i)
	}
	return v
}

func (f typedConditions) get(obj kube.Object) []metav1.Condition {
	if f.conditions == nil {
		return nil
	}
	v, err := reflect.ValueOf(obj).Elem().FieldByIndexErr(f.conditions)
	if err != nil {
		return nil
	}
	conditions, _ := reflect.TypeAssert[[]metav1.Condition](v)
	return conditions
}

func (f typedConditions) set(obj kube.Object, conditions []metav1.Condition) {
	if f.conditions != nil && len(conditions) > 0 {
		field, _ := reflect.TypeAssert[*[]metav1.Condition](settable(obj, f.conditions).Addr())
		*field = conditions
	}
}

func (f typedConditions) observe(obj kube.Object, _ bool) {
	if f.generation != nil {
		settable(obj, f.generation).SetInt(obj.GetGeneration())
	}
}

// unstructuredConditions leaves alone the entries that are no metav1.Condition, and further fields in those that are.
type unstructuredConditions struct{}

func rawConditions(obj kube.Object) []any {
	raw, _, _ := unstructured.NestedFieldNoCopy(obj.(*unstructured.Unstructured).Object, "status", "conditions")
	list, _ := raw.([]any)
	return list
}

func statusOf(obj kube.Object) map[string]any {
	content := obj.(*unstructured.Unstructured).Object
	status, ok := content["status"].(map[string]any)
	if !ok {
		status = map[string]any{}
		content["status"] = status
	}
	return status
}

func (unstructuredConditions) get(obj kube.Object) []metav1.Condition {
	var conditions []metav1.Condition
	for _, item := range rawConditions(obj) {
		var c metav1.Condition
		if fields, ok := item.(map[string]any); ok && runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &c) == nil {
			conditions = append(conditions, c)
		}
	}
	return conditions
}

func (u unstructuredConditions) set(obj kube.Object, conditions []metav1.Condition) {
	list, current := rawConditions(obj), u.get(obj)
	for _, c := range conditions {
		fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&c)
		if err != nil || slices.Contains(current, c) {
			continue
		}
		i := slices.IndexFunc(list, func(item any) bool {
			existing, ok := item.(map[string]any)
			return ok && existing["type"] == c.Type
		})
		if i < 0 {
			list = append(list, fields)
			continue
		}
		existing := list[i].(map[string]any)
		delete(existing, "observedGeneration")
		for name, value := range fields {
			existing[name] = value
		}
	}
	statusOf(obj)["conditions"] = list
}

// observe adds observedGeneration only beside another change, since a schema without it prunes it on every write.
func (unstructuredConditions) observe(obj kube.Object, changed bool) {
	if status := statusOf(obj); changed || status["observedGeneration"] != nil {
		status["observedGeneration"] = obj.GetGeneration()
	}
}
