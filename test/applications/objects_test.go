package applications

import (
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/yaml"

	"github.com/trimtab-dev/trimtab/pkg/localcluster/clustertest"
)

type object = *unstructured.Unstructured

const podTemplate = `{metadata: {labels: {app: shop}}, spec: {containers: [{name: c, image: nginx}]}}`

// rolledOut makes a new Deployment ready.
const rolledOut = `{status: {observedGeneration: 1, replicas: 1, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1,
  conditions: [{type: Available, status: "True"}, {type: Progressing, status: "True", reason: NewReplicaSetAvailable}]}}`

// The manifests take a name, and carry the label that the tests' Applications select.
const (
	configMap   = `{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, labels: {app: shop}}}`
	secret      = `{apiVersion: v1, kind: Secret, metadata: {name: %s, labels: {app: shop}}, stringData: {key: value}}`
	clusterRole = `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: %s, labels: {app: shop}}}`
	deployment  = `{apiVersion: apps/v1, kind: Deployment, metadata: {name: %s, labels: {app: shop}},
		spec: {selector: {matchLabels: {app: shop}}, template: ` + podTemplate + `}}`
	widget = `{apiVersion: example.com/v1, kind: Widget, metadata: {name: %s, labels: {app: shop}}}`
	// crd takes a group, a kind and a plural.
	crd = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %[3]s.%[1]s},
		spec: {group: %[1]s, scope: Namespaced, names: {kind: %[2]s, plural: %[3]s}, versions: [
			{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`
	// trimtabApp and sigApp also take more of the spec.
	trimtabApp = `{apiVersion: trimtab.dev/v1alpha1, kind: Application, metadata: {name: %s}, spec: {selector: {matchLabels: {app: shop}}, %s}}`
	sigApp     = `{apiVersion: app.k8s.io/v1beta1, kind: Application, metadata: {name: %s}, spec: {selector: {matchLabels: {app: shop}}, %s}}`
)

func (r *rig) parse(namespace, format string, args ...any) object {
	r.Helper()
	obj := &unstructured.Unstructured{}
	r.must(yaml.Unmarshal([]byte(strings.ReplaceAll(fmt.Sprintf(format, args...), "\t", " ")), obj))
	obj.SetNamespace(namespace)
	return obj
}

func (r *rig) client(obj object) dynamic.ResourceInterface {
	r.Helper()
	kind := obj.GroupVersionKind()
	var mapping *meta.RESTMapping
	clustertest.Eventually(r.TB, "the kind to be served", func() (err error) {
		if mapping, err = r.mapper.RESTMapping(kind.GroupKind(), kind.Version); err != nil {
			r.mapper.Reset()
		}
		return err
	})
	return r.dynamic.Resource(mapping.Resource).Namespace(obj.GetNamespace())
}

// create makes an object. One that is cluster-scoped is deleted when the test ends.
func (r *rig) create(namespace, format string, args ...any) object {
	r.Helper()
	return r.store(r.parse(namespace, format, args...))
}

func (r *rig) store(obj object) object {
	r.Helper()
	client := r.client(obj)
	created, err := client.Create(r.Context(), obj, metav1.CreateOptions{})
	r.must(err)
	if obj.GetNamespace() == "" {
		r.Cleanup(func() {
			if err := client.Delete(context.Background(), created.GetName(), metav1.DeleteOptions{}); !apierrors.IsNotFound(err) {
				r.must(err)
			}
		})
	}
	return created
}

func (r *rig) get(obj object) object {
	r.Helper()
	live, err := r.client(obj).Get(r.Context(), obj.GetName(), metav1.GetOptions{})
	r.must(err)
	return live
}

// patch takes a merge patch in YAML.
func (r *rig) patch(obj object, patch string, subresource ...string) {
	r.Helper()
	data, err := yaml.YAMLToJSON([]byte(patch))
	r.must(err)
	_, err = r.client(obj).Patch(context.Background(), obj.GetName(), types.MergePatchType, data, metav1.PatchOptions{}, subresource...)
	r.must(err)
}

func (r *rig) delete(obj object) {
	r.Helper()
	r.must(r.client(obj).Delete(context.Background(), obj.GetName(), metav1.DeleteOptions{}))
}

func (r *rig) awaitGone(obj object) {
	r.Helper()
	clustertest.Eventually(r.TB, obj.GetName()+" to go", func() error {
		if _, err := r.client(obj).Get(context.Background(), obj.GetName(), metav1.GetOptions{}); !apierrors.IsNotFound(err) {
			return fmt.Errorf("reading it gives the error %w", err)
		}
		return nil
	})
}

// grant binds a role with one rule to a subject: in a namespace, or with "" everywhere. It returns the binding.
func (r *rig) grant(namespace, subject, rule string) object {
	r.Helper()
	kind := "Role"
	if namespace == "" {
		kind = "ClusterRole"
	}
	const head = `{apiVersion: rbac.authorization.k8s.io/v1, metadata: {generateName: test-}, `
	role := r.create(namespace, head+`kind: %s, rules: [%s]}`, kind, rule)
	return r.create(namespace, head+`kind: %sBinding, roleRef: {kind: %[1]s, name: %s}, subjects: [%s]}`, kind, role.GetName(), subject)
}

func account(namespace, name string) string {
	return fmt.Sprintf(`{kind: ServiceAccount, namespace: %s, name: %s}`, namespace, name)
}

// condition returns a condition's status and reason as "False/Reason", and its message.
func condition(app object, name string) (state, message string) {
	conditions, _, _ := unstructured.NestedSlice(app.Object, "status", "conditions")
	for _, item := range conditions {
		if c := item.(map[string]any); c["type"] == name {
			reason, _ := c["reason"].(string)
			message, _ = c["message"].(string)
			return strings.TrimSuffix(fmt.Sprintf("%s/%s", c["status"], reason), "/"), message
		}
	}
	return "absent", ""
}

// await waits until an Application of either API reports on its latest spec with a count, and with conditions that are
// written as "Ready=True" or "Ready=False/Reason". It returns that state.
func (r *rig) await(app object, count string, conditions ...string) (live object) {
	r.Helper()
	clustertest.Eventually(r.TB, fmt.Sprintf("%s to show %s %v", app.GetName(), count, conditions), func() error {
		live = r.get(app)
		observed, _, _ := unstructured.NestedInt64(live.Object, "status", "observedGeneration")
		got, _, _ := unstructured.NestedString(live.Object, "status", "componentsReady")
		ok := observed == live.GetGeneration() && got == count
		for _, want := range conditions {
			name, state, _ := strings.Cut(want, "=")
			got, _ := condition(live, name)
			ok = ok && (got == state || state == string(corev1.ConditionTrue) && strings.HasPrefix(got, state))
		}
		if !ok {
			return fmt.Errorf("its status is %v", live.Object["status"])
		}
		return nil
	})
	return live
}

func (r *rig) wantMessage(app object, name string, parts ...string) {
	r.Helper()
	_, message := condition(app, name)
	for _, part := range parts {
		if !strings.Contains(message, part) {
			r.Errorf("the message of %s is %q, want it to contain %q", name, message, part)
		}
	}
}
