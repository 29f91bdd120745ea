package admission

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
	"github.com/trimtab-dev/trimtab/pkg/internal/webhook"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
)

var widgetKind = schema.GroupVersionKind{Group: "example.com", Version: "v1", Kind: "Widget"}

// widget is in no scheme, and tells its kind as a generated type does.
type widget struct{ corev1.ConfigMap }

func (*widget) GetGroupVersionKind() schema.GroupVersionKind { return widgetKind }

// misspelt has a Validate that would never be called.
type misspelt struct{ widget }

func (*misspelt) SetDefaults(context.Context) {}
func (*misspelt) Validate() error             { return nil }

func admitAll[T reconciler.Object](context.Context, T) error { return nil }

// built lets a constructor's two results be one field of a table.
type built struct {
	handler *Handler
	err     error
}

func build(handler *Handler, err error) built { return built{handler, err} }

func (b built) hook(t testing.TB) *webhook.Hook {
	t.Helper()
	if b.err != nil {
		t.Fatal(b.err)
	}
	hooks, err := b.handler.resolve(kube.KindOf)
	if err != nil {
		t.Fatal(err)
	}
	return &hooks[0]
}

func (b built) review(t testing.TB, req admissionv1.AdmissionRequest) (*admissionv1.AdmissionResponse, error) {
	t.Helper()
	hook := b.hook(t)
	req.Kind = metav1.GroupVersionKind(hook.Kinds[0])
	return hook.Review(t.Context(), &req)
}

func raw(object string) runtime.RawExtension { return runtime.RawExtension{Raw: []byte(object)} }

func creating(object string) admissionv1.AdmissionRequest {
	return admissionv1.AdmissionRequest{Operation: Create, Namespace: "shop", Object: raw(object)}
}

func TestKind(t *testing.T) {
	for name, tc := range map[string]struct {
		built
		want schema.GroupVersionKind
	}{
		"built in":      {build(Mutate(admitAll[*corev1.Pod])), corev1.SchemeGroupVersion.WithKind("Pod")},
		"zero option":   {build(Mutate(admitAll[*widget], Option{})), widgetKind},
		"generated":     {build(Mutate(admitAll[*widget])), widgetKind},
		"unstructured":  {build(Mutate(admitAll[*unstructured.Unstructured], Kind(widgetKind))), widgetKind},
		"metadata only": {build(Mutate(admitAll[*metav1.PartialObjectMetadata], Kind(widgetKind))), widgetKind},
	} {
		if got := tc.hook(t).Kinds; len(got) != 1 || got[0] != tc.want {
			t.Errorf("%s: got %v, want the kind %v", name, got, tc.want)
		}
	}
}

func TestBadHandlersAreRefused(t *testing.T) {
	pod := admitAll[*corev1.Pod]
	badSelector := metav1.LabelSelector{MatchLabels: map[string]string{"a b": "c"}}
	for _, tc := range []struct {
		built
		want string
	}{
		{build(Mutate(admitAll[*unstructured.Unstructured])), "pass admission.Kind"},
		{build(Mutate(admitAll[*metav1.PartialObjectMetadata])), "pass admission.Kind"},
		{build(Mutate(admitAll[reconciler.Object])), "must be a pointer"},
		{build(Mutate[*corev1.Pod](nil)), "no function"},
		{build(Mutate(pod, Kind(schema.GroupVersionKind{Kind: "Pod"}))), "needs a version"},
		{build(Mutate(pod, Operations(Delete))), "no object to mutate"},
		{build(Mutate(pod, Operations("create"))), `"create" is not CREATE`},
		{build(Mutate(pod, Timeout(1500*time.Millisecond))), "whole number of seconds"},
		{build(Mutate(pod, Timeout(time.Minute))), "to 30s"},
		{build(Validate(pod, Reinvoke())), "only a mutating handler"},
		{build(Validate(pod, NamespaceSelector(badSelector))), "namespace selector"},
		{build(Validate(pod, ObjectSelector(badSelector))), "object selector"},
		{build(Mutate(pod, Subresources("scale"))), "mutate an *autoscalingv1.Scale"},
		{build(Validate(pod, Subresources("scale"), ObjectSelector(metav1.LabelSelector{}))), "a Scale has no labels"},
		{build(Validate(pod, Subresources("eviction"))), "name it with admission.Resource"},
		{build(Validate(pod, Subresources("status"), Resource("", "v1", "pods"))), "cannot be combined"},
		{build(FromMethods[*corev1.Pod]()), "the methods must be"},
		{build(FromMethods[*misspelt]()), "the methods must be"},
	} {
		if tc.err == nil || !strings.Contains(tc.err.Error(), tc.want) {
			t.Errorf("got the error %v, want one with %q", tc.err, tc.want)
		}
	}
}

