package applications

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/trimtab-dev/trimtab/pkg/localcluster/clustertest"
)

const (
	adoptConfigMaps = `addOwnerRef: true, componentKinds: [{group: v1, kind: ConfigMap}]`
	mayDeleteAll    = `{apiGroups: ["*"], resources: ["*"], verbs: [delete]}`
)

func referenceTo(owner object) metav1.OwnerReference {
	return metav1.OwnerReference{APIVersion: owner.GetAPIVersion(), Kind: owner.GetKind(), Name: owner.GetName(), UID: owner.GetUID()}
}

// owned creates an object that already has owners.
func (r *rig) owned(namespace, manifest, name string, refs ...metav1.OwnerReference) object {
	r.Helper()
	obj := r.parse(namespace, manifest, name)
	obj.SetOwnerReferences(refs)
	return r.store(obj)
}

func (r *rig) awaitOwners(obj object, owners ...object) {
	r.Helper()
	clustertest.Eventually(r.TB, "the owners of "+obj.GetName(), func() error {
		refs := r.get(obj).GetOwnerReferences()
		if !slices.EqualFunc(refs, owners, func(ref metav1.OwnerReference, owner object) bool { return ref.UID == owner.GetUID() }) {
			return fmt.Errorf("it has %v, want %d others", refs, len(owners))
		}
		return nil
	})
}

// wantUntouched is for after a status that proves that the controller has judged the objects.
func (r *rig) wantUntouched(objects ...object) {
	r.Helper()
	for _, obj := range objects {
		if live := r.get(obj); live.GetResourceVersion() != obj.GetResourceVersion() {
			r.Errorf("%s %s was written to, and has the owners %v", obj.GetKind(), obj.GetName(), live.GetOwnerReferences())
		}
	}
}

// collect deletes an Application and waits until the garbage collector has dealt with what it owned.
func (r *rig) collect(app object) {
	r.Helper()
	r.must(r.client(app).Delete(r.Context(), app.GetName(), metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationForeground)}))
	r.awaitGone(app)
}

// trusted returns a namespace whose default ServiceAccount may delete anything in it.
func (r *rig) trusted() string {
	ns := r.namespace()
	r.grant(ns, account(ns, "default"), mayDeleteAll)
	return ns
}

