package admission

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/trimtab-dev/trimtab/pkg/controller"
	"github.com/trimtab-dev/trimtab/pkg/internal/testkit"
	"github.com/trimtab-dev/trimtab/pkg/internal/testkit/processtest"
	"github.com/trimtab-dev/trimtab/pkg/localcluster"
	"github.com/trimtab-dev/trimtab/pkg/localcluster/clustertest"
)

func TestMain(m *testing.M) { clustertest.Main(m) }

// serve runs handlers for a namespace of their own until the test ends.
func serve(t *testing.T, handlers map[string]func(inNamespace Option) (*Handler, error)) *testkit.Rig {
	t.Parallel()
	rig := testkit.New(t, clustertest.Shared(t, localcluster.Options{NoControllers: true}))
	var definitions []controller.Definition
	for name, handler := range handlers {
		definitions = append(definitions, Define(name, func(context.Context) (*Handler, error) {
			return handler(NamespaceSelector(metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: rig.Namespace}}))
		}))
	}
	processtest.Run(t, rig.Cluster.Config(), rig.Namespace, definitions...)
	return rig
}

func awaitDenial(t *testing.T, text string, request func() error) {
	t.Helper()
	clustertest.Eventually(t, "a denial", func() error {
		if err := request(); !apierrors.IsForbidden(err) || !strings.Contains(err.Error(), text) {
			return fmt.Errorf("the request gave %s", fmt.Sprint(err))
		}
		return nil
	})
}

var dryRun = []string{metav1.DryRunAll}

func TestScaleIsValidated(t *testing.T) {
	limit := func(kind string, before, after int64) error {
		if after > 3 {
			return Denyf("a %s cannot go from %d to %d", kind, before, after)
		}
		return nil
	}
	rig := serve(t, map[string]func(Option) (*Handler, error){
		"deployments": func(only Option) (*Handler, error) {
			return Validate(func(ctx context.Context, d *appsv1.Deployment) error {
				old, ok := Old(ctx, d)
				if !ok {
					return nil
				}
				return limit(d.Spec.Template.Spec.Containers[0].Name, int64(*old.Spec.Replicas), int64(*d.Spec.Replicas))
			}, only)
		},
		"pools": func(only Option) (*Handler, error) {
			return Validate(func(ctx context.Context, pool *testkit.Widget) error {
				old, ok := Old(ctx, pool)
				if !ok {
					return nil
				}
				return limit(RequestFrom(ctx).Kind.Kind, int64(old.Spec.Count), int64(pool.Spec.Count))
			}, only, Kind(testkit.Kind("Widget"), testkit.Kind("Pool")))
		},
	})
	scalable := strings.Replace(string(testkit.CRD("Pool", false)), "subresources: {}", "subresources: {scale: {specReplicasPath: .spec.count, statusReplicasPath: .status.count}}", 1)
	if err := rig.Cluster.Apply(t.Context(), []byte(scalable), fmt.Appendf(nil, `
apiVersion: test.trimtab.dev/v1
kind: Pool
metadata: {name: a, namespace: %s}
spec: {count: 2}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: a, namespace: %[1]s}
spec: {selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: {containers: [{name: web, image: web}]}}}
`, rig.Namespace)); err != nil {
		t.Fatal(err)
	}
	for want, resource := range map[string]schema.GroupVersionResource{
		"a web cannot go from 1 to 4": appsv1.SchemeGroupVersion.WithResource("deployments"), "a Pool cannot go from 2 to 4": testkit.Resource("Pool"),
	} {
		scale := func(replicas int) error {
			_, err := rig.Dynamic.Resource(resource).Namespace(rig.Namespace).Patch(t.Context(), "a", types.MergePatchType,
				fmt.Appendf(nil, `{"spec":{"replicas":%d}}`, replicas), metav1.PatchOptions{DryRun: dryRun}, "scale")
			return err
		}
		awaitDenial(t, want, func() error { return scale(4) })
		if err := errors.Join(scale(3), scale(0)); err != nil {
			t.Error(err)
		}
	}
}

