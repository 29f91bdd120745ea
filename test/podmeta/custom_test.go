package podmeta_test

import (
	"encoding/json"
	"fmt"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/trimtab-dev/trimtab/pkg/localcluster/clustertest"
)

const customKind = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %[2]s.example.com}, spec: {
  group: example.com, scope: Namespaced, names: {kind: %[1]s, plural: %[2]s},
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`

// controlledBy makes a custom resource with a selector, and returns a pod that it controls.
func (r *rig) controlledBy(kind, plural, name, selector string) *corev1.Pod {
	r.Helper()
	r.check(r.cluster.Apply(r.Context(), fmt.Appendf(nil, "---\n"+customKind, kind, plural)))
	r.check(r.cluster.Apply(r.Context(), fmt.Appendf(nil,
		"apiVersion: example.com/v1\nkind: %s\nmetadata: {namespace: %s, name: %s}\nspec: {selector: %s}", kind, r.namespace, name, selector)))
	pod := newPod(name, nil, keys{appID: "shop", queue: "root.shop"})
	pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "example.com/v1", Kind: kind, Name: name, UID: r.uidOf(plural, name), Controller: new(true)}}
	return pod
}

func (r *rig) uidOf(plural, name string) types.UID {
	r.Helper()
	var object metav1.PartialObjectMetadata
	request := r.client.Discovery().RESTClient().Get().AbsPath("/apis/example.com/v1").Namespace(r.namespace).Resource(plural).Name(name)
	r.check(json.Unmarshal(must(request.DoRaw(r.Context()))(r.T), &object))
	return object.UID
}

func TestPodsOfCustomControllersKeepTheirSelector(t *testing.T) {
	r := install(t)
	r.setPolicy(keys{"mode": "enforce"})
	r.check(r.cluster.Apply(t.Context(), fmt.Appendf(nil, `
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {namespace: %[1]s, name: herds}
rules: [{apiGroups: [example.com], resources: [herds], verbs: [get]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {namespace: %[1]s, name: herds}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: herds}
subjects: [{kind: ServiceAccount, namespace: trimtab-system, name: trimtab-webhook}]`, r.namespace)))
	clustertest.Eventually(t, "the permission", func() error {
		review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
			User:               "system:serviceaccount:trimtab-system:trimtab-webhook",
			ResourceAttributes: &authorizationv1.ResourceAttributes{Namespace: r.namespace, Verb: "get", Group: "example.com", Resource: "herds"},
		}}
		if status := must(r.client.AuthorizationV1().SubjectAccessReviews().Create(t.Context(), review, metav1.CreateOptions{}))(t).Status; !status.Allowed {
			return fmt.Errorf("the review says %+v", status)
		}
		return nil
	})
	r.webhook()

	const picky = "{matchExpressions: [{key: queue, operator: DoesNotExist}]}"
	both := keys{"applicationId": "shop", "queue": "root.shop"}
	for _, tc := range []struct {
		kind, plural, name, selector string
		want                         keys
	}{
		{"Herd", "herds", "picky", picky, keys{"applicationId": "shop"}},
		{"Herd", "herds", "other-shape", "some text", both},
		{"Flock", "flocks", "not-permitted", picky, both},
	} {
		r.same("the labels of "+tc.name, tc.want, r.create(r.controlledBy(tc.kind, tc.plural, tc.name, tc.selector)).Labels)
	}
}