func TestAdoption(t *testing.T) {
	listed := shared(t).namespace()
	shared(t).start("--adopt-namespaces=elsewhere, " + listed)
	run := func(name string, test func(*rig)) { t.Run(name, func(t *testing.T) { test(shared(t)) }) }

	run("a delete destroys only what the old rule resolved", func(r *rig) {
		neighbour := r.create(r.namespace(), configMap, "neighbour")
		settings, password := r.create(listed, configMap, "settings"), r.create(listed, secret, "password")
		unselected := r.create(listed, `{apiVersion: v1, kind: ConfigMap, metadata: {name: unselected}}`)
		role := r.create("", clusterRole, listed)
		r.grant("", account(listed, "default"), `{apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles], verbs: [list, delete]}`)
		app := r.create(listed, sigApp, "shop", `addOwnerRef: true, componentKinds: [{group: v1, kind: ConfigMap}, {group: core, kind: Secret},
			{group: rbac.authorization.k8s.io, kind: ClusterRole}, {group: app.k8s.io, kind: Application}]`)
		r.patch(app, `{metadata: {labels: {app: shop}}}`)
		r.wantMessage(r.await(app, "3/3", "Ready=True", "Error=False/NoError", "Adopted=True"), "Adopted", "Secret", "ClusterRole")
		r.awaitOwners(settings, app)
		r.awaitOwners(app)

		r.collect(app)
		r.awaitGone(settings)
		r.wantUntouched(password, unselected, neighbour, role)
	})

	run("only what the default ServiceAccount may delete", func(r *rig) {
		ns := r.namespace()
		app := r.create(ns, sigApp, "shop", adoptConfigMaps)
		legacy, first, second := r.owned(ns, configMap, "legacy", referenceTo(app)), r.create(ns, configMap, "first"), r.create(ns, configMap, "second")
		r.wantMessage(r.await(app, "3/3", "Ready=True", "Adopted=False/AdoptionNotAllowed"), "Adopted", "configmaps", "--adopt-namespaces")
		r.wantUntouched(legacy, first, second)

		r.grant(ns, account(ns, "default"), `{apiGroups: [""], resources: [configmaps], resourceNames: [first], verbs: [delete]}`)
		r.awaitOwners(first, app)
		r.wantUntouched(second)

		binding := r.grant(ns, `{kind: Group, name: "system:serviceaccounts:`+ns+`"}`, mayDeleteAll)
		r.await(app, "3/3", "Adopted=True")
		r.awaitOwners(second, app)

		r.delete(binding)
		r.await(app, "3/3", "Adopted=False/AdoptionNotAllowed")
		late := r.create(ns, configMap, "late")
		r.await(app, "4/4", "Ready=True")
		r.wantUntouched(late, legacy)
		r.awaitOwners(second, app)
	})

	run("never on an empty selector", func(r *rig) {
		ns := r.trusted()
		bystander := r.create(ns, configMap, "bystander")
		for i, selector := range []string{``, `selector: {},`, `selector: {matchLabels: {}, matchExpressions: []},`} {
			app := r.create(ns, `{apiVersion: app.k8s.io/v1beta1, kind: Application, metadata: {name: a%d}, spec: {%s %s}}`, i, selector, adoptConfigMaps)
			r.await(app, "0/0", "Ready=False/EmptySelector", "Adopted=False/EmptySelector")
			r.collect(app)
		}
		r.wantUntouched(bystander)
	})

	run("not what another controller made", func(r *rig) {
		ns := r.trusted()
		parent := r.create(ns, secret, "parent")
		ref := referenceTo(parent)
		ref.Controller = new(true)
		child := r.owned(ns, configMap, "child", ref)
		r.await(r.create(ns, sigApp, "shop", adoptConfigMaps), "1/1", "Adopted=True")
		r.wantUntouched(child)
	})

	for name, change := range map[string]struct{ app, member string }{
		"addOwnerRef is turned off": {app: `{spec: {addOwnerRef: false}}`},
		"the selector changes":      {app: `{spec: {selector: {matchExpressions: [{key: tier, operator: Exists}]}}}`},
		"the selector is emptied":   {app: `{spec: {selector: null}}`},
		"the kind is taken out":     {app: `{spec: {componentKinds: [{group: v1, kind: Secret}]}}`},
		"the label is removed":      {member: `{metadata: {labels: null}}`},
	} {
		run("released when "+name, func(r *rig) {
			ns := r.trusted()
			other := r.create(ns, `{apiVersion: v1, kind: ServiceAccount, metadata: {name: other}}`)
			alone, co := r.create(ns, configMap, "alone"), r.owned(ns, configMap, "co-owned", referenceTo(other))
			app := r.create(ns, sigApp, "shop", adoptConfigMaps)
			r.awaitOwners(alone, app)
			r.awaitOwners(co, other, app)
			if change.app != "" {
				r.patch(app, change.app)
			} else {
				r.patch(alone, change.member)
				r.patch(co, change.member)
			}
			r.awaitOwners(alone)
			r.awaitOwners(co, other)
			r.collect(app)
			r.awaitOwners(alone)
		})
	}

	run("one of two Applications lets go", func(r *rig) {
		ns := r.trusted()
		settings, first := r.create(ns, configMap, "settings"), r.create(ns, sigApp, "first", adoptConfigMaps)
		r.awaitOwners(settings, first)
		second := r.create(ns, sigApp, "second", adoptConfigMaps)
		r.awaitOwners(settings, first, second)
		r.patch(first, `{spec: {addOwnerRef: false}}`)
		r.awaitOwners(settings, second)
		r.await(first, "1/1", "Adopted=absent")
	})

	run("not released into the garbage collector's hands", func(r *rig) {
		ns := r.trusted()
		other := r.create(ns, `{apiVersion: v1, kind: ServiceAccount, metadata: {name: other, finalizers: [example.com/hold]}}`)
		settings, app := r.owned(ns, configMap, "settings", referenceTo(other)), r.create(ns, sigApp, "shop", adoptConfigMaps)
		r.awaitOwners(settings, other, app)
		r.delete(other)
		// The ServiceAccount cache shows the deletion once an Application that selects it does.
		r.patch(other, `{metadata: {labels: {app: shop}}}`)
		r.await(r.create(ns, sigApp, "witness", `componentKinds: [{group: v1, kind: ServiceAccount}]`), "0/1")
		r.patch(app, `{spec: {addOwnerRef: false}}`)
		r.await(app, "1/1", "Ready=True", "Adopted=False/ReleaseHeld")
		r.patch(other, `{metadata: {finalizers: null}}`)
		r.awaitOwners(settings)
	})

	run("an Application that is being deleted adopts nothing", func(r *rig) {
		ns := r.trusted()
		app := r.create(ns, sigApp, "shop", adoptConfigMaps)
		r.patch(app, `{metadata: {finalizers: [example.com/hold]}}`)
		r.await(app, "0/0")
		r.delete(app)
		late := r.create(ns, configMap, "late")
		r.await(r.create(ns, sigApp, "witness", `componentKinds: [{group: v1, kind: ConfigMap}]`), "1/1")
		r.patch(app, `{metadata: {finalizers: null}}`)
		r.awaitGone(app)
		r.wantUntouched(late)
	})
}

