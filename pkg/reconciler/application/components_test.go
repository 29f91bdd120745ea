package application_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	it "github.com/trimtab-dev/trimtab/internal/app/delivery/deliverytest"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
	"github.com/trimtab-dev/trimtab/pkg/reconciler/application"
	rt "github.com/trimtab-dev/trimtab/pkg/reconcilertest"
)

func shopIs(reason, fields string) runtime.Object {
	return it.Ready("Application", "shop", reason, fields)
}

func withComponents(explore bool) rt.Options {
	o := it.Options()
	o.Given, o.Explore = it.Given(), explore
	return o
}

// statusOfShop checks the status as text.
func statusOfShop(what string, holds func(status string) bool) rt.Expectation {
	return rt.Check(what, func(ctx context.Context, c *rt.Cluster) error {
		shop, err := rt.Get(ctx, c, &v1alpha1.Application{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "shop"}})
		if err != nil {
			return err
		}
		status, err := json.Marshal(shop.Status)
		if err == nil && !holds(string(status)) {
			return fmt.Errorf("the status is %s", status)
		}
		return err
	})
}

func says(text string) rt.Expectation {
	return statusOfShop("the status says "+text, func(status string) bool { return strings.Contains(status, text) })
}

// raw is a component that is the one object given.
func raw(name, object, rest string) string {
	return fmt.Sprintf("{name: %s, type: k8s-objects, properties: {objects: [%s]}, %s}", name, object, rest)
}

func volume(size string) string {
	return raw("db", "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: "+size+"}}}}", "")
}

func phase(phase string) rt.Action {
	return rt.SetStatus(object("v1", "PersistentVolumeClaim", "name: data", "status: {phase: "+phase+"}"))
}

func after(dependency, text, rest string) string {
	return fmt.Sprintf("{name: web, type: note, dependsOn: [%s], properties: {text: %s}, %s}", dependency, text, rest)
}

var terminating = &apierrors.StatusError{ErrStatus: metav1.Status{
	Status: metav1.StatusFailure, Code: http.StatusForbidden, Reason: metav1.StatusReasonForbidden,
	Details: &metav1.StatusDetails{Causes: []metav1.StatusCause{{Type: corev1.NamespaceTerminatingCause}}},
}}

// many makes enough objects for their render to be kept between reconciles.
const many = `import "list"
parameter: text: string
outputs: {for i in list.Range(0, 16, 1) {"n\(i)": {apiVersion: "v1", kind: "ConfigMap", metadata: name: "n\(i)", data: text: parameter.text}}}`

const noFinalizer = "name: shop, finalizers: null"

func TestComponentsUnderFaults(t *testing.T) {
	t.Parallel()
	rt.Table{{
		Name:  "changes, prunes, and lets go with the last component",
		Given: rt.Objects{it.Shop(it.Says("a", "one"), ""), it.Note("unrelated", "mine")},
		Steps: rt.Steps{
			rt.Has(it.Note("shop-a", "one"), shopIs("", "currentRevision: shop-v1, members: [{kind: ConfigMap, name: shop-a, component: a}]")),
			rt.Apply(it.Shop("", "")),
		},
		Want:   rt.Objects{it.Note("unrelated", "mine"), object("trimtab.dev/v1alpha1", "Application", noFinalizer, ""), shopIs("EmptySelector", "")},
		Expect: rt.Expectations{rt.Absent(it.Note("shop-a", ""))},
		Waive:  rt.Waivers{rt.SurvivesCoalescing: "a spec that is never seen makes no revision"},
	}, {
		Name:  "holds a component until what it depends on is healthy",
		Given: rt.Objects{it.Shop(after("db", "one", "")+","+volume("1Gi"), "")},
		Steps: rt.Steps{rt.Has(shopIs("WaitingForDependencies", "currentRevision: null")), rt.Absent(it.Note("shop-web", "")), phase("Bound")},
		Want:  rt.Objects{it.Note("shop-web", "one"), shopIs("", "currentRevision: shop-v1")},
	}}.With(withComponents(true)).Run(t, application.Controller)
}

