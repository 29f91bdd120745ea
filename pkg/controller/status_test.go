package controller_test

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	podinformer "knative.dev/pkg/client/injection/kube/informers/core/v1/pod"
	"knative.dev/pkg/injection/clients/dynamicclient"

	"github.com/trimtab-dev/trimtab/pkg/controller"
	"github.com/trimtab-dev/trimtab/pkg/internal/testkit"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

var anyTime = cmpopts.IgnoreFields(metav1.Condition{}, "LastTransitionTime")

func TestStatusIsWrittenOnceAndNotAgainAfterARestart(t *testing.T) {
	rig := newRig(t)
	definition := widgets(fn(copyValue), controller.Conditions("Ready", "Synced"))
	rig.Start(definition)
	rig.Create("Widget", "a", spec{Value: "one"})
	rig.Settle()

	want := testkit.WidgetStatus{ObservedGeneration: 1, Value: "one", Conditions: []metav1.Condition{
		{Type: "Ready", Status: "True", Reason: "Copied", ObservedGeneration: 1},
		{Type: "Synced", Status: "Unknown", Reason: "Reconciling", Message: "The latest spec has not been reconciled yet.", ObservedGeneration: 1},
	}}
	if diff := cmp.Diff(want, rig.Get("Widget", "a").Status, anyTime); diff != "" {
		t.Errorf("status (-want +got):\n%s", diff)
	}
	rig.Host.Stop()
	before := len(rig.Runs("a"))
	rig.Start(definition)
	rig.Settle()
	if len(rig.Runs("a")) == before {
		t.Error("the restart did not run the key")
	}
	if writes := rig.Wire.Writes(); len(writes) != 1 {
		t.Errorf("writes = %v, want one", writes)
	}
	if logged := rig.Logs.Len() - rig.Logs.FilterMessage("Started").Len(); logged != 0 {
		t.Errorf("logged %d lines, want none", logged)
	}
}

func TestTransitionTimeMovesOnlyWithTheStatus(t *testing.T) {
	rig := newRig(t)
	rig.Create("Widget", "a", spec{Value: "True"})
	rig.Patch("Widget", "a", `{"status":{"conditions":[{"type":"Ready","status":"True","reason":"Old","message":"","lastTransitionTime":"2020-01-01T00:00:00Z"}]}}`, "status")
	rig.Start(widgets(fn(func(_ context.Context, w *widget) error {
		w.Status.Conditions = []metav1.Condition{{Type: "Ready", Status: metav1.ConditionStatus(w.Spec.Value), Reason: "New", LastTransitionTime: metav1.Now()}}
		return nil
	}), controller.Conditions("Ready")))

	for _, step := range []struct {
		patch string
		moved bool
	}{{`{}`, false}, {`{"spec":{"count":2}}`, false}, {`{"spec":{"value":"False"}}`, true}} {
		rig.Patch("Widget", "a", step.patch)
		rig.Settle()
		w := rig.Get("Widget", "a")
		c := w.Status.Conditions[0]
		if moved := c.LastTransitionTime.Year() != 2020; moved != step.moved || c.Reason != "New" || c.ObservedGeneration != w.Generation {
			t.Errorf("after %s at generation %d: condition = %+v, want moved = %v", step.patch, w.Generation, c, step.moved)
		}
	}
}

// racing runs a controller whose first run is paused while meanwhile acts, and that later changes nothing.
func racing(t *testing.T, meanwhile func(*testkit.Rig)) *testkit.Rig {
	rig, p, first := newRig(t), newPause(), true
	rig.Start(widgets(fn(func(ctx context.Context, w *widget) error {
		if p.here(ctx); first {
			w.Status.Value, first = "from the first run", false
		}
		return nil
	}), controller.Foreign()))
	rig.Create("Widget", "a", spec{})
	<-p.reached
	meanwhile(rig)
	close(p.resume)
	rig.Settle()
	if n := rig.Count("trimtab.reconcile", "result", "error"); n != 0 {
		t.Errorf("%d runs failed, want none", n)
	}
	return rig
}

func TestStatusNeverOverwritesANewerOne(t *testing.T) {
	rig := racing(t, func(rig *testkit.Rig) { rig.Patch("Widget", "a", `{"status":{"value":"newer"}}`, "status") })
	if got := rig.Get("Widget", "a").Status.Value; got != "newer" {
		t.Errorf("status.value = %q, want the newer one", got)
	}
}