// once runs a user's action just before the controller's first request that matches, and returns when it has run.
func (r *rig) once(p *process, method, suffix string, trigger, action func()) {
	r.Helper()
	reached, resume := make(chan struct{}), make(chan struct{})
	hold := sync.OnceFunc(func() { close(reached); <-resume })
	p.intercept(func(req *http.Request) {
		if req.Method == method && strings.HasSuffix(req.URL.Path, suffix) {
			hold()
		}
	})
	defer close(resume)
	trigger()
	clustertest.Eventually(r.TB, method+" "+suffix, func() error {
		select {
		case <-reached:
			return nil
		default:
			return fmt.Errorf("the controller has sent only %v", p.sent())
		}
	})
	action()
}

func TestAdoptionRaces(t *testing.T) {
	p := shared(t).start("--workers=1")
	// With one worker, a later Application's status shows that the interrupted run has ended.
	run := func(name string, test func(r *rig, ns string, app, member object, adopt func())) {
		t.Run(name, func(t *testing.T) {
			r := shared(t)
			ns := r.trusted()
			app, member := r.create(ns, sigApp, "shop", `componentKinds: [{group: v1, kind: ConfigMap}]`), r.create(ns, configMap, "member")
			r.await(app, "1/1")
			test(r, ns, app, member, func() { r.patch(app, `{spec: {addOwnerRef: true}}`) })
			r.await(r.create(ns, sigApp, "witness", ""), "0/0")
			r.awaitOwners(member)
		})
	}
	orphan := func(r *rig, app object) {
		r.must(r.client(app).Delete(r.Context(), app.GetName(), metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationOrphan)}))
	}

	run("the label goes just before the patch", func(r *rig, _ string, app, member object, adopt func()) {
		var changed object
		r.once(p, http.MethodPatch, "/configmaps/member", adopt, func() {
			r.patch(member, `{metadata: {labels: null}}`)
			changed = r.get(member)
		})
		r.await(app, "0/0")
		r.wantUntouched(changed)
	})
	run("the Application is orphaned and created again behind the cache", func(r *rig, ns string, app, member object, adopt func()) {
		r.once(p, http.MethodGet, "/applications/shop", adopt, func() {
			orphan(r, app)
			r.awaitGone(app)
			r.create(ns, sigApp, "shop", `componentKinds: [{group: v1, kind: ConfigMap}]`)
		})
		r.await(app, "1/1")
		r.wantUntouched(member)
	})
	orphanBeforePatch := func(r *rig, app object, adopt func()) {
		r.patch(app, `{metadata: {finalizers: [example.com/hold]}}`)
		r.Cleanup(func() { r.patch(app, `{metadata: {finalizers: null}}`) })
		r.once(p, http.MethodPatch, "/configmaps/member", adopt, func() {
			orphan(r, app)
			clustertest.Eventually(r.TB, "the garbage collector to be done", func() error {
				if finalizers := r.get(app).GetFinalizers(); len(finalizers) > 1 {
					return fmt.Errorf("the finalizers are %v", finalizers)
				}
				return nil
			})
		})
	}
	run("the Application is orphaned just before the patch", func(r *rig, _ string, app, _ object, adopt func()) {
		orphanBeforePatch(r, app, adopt)
	})
	run("the same, and the reply to the patch is lost", func(r *rig, _ string, app, _ object, adopt func()) {
		p.loseReply.Store(true)
		orphanBeforePatch(r, app, adopt)
	})
	run("the reference moves before it is taken back", func(r *rig, ns string, app, member object, adopt func()) {
		r.patch(member, `{metadata: {labels: null}}`)
		r.await(app, "0/0")
		other := r.create(ns, secret, "other")
		moved := r.owned(ns, configMap, "moved", referenceTo(other))
		r.await(app, "1/1")
		r.patch(app, `{metadata: {finalizers: [example.com/hold]}}`)
		r.Cleanup(func() { r.patch(app, `{metadata: {finalizers: null}}`) })
		r.once(p, http.MethodPatch, "/configmaps/moved", adopt, func() {
			r.delete(app)
			p.intercept(func(req *http.Request) {
				if req.Method == http.MethodGet && strings.HasSuffix(req.URL.Path, ns+"/applications/shop") {
					const dropFirst = `[{"op":"remove","path":"/metadata/ownerReferences/0"}]`
					if _, err := r.client(moved).Patch(r.Context(), "moved", types.JSONPatchType, []byte(dropFirst), metav1.PatchOptions{}); err != nil {
						r.Error(err)
					}
					p.intercept(nil)
				}
			})
		})
		r.awaitOwners(moved)
	})
}
