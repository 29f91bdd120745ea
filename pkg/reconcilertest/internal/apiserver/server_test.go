package apiserver_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/yaml"

	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/apiserver"
)

const widgetCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Widget, plural: widgets, shortNames: [wd]}
  versions:
  - name: v1
    served: true
    storage: true
    subresources: {status: {}, scale: {specReplicasPath: .spec.replicas, statusReplicasPath: .status.replicas}}
    selectableFields: [{jsonPath: .spec.colour}]
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            x-kubernetes-validations: [{rule: "self.replicas != 4", message: four is unlucky}]
            properties:
              replicas: {type: integer, default: 1, minimum: 0}
              colour: {type: string, enum: [red, blue]}
              serial: {type: string, x-kubernetes-validations: [{rule: self == oldSelf}]}
              free: {type: object, x-kubernetes-preserve-unknown-fields: true}
              tags: {type: array, items: {type: string}, x-kubernetes-list-type: set}
              ports:
                type: array
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys: [name]
                items:
                  type: object
                  required: [name]
                  properties: {name: {type: string}, port: {type: integer, default: 80}}
          status:
            type: object
            properties: {replicas: {type: integer}, phase: {type: string}}
`

var widgets = schema.GroupVersionResource{Group: "example.com", Version: "v1", Resource: "widgets"}

// must unwraps a result that the test cannot go on without.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func parse(text string) *unstructured.Unstructured {
	obj := &unstructured.Unstructured{}
	if err := obj.UnmarshalJSON(must(yaml.YAMLToJSON([]byte(text)))); err != nil {
		panic(err)
	}
	return obj
}

func same[T any](t *testing.T, what string, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func configMap(name string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: "default"}}
}

func clientOf(s *apiserver.Server, c apiserver.Client) kubernetes.Interface {
	return must(kubernetes.NewForConfig(s.Config(c)))
}

func TestInformerFollowsTheBubblesClock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := apiserver.New(apiserver.Options{})
		defer s.Close()
		ctx, stop := context.WithCancel(t.Context())
		client := clientOf(s, apiserver.Client{})
		must(client.CoreV1().ConfigMaps("default").Create(ctx, configMap("before"), metav1.CreateOptions{}))
		factory := informers.NewSharedInformerFactory(client, 0)
		var seen []string
		must(factory.Core().V1().ConfigMaps().Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{
			AddFunc: func(obj any) { seen = append(seen, obj.(*corev1.ConfigMap).Name) },
		}))
		factory.Start(ctx.Done())
		defer factory.Shutdown()
		defer stop()
		synctest.Wait()

		s.HoldEvents(true)
		must(client.CoreV1().ConfigMaps("default").Create(ctx, configMap("after"), metav1.CreateOptions{}))
		time.Sleep(time.Hour) // several watches time out and resume
		synctest.Wait()
		same(t, "while held", []string{"before"}, seen)
		same(t, "released", 1, s.ReleaseAll(nil))
		synctest.Wait()
		same(t, "after release", []string{"before", "after"}, seen)
	})
}

func TestAppliedCustomResourceOwnsAndLosesItsChild(t *testing.T) {
	s, ctx := apiserver.New(apiserver.Options{}), t.Context()
	must(s.Seed(parse(widgetCRD)))
	client := must(dynamic.NewForConfig(s.Config(apiserver.Client{Name: "test"}))).Resource(widgets).Namespace("default")
	owner := must(client.Apply(ctx, "w", parse(`{apiVersion: example.com/v1, kind: Widget, metadata: {name: w}, spec: {colour: red}}`), metav1.ApplyOptions{FieldManager: "m"}))
	same[any](t, "defaulted spec", map[string]any{"colour": "red", "replicas": int64(1)}, owner.Object["spec"])
	child := configMap("child")
	child.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(owner, owner.GroupVersionKind())}
	must(clientOf(s, apiserver.Client{}).CoreV1().ConfigMaps("default").Create(ctx, child, metav1.CreateOptions{}))

	start := s.ResourceVersion()
	if err := client.Delete(ctx, "w", metav1.DeleteOptions{}); err != nil {
		t.Fatal(err)
	}
	var got [][]any
	for _, c := range s.Changes(start) {
		got = append(got, []any{c.Client, c.System, c.Verb, c.Name, c.After == nil})
	}
	same(t, "changes", [][]any{{"test", false, "delete", "w", true}, {apiserver.GarbageCollector, true, "delete", "child", true}}, got)
}