func TestOptions(t *testing.T) {
	team := metav1.LabelSelector{MatchLabels: map[string]string{"team": "a"}}
	app := metav1.LabelSelector{MatchLabels: map[string]string{"app": "b"}}
	got := build(Mutate(admitAll[*widget], Operations(Create), FailOpen(), Timeout(2*time.Second), Reinvoke(), SideEffects(),
		NamespaceSelector(team), ObjectSelector(app), MatchCondition("true"), MatchCondition("false"))).hook(t)
	got.Admit = nil
	want := &webhook.Hook{
		Mutating: true, Kinds: []schema.GroupVersionKind{widgetKind}, Operations: []Operation{Create}, FailOpen: true, Timeout: 2 * time.Second,
		Reinvoke: true, SideEffects: true, NamespaceSelector: &team, ObjectSelector: &app,
		MatchConditions: []registrationv1.MatchCondition{{Name: "condition-1", Expression: "true"}, {Name: "condition-2", Expression: "false"}},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error("(-want +got)", diff)
	}
}

func TestWhoSeesScale(t *testing.T) {
	for name, tc := range map[string]struct {
		built
		want bool
	}{
		"a custom kind":      {build(Validate(admitAll[*widget])), true},
		"a Deployment":       {build(Validate(admitAll[*appsv1.Deployment])), true},
		"a Pod":              {build(Validate(admitAll[*corev1.Pod])), false},
		"a mutating handler": {build(Mutate(admitAll[*widget])), false},
		"creates only":       {build(Validate(admitAll[*widget], Operations(Create))), false},
		"switched off":       {build(Validate(admitAll[*widget], Subresources())), false},
		"a condition":        {build(Validate(admitAll[*widget], MatchCondition("true"))), false},
	} {
		if got := len(tc.hook(t).Subresources) > 0; got != tc.want {
			t.Errorf("%s: got %t, want %t", name, got, tc.want)
		}
	}
}

func TestRemovingAnothersFinalizer(t *testing.T) {
	req := admissionv1.AdmissionRequest{
		Operation: Update, Object: raw(`{"kind":"Pod","metadata":{}}`), OldObject: raw(`{"kind":"Pod","metadata":{"finalizers":["example.com/x"]}}`),
	}
	for name, tc := range map[string]struct {
		built
		want bool
	}{
		"a rule that the stored object breaks": {build(Validate(func(context.Context, *corev1.Pod) error { return Denyf("no containers") })), true},
		"a default that it lacks": {build(Mutate(func(_ context.Context, pod *corev1.Pod) error {
			pod.Spec.NodeName = "a"
			return nil
		})), true},
		"a rule about finalizers": {build(Validate(func(ctx context.Context, pod *corev1.Pod) error {
			if old, _ := Old(ctx, pod); len(old.Finalizers) > len(pod.Finalizers) {
				return Denyf("it must stay")
			}
			return nil
		})), false},
	} {
		if got, err := tc.review(t, req); err != nil || got.Allowed != tc.want || len(got.Patch) > 0 {
			t.Errorf("%s: got %+v, %v; want no patch, and admitted to be %t", name, got, err, tc.want)
		}
	}
}

