package apiserver_test

import (
	"fmt"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/apiserver"
)

func TestRBACAgreesWithTheRealServer(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	roles, bindings := p.in("apis/rbac.authorization.k8s.io/v1/roles"), p.in("apis/rbac.authorization.k8s.io/v1/rolebindings")
	maps, secrets, user := p.in("api/v1/configmaps"), p.in("api/v1/secrets"), apiserver.ServiceAccountUser(p.ns, "robot")
	as := func(o op) op {
		o.as = user
		return o
	}
	p.expect(403, as(get(maps)))
	p.expect(200, as(get("/apis/apps")))
	p.expect(201, post(roles, `{kind: Role, metadata: {name: r}, rules: [
{apiGroups: [""], resources: [configmaps], verbs: [get, list, create, patch]},
{apiGroups: [""], resources: [secrets], verbs: [get, list, patch], resourceNames: [mine]},
{apiGroups: ["*"], resources: ["*/status"], verbs: [get]},
{apiGroups: [rbac.authorization.k8s.io], resources: [roles, rolebindings], verbs: [create]}]}`))
	p.expect(201, post(bindings, `{kind: RoleBinding, metadata: {name: b}, roleRef: {kind: Role, name: r}, subjects: [{kind: ServiceAccount, name: robot}]}`))
	same(t, "once bound", 200, p.converge(as(get(maps)), codeOnly).Code)

	const owner = `{apiVersion: example.com/v1, kind: Unheard, name: o, uid: o}`
	for _, row := range []struct {
		code int
		op
	}{
		{201, post(maps, `{kind: ConfigMap, metadata: {name: a, ownerReferences: [`+owner+`]}}`)},
		{403, post(maps, `{kind: ConfigMap, metadata: {name: b, ownerReferences: [{apiVersion: v1, kind: Secret, name: o, uid: o, blockOwnerDeletion: true}]}}`)},
		{403, mergePatch(maps+"/a", `{"metadata":{"ownerReferences":null}}`)},
		{403, op{method: "DELETE", path: maps + "/a"}},
		{403, get("/api/v1/configmaps")},
		{403, get("/api/v1/namespaces/default/configmaps")},
		{404, get(secrets + "/mine")},
		{403, get(secrets + "/theirs")},
		{403, get(secrets)},
		{200, get(secrets + "?fieldSelector=metadata.name%3Dmine")},
		{403, op{method: "PATCH", path: secrets + "/mine?fieldManager=m", contentType: string(types.ApplyPatchType), body: `{apiVersion: v1, kind: Secret, metadata: {name: mine}}`}},
		{404, get(p.in("api/v1/pods") + "/p/status")},
		{403, get(p.in("api/v1/pods") + "/p")},
		{201, post(roles, `{kind: Role, metadata: {name: less}, rules: [{apiGroups: [""], resources: [configmaps], verbs: [get]}]}`)},
		{403, post(roles, `{kind: Role, metadata: {name: more}, rules: [{apiGroups: [""], resources: [configmaps], verbs: [delete]}]}`)},
		{201, post(bindings, `{kind: RoleBinding, metadata: {name: less}, roleRef: {kind: Role, name: less}}`)},
		{403, post(bindings, `{kind: RoleBinding, metadata: {name: more}, roleRef: {kind: ClusterRole, name: cluster-admin}}`)},
	} {
		if row.code == 201 && row.path == bindings { // the real authorizer learns of the new Role through a cache
			probe := as(row.op)
			probe.path += "?dryRun=All"
			p.converge(probe, codeOnly)
		}
		p.expect(row.code, as(row.op))
	}
	for verb, want := range map[string]bool{"list": true, "delete": false} {
		attributes := fmt.Sprintf(`resourceAttributes: {namespace: %s, resource: configmaps, verb: %s}`, p.ns, verb)
		for _, review := range []op{
			as(post("/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", `{kind: SelfSubjectAccessReview, spec: {`+attributes+`}}`)),
			post("/apis/authorization.k8s.io/v1/subjectaccessreviews", `{kind: SubjectAccessReview, spec: {user: "`+user+`", `+attributes+`}}`),
		} {
			allowed := func(a answer) any { return field(a.Body, "status", "allowed") }
			same[any](t, review.body, want, allowed(p.converge(review, allowed)))
		}
	}
}

func TestImpersonationNeedsTheRightAndFollowsAggregation(t *testing.T) {
	s := apiserver.New(apiserver.Options{})
	config := s.Config(apiserver.Client{User: apiserver.ServiceAccountUser("system", "controller")})
	config.Impersonate.UserName = apiserver.ServiceAccountUser("shop", "deployer")
	reviews := must(kubernetes.NewForConfig(config)).AuthenticationV1().SelfSubjectReviews()
	for _, text := range []string{
		`kind: ClusterRoleBinding, metadata: {name: b}, roleRef: {kind: ClusterRole, name: whole}, subjects: [{kind: Group, name: "system:serviceaccounts:system"}]`,
		`kind: ClusterRole, metadata: {name: whole}, aggregationRule: {clusterRoleSelectors: [{matchLabels: {part: "yes"}}]}`,
		`kind: ClusterRole, metadata: {name: part, labels: {part: "yes"}}, rules: [{apiGroups: [""], resources: [serviceaccounts], verbs: [impersonate]}]`,
	} {
		if _, err := reviews.Create(t.Context(), &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{}); !apierrors.IsForbidden(err) {
			t.Fatalf("before %s: got %v, want Forbidden", text, err)
		}
		must(s.Seed(parse(`{apiVersion: rbac.authorization.k8s.io/v1, ` + text + `}`)))
	}
	same(t, "user", authenticationv1.UserInfo{
		Username: "system:serviceaccount:shop:deployer",
		Groups:   []string{"system:serviceaccounts", "system:serviceaccounts:shop", "system:authenticated"},
	}, must(reviews.Create(t.Context(), &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})).Status.UserInfo)
}
