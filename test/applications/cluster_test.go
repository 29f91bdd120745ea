package applications

import (
	"errors"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/trimtab-dev/trimtab/config"
	"github.com/trimtab-dev/trimtab/pkg/localcluster"
	"github.com/trimtab-dev/trimtab/pkg/localcluster/clustertest"
)

// bare has no garbage collector, so what that would race the controller for stays as a test leaves it.
func bare(t testing.TB) *rig {
	return newRig(t, clustertest.Shared(t, localcluster.Options{NoControllers: true}))
}

// uninstall removes one shipped object until the test ends, or the result is called.
func (r *rig) uninstall(apiVersion, kind, name string) (restore func()) {
	obj := r.parse("", `{apiVersion: %s, kind: %s, metadata: {name: %s}}`, apiVersion, kind, name)
	r.delete(obj)
	r.awaitGone(obj)
	restore = func() {
		r.install(config.Required)
		r.install(config.Optional)
	}
	r.Cleanup(restore)
	return restore
}

func TestReferencesLeftFromBeforeTheStart(t *testing.T) {
	r := bare(t)
	ns, elsewhere := r.trusted(), r.namespace()
	app, off := r.create(ns, sigApp, "shop", adoptConfigMaps), r.create(ns, sigApp, "plain", `componentKinds: [{group: v1, kind: ConfigMap}]`)
	ours, earlier, deleted, managed := referenceTo(app), referenceTo(app), referenceTo(app), referenceTo(off)
	earlier.UID, deleted.UID, deleted.Name, managed.Controller = "earlier", "deleted", "deleted", new(true)
	r.patch(app, `{metadata: {ownerReferences: [{apiVersion: app.k8s.io/v1beta1, kind: Application, name: shop, uid: `+string(ours.UID)+`}]}}`)
	const unlabelled = `{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}}`
	released := []object{
		app,
		r.owned(ns, unlabelled, "unlabelled", ours),
		r.owned(ns, unlabelled, "owned-twice", ours, referenceTo(off)),
		r.owned(ns, deployment, "kind-not-listed", ours),
		r.owned(elsewhere, configMap, "other-namespace", ours),
		r.owned("", clusterRole, ns+"-one", ours),
		r.owned("", clusterRole, ns+"-earlier", earlier),
		r.owned("", clusterRole, ns+"-several", deleted, ours),
	}
	left := []object{
		r.owned(ns, configMap, "settled", ours),
		r.owned(ns, unlabelled, "controlled", managed),
		// Somebody deleted these owners, and that deletion is theirs to have.
		r.owned(ns, unlabelled, "of-a-deleted-one", deleted),
		r.owned(ns, unlabelled, "of-an-earlier-one", earlier),
	}
	saved := r.owned(ns, configMap, "saved", earlier)

	r.start()
	r.awaitOwners(saved, app)
	for _, obj := range released {
		r.awaitOwners(obj)
	}
	r.await(app, "2/2", "Ready=True", "Adopted=True")
	r.await(off, "2/2", "Adopted=absent")
	r.wantUntouched(left...)
}

func TestKindsComeBreakAndGo(t *testing.T) {
	r := bare(t)
	r.start()
	ns := r.namespace()
	r.create(ns, configMap, "settings")
	inferred := r.create(ns, trimtabApp, "inferred", "")
	named := r.create(ns, trimtabApp, "named", "kinds: [{group: example.com, kind: Widget}]")
	sig := r.create(ns, sigApp, "sig", "componentKinds: [{group: example.com/v1, kind: Widget}, {group: core, kind: ConfigMap}]")
	r.await(inferred, "1/1", "Ready=True")
	r.await(named, "0/0", "Ready=False/KindNotServed")
	r.await(sig, "1/1", "Ready=True", "KindsResolved=False/UnresolvedKinds")

	definition := r.create("", crd, "example.com", "Widget", "widgets")
	r.create(ns, widget, "widget")
	healthy := func() {
		r.await(inferred, "2/2", "Ready=True")
		r.await(named, "1/1", "Ready=True")
		r.await(sig, "2/2", "Ready=True", "KindsResolved=True")
	}
	healthy()

	// The group is handed to a Service that does not exist.
	service := r.parse("", `{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1.example.com}}`)
	r.patch(service, `{metadata: {labels: null}, spec: {service: {namespace: `+ns+`, name: absent}}}`)
	r.wantMessage(r.await(inferred, "1/2", "Ready=False/MembersNotReady"), "Ready", "Widget", "unavailable")
	r.await(named, "0/1", "Ready=False/APIUnavailable")
	r.await(sig, "1/2", "Ready=Unknown/ComponentsReadyUnknown", "Error=True")
	other := r.namespace()
	r.create(other, configMap, "settings")
	r.wantMessage(r.await(r.create(other, trimtabApp, "bystander", ""), "1/1", "Ready=True"), "MembersVisible", "example.com")

	r.patch(service, `{spec: {service: null}}`)
	healthy()

	r.delete(definition)
	r.delete(service)
	r.await(inferred, "1/1", "Ready=True")
	r.await(named, "0/0", "Ready=False/KindNotServed")
}