func TestWhatTheHandlerSees(t *testing.T) {
	type seen struct {
		Request     Request
		Object, Old string
	}
	const oldPod, newPod = `{"metadata":{"name":"old"}}`, `{"metadata":{"name":"new"}}`
	user := authenticationv1.UserInfo{Username: "kim"}
	for _, tc := range []struct {
		operation           Operation
		object, old         string
		wantObject, wantOld string
	}{
		{Create, newPod, "", "shop/new", ""},
		{Update, newPod, oldPod, "shop/new", "shop/old"},
		{Delete, "", oldPod, "shop/old", "shop/old"},
	} {
		var got seen
		_, err := build(Validate(func(ctx context.Context, pod *corev1.Pod) error {
			got = seen{Request: RequestFrom(ctx), Object: pod.Namespace + "/" + pod.Name}
			if old, ok := Old(ctx, pod); ok {
				got.Old = old.Namespace + "/" + old.Name
			}
			return nil
		})).review(t, admissionv1.AdmissionRequest{
			UID: "call-1", Operation: tc.operation, Namespace: "shop", Name: "p", UserInfo: user, DryRun: new(true), Object: raw(tc.object), OldObject: raw(tc.old),
		})
		want := seen{Request{"call-1", tc.operation, corev1.SchemeGroupVersion.WithKind("Pod"), "", "shop", "p", user, true}, tc.wantObject, tc.wantOld}
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s: error %v, (-want +got) %s", tc.operation, err, diff)
		}
	}
}

func TestANamespaceIsNotPutInItself(t *testing.T) {
	got := "not called"
	_, err := build(Validate(func(_ context.Context, ns *corev1.Namespace) error {
		got = ns.Namespace
		return nil
	})).review(t, creating(`{"metadata":{"name":"shop"}}`))
	if err != nil || got != "" {
		t.Errorf("got the namespace %q and the error %v, want neither", got, err)
	}
}

func TestVerdicts(t *testing.T) {
	returning := func(err error) func(context.Context, *corev1.Pod) error {
		return func(ctx context.Context, pod *corev1.Pod) error {
			Warnf(ctx, "%d%%\nsure", 90)
			pod.Name = "changed"
			return err
		}
	}
	warnings := []string{"90% sure"}
	for name, tc := range map[string]struct {
		built
		object  string
		want    *admissionv1.AdmissionResponse
		wantErr string
	}{
		"a validator's changes are dropped": {
			built: build(Validate(returning(nil))), object: `{}`,
			want: &admissionv1.AdmissionResponse{Allowed: true, Warnings: warnings},
		},
		"a wrapped denial has no patch": {
			built: build(Mutate(returning(fmt.Errorf("spec: %w", Denyf("no %s", "way"))))), object: `{}`,
			want: &admissionv1.AdmissionResponse{Warnings: warnings, Result: &metav1.Status{
				Status: metav1.StatusFailure, Code: 403, Reason: metav1.StatusReasonForbidden, Message: "spec: no way",
			}},
		},
		"another error is not a denial": {built: build(Mutate(returning(errors.New("cache is cold")))), object: `{}`, wantErr: "cache is cold"},
		"no object":                     {built: build(Mutate(returning(nil))), wantErr: "reading the Pod: the request does not hold it"},
		"a field of the wrong type":     {built: build(Mutate(returning(nil))), object: `{"spec":{"nodeName":1}}`, wantErr: "spec.nodeName"},
	} {
		got, err := tc.review(t, creating(tc.object))
		if diff := cmp.Diff(tc.want, got); diff != "" {
			t.Errorf("%s: (-want +got) %s", name, diff)
		}
		if (err != nil) != (tc.wantErr != "") || err != nil && !strings.Contains(err.Error(), tc.wantErr) {
			t.Errorf("%s: got the error %v, want %q", name, err, tc.wantErr)
		}
	}
}