func TestAnObjectThatBreaksARuleCanStillBeDeleted(t *testing.T) {
	rig := serve(t, map[string]func(Option) (*Handler, error){"frozen": func(only Option) (*Handler, error) {
		return Validate(func(context.Context, *corev1.ConfigMap) error { return Denyf("frozen") }, only, Operations(Update))
	}})
	configs := rig.Kube.CoreV1().ConfigMaps(rig.Namespace)
	testkit.Must(configs.Create(t.Context(), &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: "a", Finalizers: []string{"trimtab.dev/a", "example.com/b"}},
	}, metav1.CreateOptions{}))(t)
	patch := func(patch string, dryRun ...string) error {
		_, err := configs.Patch(t.Context(), "a", types.MergePatchType, []byte(patch), metav1.PatchOptions{DryRun: dryRun})
		return err
	}
	awaitDenial(t, "frozen", func() error {
		return patch(`{"metadata":{"finalizers":["example.com/b"]},"data":{"a":"b"}}`, dryRun...)
	})
	if err := errors.Join(
		configs.Delete(t.Context(), "a", metav1.DeleteOptions{}), patch(`{"metadata":{"finalizers":["example.com/b"]}}`), patch(`{"metadata":{"finalizers":null}}`),
	); err != nil {
		t.Error(err)
	}
	if _, err := configs.Get(t.Context(), "a", metav1.GetOptions{}); !apierrors.IsNotFound(err) {
		t.Errorf("reading it gave %v, want that it is gone", err)
	}
}

func TestOnARealServer(t *testing.T) {
	rig := serve(t, map[string]func(Option) (*Handler, error){
		"sidecar": func(only Option) (*Handler, error) {
			return Mutate(func(ctx context.Context, pod *corev1.Pod) error {
				metav1.SetMetaDataLabel(&pod.ObjectMeta, "example.com/team", pod.Namespace)
				slices.Reverse(pod.Spec.Containers)
				pod.Spec.Containers = slices.Insert(pod.Spec.Containers, 1, corev1.Container{Name: "sidecar", Image: "s"})
				Warnf(ctx, "added\na sidecar")
				return nil
			}, only, Operations(Create))
		},
		"keep": func(only Option) (*Handler, error) {
			return Validate(func(_ context.Context, pod *corev1.Pod) error { return Denyf("%s is to be kept", pod.Name) }, only, Operations(Delete))
		},
		"stay": func(only Option) (*Handler, error) {
			return Validate(func(_ context.Context, e *policyv1.Eviction) error { return Denyf("%s is to stay", e.Name) }, only, Resource("", "v1", "pods/eviction"))
		},
	})
	client, namespace := rig.Kube, rig.Namespace

	var pod corev1.Pod
	var result rest.Result
	clustertest.Eventually(t, "a mutated pod", func() error {
		result = client.CoreV1().RESTClient().Post().Namespace(namespace).Resource("pods").Body(&corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{GenerateName: "web-"},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "a", Image: "a"}, {Name: "b", Image: "b"}}},
		}).Do(t.Context())
		if err := result.Into(&pod); err != nil || pod.Labels != nil {
			return err
		}
		return errors.New("it has no label")
	})
	got := []string{pod.Labels["example.com/team"]}
	for _, c := range pod.Spec.Containers {
		got = append(got, c.Name+"="+c.Image)
	}
	for _, warning := range result.Warnings() {
		got = append(got, warning.Text)
	}
	if diff := cmp.Diff([]string{namespace, "b=b", "sidecar=s", "a=a", "added a sidecar"}, got); diff != "" {
		t.Error("(-want +got)", diff)
	}

	awaitDenial(t, pod.Name+" is to be kept", func() error {
		return client.CoreV1().Pods(namespace).Delete(t.Context(), pod.Name, metav1.DeleteOptions{DryRun: dryRun})
	})
	awaitDenial(t, pod.Name+" is to stay", func() error {
		return client.CoreV1().Pods(namespace).EvictV1(t.Context(), &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Name: pod.Name}})
	})
}
