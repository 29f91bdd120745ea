package controller_test

import (
	"context"
	"strings"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	corev1apply "k8s.io/client-go/applyconfigurations/core/v1"

	"github.com/trimtab-dev/trimtab/pkg/internal/loop"
	"github.com/trimtab-dev/trimtab/pkg/internal/testkit"
	"github.com/trimtab-dev/trimtab/pkg/objects"
)

// The tests of package objects are here to share this package's control plane.

func constructorContext(t *testing.T) (*testkit.Rig, context.Context) {
	rig := newRig(t)
	return rig, rig.Start().NewScope("writer").Context()
}

func TestAClientPatchesOnlyWhatChangedOnTheVersionItSaw(t *testing.T) {
	rig, ctx := constructorContext(t)
	client := objects.Typed[*widget](ctx)
	testkit.Must(client.Create(ctx, &widget{ObjectMeta: metav1.ObjectMeta{Namespace: rig.Namespace, Name: "a"}, Spec: spec{Value: "one"}}))(t)
	rig.Patch("Widget", "a", `{"spec":{"unknown":"kept"}}`)
	first := testkit.Must(client.Get(ctx, rig.Namespace, "a"))(t)

	const big = 1<<53 + 1
	second := testkit.Must(client.Patch(ctx, first, func(w *widget) { w.Spec, w.Status.Value = spec{Count: big}, "done" }))(t)
	raw := testkit.Must(objects.Unstructured(ctx, testkit.Kind("Widget")).Get(ctx, rig.Namespace, "a"))(t)
	unknown, _, _ := unstructured.NestedString(raw.Object, "spec", "unknown")
	if second.Spec != (spec{Count: big}) || second.Status.Value != "done" || unknown != "kept" || first.Spec.Value != "one" {
		t.Errorf("stored %v, returned %+v, and left the argument as %+v", raw.Object, second, first.Spec)
	}

	writes := len(rig.Wire.Writes())
	testkit.Must(client.Patch(ctx, second, func(w *widget) { w.Spec.Count = big }))(t)
	if n := len(rig.Wire.Writes()) - writes; n != 0 {
		t.Errorf("%d requests for no change", n)
	}

	_, err := client.Patch(ctx, first, func(w *widget) { w.Spec.Value = "stale" })
	if verdict := loop.Judge(err); !apierrors.IsConflict(err) || verdict.Result.Failed() || !verdict.Backoff {
		t.Errorf("a stale patch: error %v with the verdict %+v, want a conflict that is retried quietly", err, verdict)
	}
}

func TestAClientDeletesOnlyTheObjectThatItWasGiven(t *testing.T) {
	rig, ctx := constructorContext(t)
	client := objects.Typed[*corev1.ConfigMap](ctx)
	apply := func() *corev1.ConfigMap {
		return testkit.Must(client.Apply(ctx, corev1apply.ConfigMap("c", rig.Namespace).WithLabels(map[string]string{"a": "b"})))(t)
	}
	remove := func(c *corev1.ConfigMap, wantLeft int) {
		t.Helper()
		err := client.Delete(ctx, c)
		if left := testkit.Must(client.List(ctx, rig.Namespace, labels.Set{"a": "b"}.AsSelector()))(t); err != nil || len(left) != wantLeft {
			t.Fatalf("error %v with %d left, want %d", err, len(left), wantLeft)
		}
	}
	old := apply()
	remove(old, 0)
	remove(old, 0)
	recreated := apply()
	remove(old, 1)
	if found := testkit.Must(client.List(ctx, rig.Namespace, labels.Nothing()))(t); len(found) != 0 {
		t.Errorf("the selector of nothing found %d", len(found))
	}
	remove(recreated, 0)
}

