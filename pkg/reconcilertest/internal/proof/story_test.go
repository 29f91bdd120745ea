package proof

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/trimtab-dev/trimtab/pkg/internal/testkit"
	rt "github.com/trimtab-dev/trimtab/pkg/reconcilertest"
)

// story is a row as plain data, so that a fake client can be taken through it too.
type story struct {
	// given starts with the object that is reconciled.
	given        objects
	steps        []step
	want, absent objects
}

type objects = []client.Object

// step either applies an object or deletes one.
type step struct{ apply, delete client.Object }

func (s story) row(name string) rt.Row {
	row := rt.Row{Name: name}
	for _, obj := range s.given {
		row.Given = append(row.Given, obj)
	}
	for _, each := range s.steps {
		if each.apply != nil {
			row.Steps = append(row.Steps, rt.Apply(each.apply))
		} else {
			row.Steps = append(row.Steps, rt.Delete(each.delete))
		}
	}
	for _, obj := range s.want {
		row.Want = append(row.Want, obj)
	}
	for _, obj := range s.absent {
		row.Expect = append(row.Expect, rt.Absent(obj))
	}
	return row
}

type widget = testkit.Widget

func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: "default", Name: name} }

func blog(value string) *widget {
	return &widget{ObjectMeta: named("blog"), Spec: testkit.WidgetSpec{Value: value}}
}

func blogOf(count int) *widget {
	return &widget{ObjectMeta: named("blog"), Spec: testkit.WidgetSpec{Count: count}}
}

func blogSaying(status string) *widget {
	return &widget{ObjectMeta: named("blog"), Status: testkit.WidgetStatus{Value: status}}
}

func configMap(name, text string) *corev1.ConfigMap {
	c := &corev1.ConfigMap{ObjectMeta: named(name)}
	if text != "" {
		c.Data = map[string]string{"text": text}
	}
	return c
}

func secret(name, text string) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: named(name), Data: map[string][]byte{"text": []byte(text)}}
}

// published is the copy that a widget keeps in a namespace that everybody may read.
func published(name, text string) *corev1.ConfigMap {
	c := configMap(name, text)
	c.Namespace = metav1.NamespacePublic
	return c
}

func ownedBy[T client.Object](w *widget, child T) T {
	child.SetOwnerReferences([]metav1.OwnerReference{*metav1.NewControllerRef(w, w.GetGroupVersionKind())})
	return child
}