func TestWithoutTheOwnerReferenceRole(t *testing.T) {
	r := bare(t)
	restore := r.uninstall("rbac.authorization.k8s.io/v1", "ClusterRole", "trimtab-owner-references")
	ns := r.trusted()
	member, app := r.create(ns, configMap, "member"), r.create(ns, sigApp, "shop", adoptConfigMaps)
	r.start()
	r.wantMessage(r.await(app, "1/1", "Ready=True", "Adopted=False/ControllerForbidden"), "Adopted", "trimtab-owner-references")
	r.wantUntouched(member)
	restore()
	r.awaitOwners(member, app)
}

func TestWithoutTheWildcardRead(t *testing.T) {
	r := bare(t)
	restore := r.uninstall("rbac.authorization.k8s.io/v1", "ClusterRole", "trimtab-read-all")
	// Charts and Targets bring their own right to read Secrets.
	r.uninstall("rbac.authorization.k8s.io/v1", "ClusterRole", "trimtab-chart-secrets")
	r.uninstall("rbac.authorization.k8s.io/v1", "ClusterRole", "trimtab-placement-secrets")
	r.grant("", account("trimtab-system", "trimtab-controller"), `{apiGroups: [""], resources: [configmaps], verbs: [list, watch]}`)
	ns := r.trusted()
	r.create(ns, configMap, "settings")
	inferred, named := r.create(ns, trimtabApp, "inferred", ""), r.create(ns, trimtabApp, "named", "kinds: [{kind: ConfigMap}]")
	sig := r.create(ns, sigApp, "sig", `addOwnerRef: true, componentKinds: [{group: v1, kind: Secret}]`)
	password := r.owned(ns, secret, "password", referenceTo(sig))
	r.start()
	r.await(named, "1/1", "Ready=True")
	r.wantMessage(r.await(inferred, "1/1", "Ready=False/ControllerForbidden"), "Ready", "trimtab-read-all")
	r.wantMessage(r.await(sig, "0/0", "Ready=Unknown/ComponentsReadyUnknown"), "Error", "secrets", "trimtab-read-all")
	restore()
	r.await(inferred, "2/2", "Ready=True")
	r.await(sig, "1/1", "Ready=True", "Error=False/NoError")
	r.wantUntouched(password)
}

func TestTheSIGCRDIsOptional(t *testing.T) {
	r := bare(t)
	const name = "applications.app.k8s.io"
	r.uninstall("apiextensions.k8s.io/v1", "CustomResourceDefinition", name)
	p := r.start() // It waits for the process to be ready.

	// As in the first releases of that API: no schema, and no status subresource, so each status makes a generation.
	earliest := r.parse("", strings.Replace(crd, "name: v1,", "name: v1beta1,", 1), "app.k8s.io", "Application", "applications")
	earliest.SetAnnotations(map[string]string{"api-approved.kubernetes.io": "unapproved"})
	r.store(earliest)
	r.Cleanup(func() {
		p.stop()
		r.delete(earliest)
		r.awaitGone(earliest)
	})
	ns := r.trusted()
	member, app := r.create(ns, configMap, "member"), r.create(ns, sigApp, "shop", adoptConfigMaps)
	r.awaitOwners(member, app)
	clustertest.Eventually(t, "the status", func() error {
		app = r.get(app)
		if count, _, _ := unstructured.NestedString(app.Object, "status", "componentsReady"); count != "1/1" {
			return errors.New("the count is " + count)
		}
		return nil
	})
	r.delete(member)
	clustertest.Eventually(t, "the member to be missed", func() error {
		if state, _ := condition(r.get(app), "Ready"); state != "False/NoComponents" {
			return errors.New("the state is " + state)
		}
		return nil
	})
	if runs := r.get(app).GetGeneration() - app.GetGeneration(); runs != 1 {
		t.Errorf("one change cost %d status writes", runs)
	}
}
