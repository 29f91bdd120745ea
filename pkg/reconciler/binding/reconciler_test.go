package binding_test

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	it "github.com/trimtab-dev/trimtab/internal/app/delivery/deliverytest"
	"github.com/trimtab-dev/trimtab/internal/app/revision"
	"github.com/trimtab-dev/trimtab/internal/render"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
	"github.com/trimtab-dev/trimtab/pkg/reconciler/application"
	"github.com/trimtab-dev/trimtab/pkg/reconciler/binding"
	rt "github.com/trimtab-dev/trimtab/pkg/reconcilertest"
)

func options(explore bool) rt.Options {
	o := it.Options("300-crd-placement.yaml", "300-crd-target.yaml")
	o.Given, o.Explore = it.Given(), explore
	return o
}

func shop(text string) runtime.Object { return it.Shop(it.Says("web", text), "bindingsOnly: true") }

func bind(name, spec string) runtime.Object {
	return it.Trimtab("ApplicationBinding", name, "spec: {application: shop, "+spec+"}")
}

// pinTo is the pin of shop(text), whatever cluster stores it.
func pinTo(number int, text string) string {
	app := &v1alpha1.Application{ObjectMeta: metav1.ObjectMeta{Name: "shop"}}
	err := yaml.Unmarshal([]byte("{serviceAccountName: deployer, bindingsOnly: true, components: ["+it.Says("web", text)+"]}"), &app.Spec)
	content, unfrozen := revision.Freeze(app, func(kind render.Kind, typ string) (render.Definition, error) {
		return render.Definition{Kind: kind, Namespace: "default", Name: typ, Template: it.NoteTemplate}, nil
	})
	if err := errors.Join(err, unfrozen); err != nil {
		panic(err)
	}
	return fmt.Sprintf("revision: shop-v%d-%s", number, content.Digest())
}

func is(name, reason, fields string) runtime.Object {
	return it.Ready("ApplicationBinding", name, reason, fields)
}

func shopIs(reason, fields string) runtime.Object {
	return it.Ready("Application", "shop", reason, fields)
}

// target is a Target that answers, with its Secret.
func target(name string) runtime.Object {
	return rt.YAML(fmt.Sprintf(`{apiVersion: v1, kind: Secret, metadata: {name: %s}, data: {kubeconfig: %s}}
---
{apiVersion: trimtab.dev/v1alpha1, kind: Target, metadata: {name: %[1]s}, spec: {kubeconfigSecretRef: {name: %[1]s}},
 status: {version: v1.36.3, conditions: [{type: Ready, status: "True"}]}}`, name, base64.StdEncoding.EncodeToString(rt.Kubeconfig(name))))
}

// placement has made its choice.
func placement(name, targets string) runtime.Object {
	return it.Trimtab("Placement", name, "spec: {}, status: {observedGeneration: 1, targets: ["+targets+"]}")
}

var (
	web = it.Note("prod-web", "")
	// renumbered waives what differs only in the numbers of snapshots.
	renumbered = rt.Waivers{rt.SurvivesCoalescing: "a spec that is never seen makes no snapshot"}
)

// recorded is shop("one") as the Application's controller leaves it, so that the faults are all the binding's.
func recorded(t *testing.T) runtime.Object {
	const spec = `{"serviceAccountName": "deployer", "bindingsOnly": true, "components": [{"name": "web", "type": "note", "properties": {"text": "one"}}]}`
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, err := fmt.Fprintf(w, `{"application": "shop", "revision": "shop-v1", "number": 1, "spec": %s,
  "definitions": {"ComponentDefinition": {"note": {"kind": "ComponentDefinition", "namespace": "default", "name": "note", "template": %q}}}}`, spec, it.NoteTemplate)
	if err := errors.Join(err, w.Close()); err != nil {
		t.Fatal(err)
	}
	return rt.YAML(fmt.Sprintf(`{apiVersion: trimtab.dev/v1alpha1, kind: Application, metadata: {name: shop}, spec: %s, status: {observedGeneration: 1, latestRevision: shop-v1}}
---
{apiVersion: apps/v1, kind: ControllerRevision, revision: 1, data: {format: 1, gzip: %q}, metadata: {name: shop-v1,
  labels: {revisions.trimtab.dev/kind: Application, revisions.trimtab.dev/owner: shop, revisions.trimtab.dev/number: "1"}}}`,
		spec, base64.StdEncoding.EncodeToString(packed.Bytes())))
}