func TestComponents(t *testing.T) {
	t.Parallel()
	one := it.Shop(it.Says("a", "one"), "")
	unchanged := func(reason string) rt.Expectation {
		return rt.Has(it.Note("shop-a", "one"), shopIs(reason, "currentRevision: shop-v1, members: [{name: shop-a, component: a, status: Ready}]"))
	}
	far := it.Shop(raw("a", "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {namespace: far, name: data, annotations: {trimtab.dev/prune: enabled}}, "+
		"spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}", ""), "")
	farClaim := object("v1", "PersistentVolumeClaim", "namespace: far, name: data", "")
	rt.Table{{
		Name:  "an Application that only selects gets nothing but a status",
		Given: rt.Objects{configMap("settings", "shop")},
		// One that exists from the start may be reconciled before the first discovery, and so be written twice.
		Steps: rt.Steps{rt.Apply(app("shop", "none", few)), rt.Writes("patch Application default/shop status")},
	}, {
		Name:  "repairs drift, follows its definition, and writes nothing after a restart",
		Given: rt.Objects{one},
		Steps: rt.Steps{
			rt.Delete(it.Note("shop-a", "")), rt.Has(it.Note("shop-a", "one")), rt.Restart(), rt.Writes(),
			rt.Apply(it.Definition("note", strings.Replace(it.NoteTemplate, "parameter.text", `parameter.text + "s"`, 1), "")),
		},
		Want: rt.Objects{it.Note("shop-a", "ones"), shopIs("", "currentRevision: shop-v2, latestRevision: shop-v2")},
	}, {
		Name:  "a status that claims another revision or another verdict is corrected",
		Given: rt.Objects{one},
		Steps: rt.Steps{
			rt.SetStatus(it.Trimtab("Application", "shop", "status: {currentRevision: shop-v9}")), unchanged(""),
			rt.SetStatus(shopIs("Forged", "")), unchanged(""),
		},
	}, {
		Name:  "a large instance follows its definition and its propertiesFrom",
		Given: rt.Objects{it.Definition("many", many, ""), it.Shop("{name: a, type: many, properties: {text: one}}", "")},
		Steps: rt.Steps{
			rt.Delete(it.Note("n15", "")), rt.Has(it.Note("n15", "one")),
			rt.Apply(it.Definition("many", strings.Replace(many, "parameter.text", `parameter.text + "s"`, 1), "")), rt.Has(it.Note("n15", "ones")),
			rt.Apply(it.Note("source", "two"), it.Shop("{name: a, type: many, propertiesFrom: [{configMapKeyRef: {name: source, key: text}, path: text}]}", "")), rt.Has(it.Note("n15", "twos")),
			rt.Apply(it.Note("source", "three")),
		},
		Want: rt.Objects{it.Note("n15", "threes")},
	}, {
		Name:  "what does not render changes and prunes nothing",
		Given: rt.Objects{one},
		Steps: rt.Steps{
			rt.Apply(it.Shop(it.Says("a", "two")+","+it.Says("b", "7"), "")), unchanged("InvalidProperties"),
			rt.Apply(it.Shop("{name: b, type: later}", "")), unchanged("DefinitionNotFound"),
			rt.Restart(), rt.Writes(),
			rt.Apply(it.Shop(after("web", "two", ""), "")), unchanged("InvalidDependency"),
			rt.Apply(it.Shop(it.Says("b", "two")+","+raw("c", "{apiVersion: v1, kind: ConfigMap, metadata: {name: shop-b}}", ""), "")), unchanged("DuplicateName"),
			rt.Delete(it.Note("shop-a", "")), rt.Has(shopIs("DuplicateName", "members: [{name: shop-a, status: InProgress}]")),
			rt.Delete(one),
		},
		Expect: rt.Expectations{rt.Absent(one, it.Note("shop-b", ""))},
	}, {
		Name:  "without its dependency a component is repaired but not changed, even under another name",
		Given: rt.Objects{it.Shop(after("db", "one", "")+","+volume("1Gi"), "")},
		Steps: rt.Steps{
			phase("Bound"), phase("Lost"), rt.Has(shopIs("MembersNotReady", "")),
			rt.Apply(it.Note("shop-web", "drifted")), rt.Has(it.Note("shop-web", "one"), shopIs("MembersNotReady", "")),
			rt.Apply(it.Shop(after("db", "two", "instanceName: front")+","+volume("1Gi"), "")),
			rt.Has(it.Note("shop-web", "one"), shopIs("WaitingForDependencies", "currentRevision: shop-v1")), rt.Absent(it.Note("front", "")),
			phase("Bound"),
		},
		Want:   rt.Objects{it.Note("front", "two"), shopIs("", "currentRevision: shop-v2")},
		Expect: rt.Expectations{rt.Absent(it.Note("shop-web", ""))},
	}, {
		Name:  "a dependency must be healthy at the present revision",
		Given: rt.Objects{it.Shop(after("api", "one", "")+",{name: api, type: worker, properties: {image: one}}", "")},
		Steps: rt.Steps{
			available(1), rt.Has(it.Note("shop-web", "one")),
			rt.Apply(it.Shop(after("api", "two", "")+",{name: api, type: worker, properties: {image: two}}", "")),
			rt.Has(it.Note("shop-web", "one")), available(2),
		},
		Want: rt.Objects{it.Note("shop-web", "two"), shopIs("", "")},
	}, {
		Name:  "an unnamed entry keeps its name when an earlier one goes, also after a restore without its revisions",
		Given: rt.Objects{unnamed("a", "b", "c")},
		Steps: rt.Steps{
			rt.Apply(unnamed("b", "c")), rt.Has(it.Note("shop-all-objects-1", "b"), it.Note("shop-all-objects-2", "c")), rt.Absent(it.Note("shop-all", "")),
			rt.Delete(it.Trimtab("StoredRevision", "shop-v2", "")), rt.Restart(), rt.Apply(unnamed("b", "d")),
			rt.Apply(unnamed("e")), rt.Has(shopIs("AmbiguousEdit", "")),
		},
		Want: rt.Objects{it.Note("shop-all-objects-1", "b"), it.Note("shop-all-objects-2", "d")},
	}, {
		Name:  "an object that is made and selected counts once",
		Given: rt.Objects{it.Shop(it.Says("a", "one"), few+", selector: {matchLabels: {app.oam.dev/name: shop}}")},
		Want:  rt.Objects{shopIs("", "componentsReady: 1/1, members: [{name: shop-a, component: a}]")},
	}, {
		Name: "a health policy overrules kstatus, and no Secret's value shows",
		Given: rt.Objects{it.Shop(`{name: a, type: login, properties: {password: hunter22, healthy: false}}`, ""), it.Definition("login", `
parameter: {password: string, healthy: bool}
output: {apiVersion: "v1", kind: "Secret", stringData: password: parameter.password}`,
			`status: {healthPolicy: "isHealth: parameter.healthy", customStatus: 'message: "is \(parameter.password)"'}`)},
		Steps: rt.Steps{
			rt.Has(shopIs("MembersNotReady", "members: [{kind: Secret, status: InProgress, message: is REDACTED}]")),
			rt.Apply(it.Shop(`{name: a, type: login, properties: {password: hunter22, healthy: true}}`, "")),
		},
		Want: rt.Objects{shopIs("", "clusters: [{name: local, components: [{name: a, status: Ready, message: is REDACTED}]}]")},
	}, {
		Name: "a parent sees the health that a policy gives a component",
		Given: rt.Objects{
			app("all", "none", "kinds: [{group: trimtab.dev, kind: Application}]"), gauge(false),
			it.Definition("gauge", `parameter: up: bool, output: {apiVersion: "v1", kind: "ConfigMap"}`, `status: {healthPolicy: "isHealth: parameter.up"}`),
		},
		Steps: rt.Steps{rt.Has(reports("all", "0/1", not("MembersNotReady"))), rt.Apply(gauge(true))},
		Want:  rt.Objects{reports("all", "1/1", isReady)},
	}, {
		Name:    "a namespace that is being deleted is a condition, and no error",
		Given:   rt.Objects{one},
		Failing: []rt.Request{{Verb: "create", Kind: "StoredRevision", Times: rt.Forever, Err: terminating}},
		Want:    rt.Objects{shopIs("NamespaceTerminating", "")},
		Expect:  rt.Expectations{rt.Error("").Times(0)},
	}, {
		Name:  "the account must exist and be allowed",
		Given: rt.Objects{one},
		Steps: rt.Steps{
			rt.Delete(it.Account()), rt.Apply(it.Shop(it.Says("b", "two"), "")), unchanged("ServiceAccountNotFound"),
			rt.Apply(rt.Setting("config-applications", map[string]string{"service-accounts": "ci-*"})), rt.Apply(it.Account()), unchanged("ServiceAccountNotAllowed"),
			rt.Apply(rt.Setting("config-applications", map[string]string{"service-accounts": "ci-*, deployer"})),
		},
		Want: rt.Objects{it.Note("shop-b", "two"), shopIs("", "")},
	}, {
		Name:  "a slip in the limits does not lift them at the next start",
		Given: rt.Objects{one},
		Steps: rt.Steps{
			rt.Apply(rt.Setting("config-applications", map[string]string{"service-accounts": "ci-*"})), unchanged("ServiceAccountNotAllowed"),
			rt.Apply(rt.Setting("config-applications", map[string]string{"service-accounts": "ci-*", "chart-host": "charts.example"})),
			rt.Restart(), rt.Error(`unknown key "chart-host"`),
			rt.Apply(it.Shop(it.Says("b", "two"), "")), rt.Absent(it.Note("shop-b", "")),
			rt.Apply(rt.Setting("config-applications", map[string]string{"service-accounts": "deployer"})),
		},
		Want: rt.Objects{it.Note("shop-b", "two"), shopIs("", "")},
	}, {
		Name:  "outside its namespace it makes, sees and deletes only what the account may",
		Given: rt.Objects{far, it.Permissions("far")},
		Steps: rt.Steps{
			rt.Has(shopIs("Forbidden", "")), rt.Absent(farClaim), says("-n far --verb=get,create,patch,delete --resource=persistentvolumeclaims"),
			rt.Apply(it.Grant("far")), rt.Has(farClaim), says("PVC is not Bound"),
			rt.Delete(it.Grant("far")), rt.Has(shopIs("Forbidden", "members: [{name: data, status: Unknown}]")),
			statusOfShop("the claim's state is hidden", func(status string) bool { return !strings.Contains(status, "Bound") }),
			rt.Delete(it.Account()), rt.Has(shopIs("ServiceAccountNotFound", "")), rt.Error("").Times(0), rt.Apply(it.Account()),
			rt.Delete(far), rt.Error("deletion waits"), rt.Has(farClaim), says("trimtab.dev/orphan=unreachable"),
			rt.Change(&v1alpha1.Application{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "shop"}}, func(shop *v1alpha1.Application) {
				shop.Annotations["trimtab.dev/orphan"] = "unreachable"
			}),
		},
		Want:   rt.Objects{farClaim},
		Expect: rt.Expectations{rt.Absent(far)},
	}, {
		Name:  "an unowned object is left alone until it is handed over",
		Given: rt.Objects{one, it.Note("shop-a", "mine")},
		Steps: rt.Steps{
			rt.Has(it.Note("shop-a", "mine"), shopIs("ObjectExists", "")),
			rt.Apply(object("v1", "ConfigMap", "name: shop-a, annotations: {trimtab.dev/adopt: shop}", "")),
		},
		Want: rt.Objects{it.Note("shop-a", "one"), shopIs("", "")},
	}, {
		Name:  "an unknown kind or field is a condition, and nothing is pruned",
		Given: rt.Objects{one},
		Steps: rt.Steps{
			rt.Apply(it.Shop(raw("b", "{apiVersion: nowhere.example/v1, kind: Gadget, metadata: {name: g}}", ""), "")), rt.Has(shopIs("KindNotServed", "")),
			rt.Apply(it.Shop(raw("b", "{apiVersion: v1, kind: ConfigMap, metadata: {name: c}, date: {}}", ""), "")), rt.Has(shopIs("ObjectRejected", "")),
			rt.Apply(it.Shop(raw("b", "{apiVersion: v1, kind: ConfigMap, metadata: {name: c, namespace: No_Such}}", ""), "")), unchanged("ObjectRejected"),
		},
	}, {
		Name:  "a Job that its TTL removes runs again only when it changes",
		Given: rt.Objects{it.Shop(migration("one")+","+after("migrate", "one", ""), "")},
		Steps: rt.Steps{
			rt.Absent(it.Note("shop-web", "")),
			rt.SetStatus(job(`status: {succeeded: 1, startTime: "2000-01-01T00:00:00Z", completionTime: "2000-01-01T00:00:00Z", ` +
				`conditions: [{type: SuccessCriteriaMet, status: "True"}, {type: Complete, status: "True"}]}`)),
			rt.Has(job("spec: {ttlSecondsAfterFinished: 0}")),
			rt.Delete(job("")), rt.Restart(), rt.Writes(),
			rt.Apply(it.Shop(migration("one")+","+after("migrate", "two", ""), "")),
			rt.Absent(job("")), rt.Has(it.Note("shop-web", "two"), shopIs("", "")),
			rt.Apply(it.Shop(migration("two"), "")),
		},
		Want: rt.Objects{job("spec: {ttlSecondsAfterFinished: null}")},
	}, {
		Name: "a Job that only status remembers does not run again",
		Given: rt.Objects{it.Trimtab("Application", "shop", "spec: {serviceAccountName: deployer, components: ["+migration("one")+","+after("migrate", "one", "")+
			"]}, status: {clusters: [{name: local, status: Ready, finishedJobs: [{digest: 'c4595a2f5f7cbc04'}]}]}")},
		Steps: rt.Steps{rt.Restart(), rt.Absent(job("")), rt.Has(it.Note("shop-web", "one"), shopIs("", "")), rt.Apply(it.Shop(migration("two"), ""))},
		Want:  rt.Objects{job(""), it.Trimtab("Application", "shop", "status: {clusters: [{name: local, finishedJobs: null}]}")},
	}, {
		Name: "nor once a restore has dropped that status",
		Given: rt.Objects{it.Trimtab("Application", "shop", "spec: {serviceAccountName: deployer, components: ["+migration("one")+
			"]}, status: {clusters: [{name: local, status: Ready, finishedJobs: [{digest: 'c4595a2f5f7cbc04'}]}]}")},
		Steps: rt.Steps{
			rt.SetStatus(it.Trimtab("Application", "shop", "status: {clusters: [{name: local, status: Ready}]}")), rt.Restart(),
		},
		Want:   rt.Objects{shopIs("", "clusters: [{name: local, finishedJobs: null}]")},
		Expect: rt.Expectations{rt.Absent(job(""))},
	}, {
		Name:  "a renamed component serves until its successor is healthy, and its node port is handed over",
		Given: rt.Objects{it.Shop(exposed("old"), "")},
		Steps: rt.Steps{
			rt.Apply(it.Shop(exposed("api"), "")), rt.Has(shopIs("Moving", ""), named("Deployment", "shop-old"), named("Service", "old")), says("node port 30080"),
			available(1),
		},
		Want:   rt.Objects{named("Service", "api"), shopIs("", "currentRevision: shop-v2")},
		Expect: rt.Expectations{rt.Absent(named("Deployment", "shop-old"), named("Service", "old"))},
	}, {
		Name:  "a claim that leaves the spec is reported",
		Given: rt.Objects{it.Shop(volume("1Gi")+","+it.Says("a", "one"), "")},
		Steps: rt.Steps{rt.Apply(one), says("ObjectsRetained"), says("PersistentVolumeClaim default/data"), rt.Delete(named("PersistentVolumeClaim", "data"))},
		Want:  rt.Objects{shopIs("", "")},
	}, {
		Name:  "while suspended it writes nothing, and reports health",
		Given: rt.Objects{one},
		Steps: rt.Steps{
			rt.Apply(it.Shop(it.Says("a", "one"), "suspend: true")), rt.Apply(it.Note("shop-a", "by-hand")),
			rt.Has(it.Note("shop-a", "by-hand"), shopIs("", "latestRevision: shop-v1")), says("trimtab resume shop"),
			rt.Apply(it.Shop(it.Says("b", "two"), "suspend: true")), rt.Has(it.Note("shop-a", "by-hand"), shopIs("Suspended", "currentRevision: shop-v1")),
			rt.Absent(it.Note("shop-b", "")),
			rt.Apply(it.Shop(it.Says("b", "two"), "suspend: true, bindingsOnly: true")), rt.Has(it.Note("shop-a", "by-hand"), shopIs("Suspended", "")),
			rt.Apply(it.Shop(it.Says("a", "one"), "suspend: true")), rt.Delete(it.Note("shop-a", "")), rt.Absent(it.Note("shop-a", "")), says("it does not exist"),
			rt.Apply(one),
		},
		Want:   rt.Objects{it.Note("shop-a", "one"), shopIs("", "")},
		Expect: rt.Expectations{statusOfShop("it is not suspended", func(status string) bool { return !strings.Contains(status, "Suspended") })},
	}}.With(withComponents(false)).Run(t, application.Controller)
}