func TestAClientOfASubresource(t *testing.T) {
	rig, ctx := constructorContext(t)
	named := metav1.ObjectMeta{Namespace: rig.Namespace, Name: "a"}
	pod := newPod("a")
	pod.Namespace, pod.Labels = rig.Namespace, map[string]string{"a": "b"}
	controllers, pods, accounts := objects.Typed[*corev1.ReplicationController](ctx), objects.Typed[*corev1.Pod](ctx), objects.Typed[*corev1.ServiceAccount](ctx)
	testkit.Must(controllers.Create(ctx, &corev1.ReplicationController{ObjectMeta: named, Spec: corev1.ReplicationControllerSpec{
		Template: &corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: pod.Labels}, Spec: pod.Spec},
	}}))(t)
	testkit.Must(accounts.Create(ctx, &corev1.ServiceAccount{ObjectMeta: named}))(t)
	pod = testkit.Must(pods.Create(ctx, pod))(t)

	scales := objects.Subresource[*autoscalingv1.Scale](controllers, "scale")
	first := testkit.Must(scales.Get(ctx, rig.Namespace, "a"))(t)
	testkit.Must(scales.Patch(ctx, first, func(s *autoscalingv1.Scale) { s.Spec.Replicas = 0 }))(t)
	_, err := scales.Patch(ctx, first, func(s *autoscalingv1.Scale) { s.Spec.Replicas = 5 })
	if got := *testkit.Must(controllers.Get(ctx, rig.Namespace, "a"))(t).Spec.Replicas; got != 0 || !apierrors.IsConflict(err) {
		t.Errorf("%d replicas, and a stale patch gave %v; want 0 and a conflict", got, err)
	}

	if raw := testkit.Must(objects.Subresource[*unstructured.Unstructured](controllers, "scale").Get(ctx, rig.Namespace, "a"))(t); raw.GetKind() != "Scale" {
		t.Errorf("unstructured, the scale is %v", raw)
	}

	tokens := objects.Subresource[*authenticationv1.TokenRequest](accounts, "token")
	if testkit.Must(tokens.Create(ctx, &authenticationv1.TokenRequest{ObjectMeta: named}))(t).Status.Token == "" {
		t.Error("no token")
	}

	ephemeral := objects.Subresource[*corev1.Pod](pods, "ephemeralcontainers")
	pod = testkit.Must(ephemeral.Patch(ctx, pod, func(p *corev1.Pod) {
		p.Spec.EphemeralContainers = []corev1.EphemeralContainer{{EphemeralContainerCommon: corev1.EphemeralContainerCommon{Name: "debug", Image: "debug"}}}
	}))(t)
	if err := ephemeral.Delete(ctx, pod); err == nil || len(testkit.Must(pods.Get(ctx, rig.Namespace, "a"))(t).Spec.EphemeralContainers) != 1 {
		t.Errorf("a deletion through a subresource gave %v, want an error and a pod with its new container", err)
	}

	testkit.Must(objects.Subresource[*policyv1.Eviction](pods, "eviction").Create(ctx, &policyv1.Eviction{ObjectMeta: named}))(t)
	if _, err := pods.Get(ctx, rig.Namespace, "a"); !apierrors.IsNotFound(err) {
		t.Errorf("after an eviction: %v, want no pod", err)
	}
}

func TestAClientRefusesWhatCannotWork(t *testing.T) {
	rig, ctx := constructorContext(t)
	configMaps := objects.Typed[*corev1.ConfigMap](ctx)
	errorOf := func(_ metav1.Object, err error) error { return err }
	for want, err := range map[string]error{
		"is namespaced":             errorOf(configMaps.Get(ctx, "", "c")),
		"is cluster-scoped":         errorOf(objects.Typed[*corev1.Node](ctx).Get(ctx, rig.Namespace, "n")),
		"name is required":          configMaps.Delete(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: rig.Namespace}}),
		"may not contain '/'":       errorOf(configMaps.Get(ctx, rig.Namespace, "a/b")),
		"cannot name a subresource": errorOf(objects.Subresource[*corev1.ConfigMap](configMaps, "").Get(ctx, rig.Namespace, "c")),
		"is a zero value":           errorOf(objects.Client[*widget]{}.Get(ctx, rig.Namespace, "a")),
		"is not a controller's":     errorOf(objects.Typed[*widget](t.Context()).Get(ctx, rig.Namespace, "a")),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error = %v, want %q", err, want)
		}
	}
	if _, err := objects.Unstructured(ctx, testkit.Kind("Absent")).Get(ctx, rig.Namespace, "a"); !meta.IsNoMatchError(err) || apierrors.IsNotFound(err) {
		t.Errorf("a kind with no CRD: error = %v, want no match", err)
	}
}