func TestStatusNeverLandsOnARecreatedObject(t *testing.T) {
	rig := racing(t, func(rig *testkit.Rig) {
		rig.Delete("Widget", "a")
		rig.Create("Widget", "a", spec{})
	})
	if got := rig.Get("Widget", "a").Status.Value; got != "" {
		t.Errorf("status.value = %q on the new object, want none", got)
	}
}

func TestStatusSurvivesAChangeToTheRestOfTheObject(t *testing.T) {
	rig := racing(t, func(rig *testkit.Rig) { rig.Patch("Widget", "a", `{"spec":{"value":"edited"}}`) })
	if w := rig.Get("Widget", "a"); w.Status.Value != "from the first run" || w.Spec.Value != "edited" {
		t.Errorf("got %+v and %+v, want both the status and the edit", w.Spec, w.Status)
	}
}

func TestStatusKeepsUnknownFieldsAndDropsClearedOnes(t *testing.T) {
	rig := newRig(t)
	rig.Create("Widget", "a", spec{})
	rig.Patch("Widget", "a", `{"status":{"value":"old","fromANewerVersion":7,"conditions":[{"type":"Theirs","severity":"Info"}]}}`, "status")
	rig.Start(widgets(fn(func(_ context.Context, w *widget) error {
		w.Status.Value, w.Spec.Value = "", "never stored"
		return nil
	})))
	rig.Settle()
	got := testkit.Must(rig.Objects("Widget").Get(t.Context(), "a", metav1.GetOptions{}))(t).Object
	want := map[string]any{
		"observedGeneration": int64(1), "fromANewerVersion": int64(7),
		"conditions": []any{map[string]any{"type": "Theirs", "severity": "Info"}},
	}
	if diff := cmp.Diff(want, got["status"]); diff != "" {
		t.Errorf("status (-want +got):\n%s", diff)
	}
	cached, _ := rig.Host.Scopes[0].Caches.Required()[0].Lookup(rig.Namespace, "a")
	if stored := rig.Get("Widget", "a"); stored.Spec.Value != "" || cached.(*widget).Spec.Value != "" {
		t.Error("a change to the private copy's spec reached the server or the cache")
	}
}

func TestWritingTheObjectItselfCausesNoConflict(t *testing.T) {
	rig := newRig(t)
	rig.Start(widgets(fn(func(ctx context.Context, w *widget) error {
		if w.Labels["seen"] == "" {
			_, err := dynamicclient.Get(ctx).Resource(testkit.Resource("Widget")).Namespace(w.Namespace).
				Patch(ctx, w.Name, types.MergePatchType, []byte(`{"metadata":{"labels":{"seen":"yes"}}}`), metav1.PatchOptions{})
			if err != nil {
				return err
			}
		}
		return copyValue(ctx, w)
	})))
	rig.Create("Widget", "a", spec{Value: "one"})
	rig.Settle()
	writes := rig.Wire.Writes()
	if len(writes) != 2 || writes[1].Code != http.StatusOK || rig.Get("Widget", "a").Status.Value != "one" {
		t.Errorf("writes = %v, want the label and then the status", writes)
	}
}

func TestFailuresShowInTheTopCondition(t *testing.T) {
	rig := newRig(t)
	rig.Start(widgets(fn(func(ctx context.Context, w *widget) error {
		switch w.Spec.Value {
		case "transient":
			return errors.New("try later")
		case "permanent":
			return reconciler.Permanent(errors.New("no such flavour"))
		case "slow":
			<-ctx.Done()
			return ctx.Err()
		case "explained":
			meta.SetStatusCondition(&w.Status.Conditions, metav1.Condition{Type: "Ready", Status: "False", Reason: "Mine", Message: "in my words"})
			return errors.New("raw")
		}
		return copyValue(ctx, w)
	}), controller.Conditions("Ready"), controller.Backoff(time.Hour, time.Hour), controller.Timeout(100*time.Millisecond)))
	rig.Create("Widget", "a", spec{})

	for _, step := range []struct{ value, status, reason, message string }{
		{"fine", "True", "Copied", ""},
		{"transient", "Unknown", "ReconcileFailed", "try later"},
		{"permanent", "False", "ReconcileFailed", "no such flavour"},
		{"slow", "Unknown", "ReconcileFailed", "deadline exceeded"},
		{"explained", "False", "Mine", "in my words"},
		{"fine", "True", "Copied", ""},
	} {
		rig.Patch("Widget", "a", `{"spec":{"value":"`+step.value+`"}}`)
		rig.Settle()
		w := rig.Get("Widget", "a")
		c := w.Status.Conditions[0]
		if string(c.Status) != step.status || c.Reason != step.reason || !strings.HasSuffix(c.Message, step.message) || w.Status.ObservedGeneration != w.Generation {
			t.Errorf("%s: status = %+v, want %+v", step.value, w.Status, step)
		}
	}
}

