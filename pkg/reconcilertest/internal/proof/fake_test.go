package proof

import (
	"context"
	"reflect"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/trimtab-dev/trimtab/pkg/adapter/controllerruntime"
	"github.com/trimtab-dev/trimtab/pkg/internal/testkit"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/compare"
)

type widgetList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`
	Items           []widget `json:"items"`
}

func (l *widgetList) DeepCopyObject() runtime.Object {
	out := *l
	out.Items = slices.Clone(l.Items)
	for i := range out.Items {
		out.Items[i] = *l.Items[i].DeepCopyObject().(*widget)
	}
	return &out
}

func newScheme(t testing.TB) *runtime.Scheme {
	t.Helper()
	scheme := runtime.NewScheme()
	must(t, corev1.AddToScheme(scheme))
	scheme.AddKnownTypeWithName(testkit.Kind("Widget"), &widget{})
	scheme.AddKnownTypeWithName(testkit.Kind("WidgetList"), &widgetList{})
	metav1.AddToGroupVersion(scheme, testkit.Kind("Widget").GroupVersion())
	return scheme
}

// runtimeStyle hosts a controller-runtime reconciler of widgets that watches the kinds that it owns.
func runtimeStyle(t testing.TB, build func(client.Client) reconcile.Reconciler, owns ...client.Object) subject {
	t.Helper()
	scheme := newScheme(t)
	return subject{
		definition: controllerruntime.Define("widgets", controllerruntime.Options{Scheme: scheme}, func(_ context.Context, mgr manager.Manager) error {
			b := builder.ControllerManagedBy(mgr).For(&widget{})
			for _, kind := range owns {
				b.Owns(kind)
			}
			return b.Complete(build(mgr.GetClient()))
		}),
		oneShot: func(t testing.TB, s story) {
			c := fake.NewClientBuilder().WithScheme(scheme).WithStatusSubresource(&widget{}).Build()
			againstFake(t, c, build(c), s)
		},
	}
}

// eachWidget is the opening of nearly every controller-runtime reconciler.
func eachWidget(f func(context.Context, client.Client, *widget) error) func(client.Client) reconcile.Reconciler {
	return func(c client.Client) reconcile.Reconciler {
		return reconcile.Func(func(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
			w := &widget{}
			if err := c.Get(ctx, req.NamespacedName, w); err != nil {
				return reconcile.Result{}, client.IgnoreNotFound(err)
			}
			return reconcile.Result{}, f(ctx, c, w)
		})
	}
}

// againstFake calls Reconcile by hand, once for each state of the story, and then checks the story's end.
func againstFake(t testing.TB, c client.Client, r reconcile.Reconciler, s story) {
	t.Helper()
	ctx := t.Context()
	once := func() {
		_, err := r.Reconcile(ctx, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(s.given[0])})
		must(t, err)
	}
	for _, obj := range s.given {
		first := copyOf(obj)
		first.SetGeneration(1)
		must(t, c.Create(ctx, first))
	}
	once()
	for _, each := range s.steps {
		if each.apply != nil {
			live := &widget{}
			must(t, c.Get(ctx, client.ObjectKeyFromObject(each.apply), live))
			live.Spec = each.apply.(*widget).Spec
			live.Generation++
			must(t, c.Update(ctx, live))
		} else {
			must(t, c.Delete(ctx, copyOf(each.delete)))
		}
		once()
	}
	for _, obj := range s.want {
		live := reflect.New(reflect.TypeOf(obj).Elem()).Interface().(client.Object)
		must(t, c.Get(ctx, client.ObjectKeyFromObject(obj), live))
		if want, got := setFields(t, obj), setFields(t, live); !compare.Has(want, got) {
			t.Errorf("%s differs (-want +got):\n%s", obj.GetName(), compare.Objects(want, got))
		}
	}
	for _, obj := range s.absent {
		if err := c.Get(ctx, client.ObjectKeyFromObject(obj), copyOf(obj)); !apierrors.IsNotFound(err) {
			t.Errorf("want %s not found, got %v", obj.GetName(), err)
		}
	}
}

func setFields(t testing.TB, obj client.Object) map[string]any {
	t.Helper()
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(obj)
	must(t, err)
	compare.DropUnset(reflect.ValueOf(obj), fields)
	return fields
}

func copyOf(obj client.Object) client.Object { return obj.DeepCopyObject().(client.Object) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