func gauge(up bool) runtime.Object {
	return it.Trimtab("Application", "shop, labels: {in: all}", fmt.Sprintf("spec: {serviceAccountName: deployer, components: [{name: a, type: gauge, properties: {up: %t}}]}", up))
}

func available(generation int) rt.Action {
	return rt.SetStatus(object("apps/v1", "Deployment", "name: shop-api", fmt.Sprintf(`status: {observedGeneration: %d, replicas: 1, updatedReplicas: 1,
  readyReplicas: 1, availableReplicas: 1, conditions: [{type: Available, status: "True"}, {type: Progressing, status: "True", reason: NewReplicaSetAvailable}]}`, generation)))
}

func migration(image string) string {
	return raw("migrate", `{apiVersion: batch/v1, kind: Job, metadata: {name: migrate},
  spec: {ttlSecondsAfterFinished: 0, template: {spec: {restartPolicy: Never, containers: [{name: c, image: `+image+`}]}}}}`, "")
}

func job(rest string) runtime.Object { return object("batch/v1", "Job", "name: migrate", rest) }

func unnamed(texts ...string) runtime.Object {
	for i, text := range texts {
		texts[i] = "{apiVersion: v1, kind: ConfigMap, data: {text: " + text + "}}"
	}
	return it.Shop(raw("all", strings.Join(texts, ","), ""), "")
}

func named(kind, name string) runtime.Object {
	if kind == "Deployment" {
		return object("apps/v1", kind, "name: "+name, "")
	}
	return object("v1", kind, "name: "+name, "")
}

// exposed is a worker, and a Service on one node port.
func exposed(name string) string {
	return fmt.Sprintf("{name: %s, type: worker, properties: {image: one}},", name) +
		raw(name+"-port", "{apiVersion: v1, kind: Service, metadata: {name: "+name+"}, spec: {type: NodePort, ports: [{port: 80, nodePort: 30080}]}}", "")
}