func TestUnderFaults(t *testing.T) {
	t.Parallel()
	rt.Table{{
		Name:   "moves to another namespace",
		Given:  rt.Objects{recorded(t), bind("prod", ""), it.Permissions("far"), it.Grant("far")},
		Steps:  rt.Steps{rt.Apply(bind("prod", "namespace: far"))},
		Want:   rt.Objects{it.Note("far/prod-web", "one"), is("prod", "", "")},
		Expect: rt.Expectations{rt.Absent(web)},
		Waive:  renumbered,
	}, {
		Name:   "delivers to a cluster, and cleans up there",
		Given:  rt.Objects{recorded(t), bind("prod", "placement: eu"), target("east"), placement("eu", "east"), rt.In("east", it.Note("unrelated", "mine"))},
		Steps:  rt.Steps{rt.Has(rt.In("east", it.Note("prod-web", "one")), is("prod", "", "clusters: [{name: east, status: Ready}]")), rt.Delete(bind("prod", ""))},
		Want:   rt.Objects{rt.In("east", it.Note("unrelated", "mine"))},
		Expect: rt.Expectations{rt.Absent(web, rt.In("east", web), bind("prod", ""))},
	}}.With(options(true)).Run(t, binding.Controller)
}

func TestBindings(t *testing.T) {
	t.Parallel()
	volume := it.Shop(`{name: db, type: claim}`, "bindingsOnly: true")
	claim := func(name, rest string) runtime.Object {
		return it.Object("v1", "PersistentVolumeClaim", "name: "+name, rest)
	}
	claims := it.Definition("claim", `output: {apiVersion: "v1", kind: "PersistentVolumeClaim", metadata: annotations: "trimtab.dev/prune": "enabled",
spec: {accessModes: ["ReadWriteOnce"], resources: requests: storage: "1Gi"}}`, "")
	slow := func(finalizers string) runtime.Object {
		return it.Object("v1", "ConfigMap", "namespace: far, name: slow, finalizers: "+finalizers, "")
	}
	const bound = "status: {phase: Bound}"
	rt.Table{{
		Name:  "under bindingsOnly the Application is as ready as its bindings",
		Given: rt.Objects{it.Shop(it.Says("web", "one"), "")},
		Steps: rt.Steps{
			rt.Has(it.Note("shop-web", "one")), rt.Apply(shop("one")), rt.Has(it.Note("shop-web", "one"), shopIs("Moving", "")),
			rt.Apply(bind("prod", "overrides: [{component: web, instanceName: shop-web}]")), rt.Has(is("prod", "ObjectExists", ""), shopIs("Moving", "")),
			rt.Apply(bind("staging", ""), bind("prod", "overrides: [{component: web, properties: {text: mine}}]")), rt.Absent(it.Note("shop-web", "")),
			rt.Has(it.Note("staging-web", "one"), it.Note("prod-web", "mine"), shopIs("", "componentsReady: 2/2")),
			rt.Restart(), rt.Writes(),
			rt.Apply(bind("prod", "overrides: [{component: wbe, disable: true}]")),
			rt.Has(it.Note("prod-web", "mine"), is("prod", "InvalidOverride", "members: [{name: prod-web, status: Ready}]"), shopIs("MembersNotReady", "")),
			rt.Delete(bind("prod", "")),
		},
		Want:   rt.Objects{it.Note("staging-web", "one"), shopIs("", "componentsReady: 1/1")},
		Expect: rt.Expectations{rt.Absent(web)},
	}, {
		Name:  "is suspended by itself or by its Application",
		Given: rt.Objects{shop("one"), bind("staging", ""), bind("prod", "")},
		Steps: rt.Steps{
			rt.Apply(bind("prod", "suspend: true")), rt.Apply(it.Note("prod-web", "by-hand")), rt.Has(is("prod", "", "")),
			rt.Apply(shop("two")), rt.Has(it.Note("staging-web", "two"), it.Note("prod-web", "by-hand"), is("prod", "Suspended", "")),
			rt.Apply(it.Shop(it.Says("web", "three"), "bindingsOnly: true, suspend: true")), rt.Apply(bind("prod", "")),
			rt.Has(it.Note("staging-web", "two"), it.Note("prod-web", "by-hand"), is("staging", "Suspended", "")),
			rt.Apply(shop("three")),
		},
		Want: rt.Objects{it.Note("staging-web", "three"), it.Note("prod-web", "three"), shopIs("", "")},
	}, {
		Name:  "a pin ignores edits, even those that do not render",
		Given: rt.Objects{shop("one"), bind("staging", ""), bind("prod", pinTo(1, "one"))},
		Steps: rt.Steps{
			rt.Apply(shop("two")), rt.Has(it.Note("staging-web", "two")),
			rt.Apply(it.Definition("note", strings.Replace(it.NoteTemplate, "parameter.text", "parameter.txet", 1), "")),
			rt.Has(is("staging", "InvalidTemplate", "currentRevision: shop-v2")),
			rt.Apply(it.Shop("{name: web, type: later}", "bindingsOnly: true")), rt.Has(is("staging", "DefinitionNotFound", "")),
			rt.Delete(web), rt.Has(it.Note("prod-web", "one"), is("prod", "", "currentRevision: shop-v1")),
			rt.Apply(bind("prod", "revision: shop-v9")), rt.Has(it.Note("prod-web", "one"), is("prod", "RevisionNotFound", "")),
			rt.Apply(bind("prod", pinTo(2, "two"))),
		},
		Want: rt.Objects{it.Note("staging-web", "two"), it.Note("prod-web", "two"), is("prod", "", "currentRevision: shop-v2")},
	}, {
		Name:  "outlives its Application, and a pin never follows the next of that name",
		Given: rt.Objects{shop("one"), bind("staging", ""), bind("prod", pinTo(1, "one"))},
		Steps: rt.Steps{
			rt.Delete(shop("one")), rt.Has(is("prod", "ApplicationNotFound", "members: [{name: prod-web, status: Ready}]")),
			rt.Apply(it.Shop("", "")), rt.Has(it.Note("staging-web", "one"), is("staging", "NoComponents", "")),
			rt.Apply(shop("two")),
		},
		Want: rt.Objects{it.Note("staging-web", "two"), it.Note("prod-web", "one"), is("prod", "RevisionNotFound", "")},
	}, {
		Name:  "a new instance name takes over once it is healthy",
		Given: rt.Objects{claims, volume, bind("prod", "")},
		Steps: rt.Steps{
			rt.Apply(bind("prod", "overrides: [{component: db, instanceName: data}]")),
			rt.Has(claim("prod-db", ""), is("prod", "Moving", "")), rt.SetStatus(claim("data", bound)),
		},
		Want:   rt.Objects{is("prod", "", "")},
		Expect: rt.Expectations{rt.Absent(claim("prod-db", ""))},
	}, {
		Name:  "a cluster is left once another is healthy",
		Given: rt.Objects{claims, volume, bind("prod", ""), target("east"), target("west"), placement("eu", "east"), placement("us", "west")},
		Steps: rt.Steps{
			rt.Apply(bind("prod", "placement: eu")), rt.Has(claim("prod-db", "")),
			rt.SetStatus(rt.In("east", claim("prod-db", bound))), rt.Absent(claim("prod-db", "")),
			rt.Apply(bind("prod", "placement: us")), rt.Has(rt.In("east", claim("prod-db", ""))),
			rt.SetStatus(rt.In("west", claim("prod-db", bound))), rt.Absent(rt.In("east", claim("prod-db", ""))),
			rt.Apply(bind("prod", "")), rt.Has(rt.In("west", claim("prod-db", ""))),
			rt.SetStatus(claim("prod-db", bound)),
		},
		Want:   rt.Objects{is("prod", "", "clusters: [{name: local}]")},
		Expect: rt.Expectations{rt.Absent(rt.In("west", claim("prod-db", "")))},
	}, {
		Name:  "a Placement that is missing changes nothing, and a cluster that is down delays no other",
		Given: rt.Objects{shop("one"), bind("prod", "placement: eu"), target("east"), target("west"), placement("eu", "east, west")},
		Steps: rt.Steps{
			rt.Restart(), rt.Writes(),
			rt.Delete(placement("eu", "")), rt.Apply(shop("two")),
			rt.Has(rt.In("east", it.Note("prod-web", "one")), is("prod", "NotPlaced", "members: [{cluster: east, status: Ready}, {cluster: west, status: Ready}]")),
			rt.Delete(it.Object("v1", "Secret", "name: east", "")), rt.Apply(placement("eu", "")), rt.SetStatus(placement("eu", "east, west")),
		},
		Want: rt.Objects{
			rt.In("east", it.Note("prod-web", "one")), rt.In("west", it.Note("prod-web", "two")),
			is("prod", "ClusterUnavailable", "currentRevision: shop-v1, clusters: [{name: east, status: Unknown}, {name: west, status: Ready}]"),
		},
	}, {
		Name: "outlasts its namespace",
		Given: rt.Objects{
			shop("one"), bind("prod", "placement: eu, namespace: far"), target("east"), placement("eu", "east"), rt.In("east", slow("[example.com/slow]")),
		},
		Steps: rt.Steps{
			rt.Delete(rt.In("east", it.Object("v1", "Namespace", "name: far", ""))), rt.Has(is("prod", "NamespaceTerminating", "")),
			rt.Apply(rt.In("east", slow("[]"))),
		},
		Want: rt.Objects{is("prod", "NamespaceNotFound", "")},
	}, {
		Name:  "waits for its namespace on a Target",
		Given: rt.Objects{shop("one"), bind("prod", "placement: eu, namespace: later"), target("east"), placement("eu", "east")},
		Steps: rt.Steps{rt.Has(is("prod", "NamespaceNotFound", "")), rt.Apply(rt.In("east", it.Object("v1", "Namespace", "name: later", "")))},
		Want:  rt.Objects{is("prod", "", "members: [{cluster: east, namespace: later, name: prod-web}]")},
	}}.With(options(false)).Run(t, application.Controller, binding.Controller)
}