func TestUnstructuredKindWithoutAStatusSubresource(t *testing.T) {
	rig := newRig(t)
	if err := rig.Cluster.Apply(t.Context(), testkit.CRD("Plain", false)); err != nil {
		t.Fatal(err)
	}
	rig.Start(controller.Define("plain", func(ctx context.Context) (*controller.Controller, error) {
		return controller.New(ctx, watch.Unstructured(ctx, testkit.Kind("Plain")),
			reconciler.Func[*unstructured.Unstructured](func(_ context.Context, u *unstructured.Unstructured) error {
				return unstructured.SetNestedField(u.Object, "set", "status", "value")
			}), controller.Conditions("Ready"))
	}))
	rig.Create("Plain", "a", spec{})
	rig.Settle()
	if got := rig.Get("Plain", "a").Status; got.Value != "set" || len(got.Conditions) != 1 {
		t.Errorf("status = %+v, want the value and an initial condition", got)
	}
	if writes := rig.Wire.Writes(); len(writes) != 1 {
		t.Errorf("writes = %v, want one, although each makes a new generation", writes)
	}

	watches := func() int64 { return rig.Count("trimtab.api.requests", "verb", "watch", "code", "200") }
	before := watches()
	if err := rig.Cluster.Apply(t.Context(), testkit.CRD("Plain", true)); err != nil {
		t.Fatal(err)
	}
	rig.Eventually("the edited CRD to be watched anew", func() bool { return watches() > before })
	rig.Create("Plain", "b", spec{})
	rig.Eventually("the status to go to the new subresource", func() bool { return rig.Get("Plain", "b").Status.Value == "set" })
}

func TestUnstructuredConditions(t *testing.T) {
	rig := newRig(t)
	rig.Create("Widget", "a", spec{})
	rig.Patch("Widget", "a", `{"status":{"conditions":["odd",{"type":"Theirs","status":"True","extra":1}]}}`, "status")
	rig.Start(controller.Define("loose", func(ctx context.Context) (*controller.Controller, error) {
		return controller.New(ctx, watch.Unstructured(ctx, testkit.Kind("Widget"), watch.Namespaces(rig.Namespace)),
			reconciler.Func[*unstructured.Unstructured](func(context.Context, *unstructured.Unstructured) error { return nil }),
			controller.Conditions("Ready"))
	}))
	rig.Settle()
	want := map[string]any{"observedGeneration": int64(1), "conditions": []any{
		"odd",
		map[string]any{"type": "Theirs", "status": "True", "extra": int64(1)},
		map[string]any{"type": "Ready", "status": "Unknown", "reason": "Reconciling", "observedGeneration": int64(1)},
	}}
	got := testkit.Must(rig.Objects("Widget").Get(t.Context(), "a", metav1.GetOptions{}))(t).Object["status"]
	loose := cmpopts.IgnoreMapEntries(func(key string, _ any) bool { return key == "message" || key == "lastTransitionTime" })
	if diff := cmp.Diff(want, got, loose); diff != "" {
		t.Errorf("status (-want +got):\n%s", diff)
	}
}

func TestABuiltInKindsStatusIsItsOwnControllers(t *testing.T) {
	rig := newRig(t)
	rig.Start(controller.Define("pods", func(ctx context.Context) (*controller.Controller, error) {
		return controller.New(ctx, podinformer.Get(ctx), reconciler.Func[*corev1.Pod](func(_ context.Context, pod *corev1.Pod) error {
			if pod.Name == "noted" {
				pod.Status.Message = "seen"
			}
			return nil
		}))
	}))
	pods := rig.Kube.CoreV1().Pods(rig.Namespace)
	for _, name := range []string{"ignored", "noted"} {
		testkit.Must(pods.Create(t.Context(), newPod(name), metav1.CreateOptions{}))(t)
	}
	rig.Settle()
	got := testkit.Must(pods.Get(t.Context(), "noted", metav1.GetOptions{}))(t).Status
	if writes := rig.Wire.Writes(); len(writes) != 1 || got.Message != "seen" || got.ObservedGeneration != 0 {
		t.Errorf("writes = %v, status = %+v; want only the reconciler's own change", writes, got)
	}
}

func newPod(name string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: "example"}}},
	}
}
