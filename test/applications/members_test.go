package applications

import (
	"fmt"
	"strings"
	"testing"

	"github.com/trimtab-dev/trimtab/pkg/localcluster"
	"github.com/trimtab-dev/trimtab/pkg/localcluster/clustertest"
)

func TestReadinessFollowsRealWorkloads(t *testing.T) {
	r := newRig(t, clustertest.Start(t, localcluster.Options{}))
	p, ns := r.start(), r.namespace()
	app := r.create(ns, trimtabApp, "shop", "")
	r.await(app, "0/0", "Ready=False/NoMembers")

	// The ReplicaSet and the Pod carry the label too.
	web, settings := r.create(ns, deployment, "web"), r.create(ns, configMap, "settings")
	r.await(app, "2/2", "Ready=True")

	r.patch(web, `{spec: {template: {metadata: {annotations: {`+localcluster.FailAnnotation+`: "true"}}}}}`)
	r.wantMessage(r.await(app, "1/2", "Ready=False/MembersNotReady"), "Ready", "Deployment "+ns+"/web")

	r.patch(web, `{spec: {template: {metadata: {annotations: null}}}}`)
	r.await(app, "2/2", "Ready=True")

	r.delete(app)
	if got := r.get(settings); got.GetResourceVersion() != settings.GetResourceVersion() {
		t.Errorf("a member was written to: %v", got)
	}
	for _, request := range p.sent() {
		if !strings.HasPrefix(request, "GET ") && !strings.HasSuffix(request, "/applications/shop/status") {
			t.Errorf("unexpected write: %s", request)
		}
	}
}

func TestOtherNamespacesNeedTheAccountsRights(t *testing.T) {
	r := shared(t)
	r.start()
	ns, data := r.namespace(), r.namespace()
	r.create(ns, configMap, "own")
	app := r.create(ns, trimtabApp, "shop", "serviceAccountName: reader, namespaces: ["+data+"]")
	empty := r.await(app, "1/1", "Ready=False/AccessDenied")
	r.wantMessage(empty, "Ready", "ServiceAccount "+ns+"/reader", "namespace "+data)

	// Neither what appears there, nor the permissions of another account, may show.
	r.create(data, configMap, "settings")
	r.create(data, secret, "password")
	r.grant(data, account(ns, "default"), `{apiGroups: ["*"], resources: ["*"], verbs: [list]}`)
	r.await(r.create(ns, trimtabApp, "witness", "namespaces: ["+data+"]"), "3/3", "Ready=True")
	r.wantUntouched(empty)

	binding := r.grant(data, account(ns, "reader"), `{apiGroups: [""], resources: [configmaps], verbs: [list]}`)
	if status := fmt.Sprint(r.await(app, "2/2", "Ready=True", "MembersVisible=True/KindsLeftOut").Object["status"]); strings.Contains(status, "password") {
		t.Errorf("the status reveals a Secret: %s", status)
	}

	r.patch(app, `{spec: {kinds: [{kind: ConfigMap}, {kind: Secret}]}}`)
	r.wantMessage(r.await(app, "2/2", "Ready=False/AccessDenied"), "Ready", "may not list secrets in namespace "+data)

	r.delete(binding)
	r.await(app, "1/1", "Ready=False/AccessDenied")
}

func TestClusterScopeNeedsTheAccountsRights(t *testing.T) {
	r := shared(t)
	r.start()
	ns := r.namespace()
	r.create("", clusterRole, ns)
	app := r.create(ns, trimtabApp, "shop", "clusterScoped: true")
	r.wantMessage(r.await(app, "0/0", "Ready=False/AccessDenied"), "Ready", "at cluster scope")

	r.grant("", `{kind: Group, name: "system:serviceaccounts:`+ns+`"}`, `{apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles], verbs: [list]}`)
	r.await(app, "1/1", "Ready=True")

	r.patch(app, `{spec: {clusterScoped: false}}`)
	r.await(app, "0/0", "Ready=False/NoMembers")
}

func TestACycleAcrossBothAPIsFollowsItsOneRealMember(t *testing.T) {
	r := shared(t)
	r.start()
	ns := r.namespace()
	const link = `{apiVersion: %s, kind: Application, metadata: {name: %s, labels: {in: %s}}, spec: {selector: {matchLabels: {in: %[2]s}}, %[4]s}}`
	a := r.create(ns, link, "trimtab.dev/v1alpha1", "a", "c", "")
	b := r.create(ns, link, "trimtab.dev/v1alpha1", "b", "a", "")
	c := r.create(ns, link, "app.k8s.io/v1beta1", "c", "b", "componentKinds: [{group: trimtab.dev, kind: Application}]")
	for _, app := range []object{a, b, c} {
		r.await(app, "1/1", "Ready=True")
	}

	web := r.create(ns, deployment, "web")
	r.patch(web, `{metadata: {labels: {in: a}}}`)
	r.await(c, "0/1", "Ready=False/ComponentsNotReady")
	r.await(b, "0/1", "Ready=False/MembersNotReady")
	r.await(a, "1/2", "Ready=False/MembersNotReady")

	r.patch(web, rolledOut, "status")
	r.await(a, "2/2", "Ready=True")
	r.await(c, "1/1", "Ready=True")
	r.await(b, "1/1", "Ready=True")
}
