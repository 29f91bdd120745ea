package application_test

import (
	"fmt"
	"os"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/runtime"

	it "github.com/trimtab-dev/trimtab/internal/app/delivery/deliverytest"
	"github.com/trimtab-dev/trimtab/pkg/reconciler/application"
	rt "github.com/trimtab-dev/trimtab/pkg/reconcilertest"
)

func explored() rt.Options {
	o := it.Options()
	o.Explore = true
	return o
}

var object = it.Object

// app selects the objects that are "in" it.
func app(name, in, spec string) runtime.Object {
	return object("trimtab.dev/v1alpha1", "Application", "name: "+name+", labels: {in: "+in+"}", "spec: {selector: {matchLabels: {in: "+name+"}}, "+spec+"}")
}

func configMap(name, in string) runtime.Object {
	return object("v1", "ConfigMap", "name: "+name+", labels: {in: "+in+"}", "")
}

const template = `template: {metadata: {labels: {in: shop}}, spec: {containers: [{name: c, image: nginx}]}}`

func claim(in, phase string) runtime.Object {
	return object("v1", "PersistentVolumeClaim", "name: data, labels: {in: "+in+"}",
		"spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}, status: {phase: "+phase+"}")
}

// reports is an Application with a count, and a Ready condition that has these fields.
func reports(name, count, ready string) runtime.Object {
	return object("trimtab.dev/v1alpha1", "Application", "name: "+name, fmt.Sprintf(`status: {componentsReady: %s, conditions: [{type: Ready, %s}]}`, count, ready))
}

const isReady = `status: "True"`

func not(reason string) string { return `status: "False", reason: ` + reason }

// few keeps a row to the informers that it needs.
const few = "kinds: [{kind: ConfigMap}, {kind: PersistentVolumeClaim}, {group: trimtab.dev, kind: Application}]"

// TestMembershipUnderFaults has the smallest row for each way in which a change reaches an Application.
func TestMembershipUnderFaults(t *testing.T) {
	t.Parallel()
	const nested = "kinds: [{kind: PersistentVolumeClaim}, {group: trimtab.dev, kind: Application}]"
	rt.Table{{
		Name:  "a member comes and leaves",
		Given: rt.Objects{app("shop", "none", "kinds: [{kind: ConfigMap}]")},
		Steps: rt.Steps{rt.Apply(configMap("settings", "shop")), rt.Has(reports("shop", "1/1", isReady)), rt.Apply(configMap("settings", "blog"))},
		Want:  rt.Objects{reports("shop", "0/0", not("NoMembers"))},
	}, {
		Name: "another namespace shows once the account may list it",
		Given: rt.Objects{
			app("shop", "none", "kinds: [{kind: ConfigMap}], namespaces: [data]"),
			object("v1", "ConfigMap", "name: settings, namespace: data, labels: {in: shop}", ""),
			object("rbac.authorization.k8s.io/v1", "Role", "name: reader, namespace: data", `rules: [{apiGroups: [""], resources: [configmaps], verbs: [list]}]`),
		},
		Steps: rt.Steps{
			rt.Has(reports("shop", "0/0", not("AccessDenied"))),
			rt.Apply(object("rbac.authorization.k8s.io/v1", "RoleBinding", "name: reader, namespace: data",
				`roleRef: {kind: Role, name: reader}, subjects: [{kind: ServiceAccount, namespace: default, name: default}]`)),
		},
		Want: rt.Objects{reports("shop", "1/1", isReady)},
	}, {
		Name:  "a cycle recovers with its member",
		Given: rt.Objects{app("a", "b", nested), app("b", "a", nested), claim("b", "Lost")},
		Steps: rt.Steps{rt.Has(reports("a", "0/1", not("MembersNotReady"))), rt.SetStatus(claim("b", "Bound"))},
		Want:  rt.Objects{reports("a", "1/1", isReady), reports("b", "2/2", isReady)},
	}}.With(explored()).Run(t, application.Controller)
}

func TestMembership(t *testing.T) {
	t.Parallel()
	controlledBy := func(kind, name string) string {
		return fmt.Sprintf("labels: {in: shop}, ownerReferences: [{apiVersion: apps/v1, kind: %s, name: %s, controller: true}]", kind, name)
	}
	rt.Table{{
		Name:  "members come, turn ready and leave",
		Given: rt.Objects{app("shop", "none", few), configMap("settings", "shop"), configMap("other", "blog")},
		Steps: rt.Steps{
			rt.Has(reports("shop", "1/1", isReady)),
			rt.Apply(claim("shop", "Pending")),
			rt.Has(reports("shop", "1/2", not("MembersNotReady"))),
			rt.SetStatus(claim("shop", "Bound")),
			rt.Has(reports("shop", "2/2", isReady)),
			rt.Apply(configMap("settings", "blog")),
		},
		Want: rt.Objects{reports("shop", "1/1", isReady)},
	}, {
		Name: "a missing or empty selector selects nothing",
		Given: rt.Objects{
			configMap("settings", "shop"),
			object("trimtab.dev/v1alpha1", "Application", "name: missing", ""),
			object("trimtab.dev/v1alpha1", "Application", "name: empty", "spec: {selector: {}}"),
		},
		Want: rt.Objects{reports("missing", "0/0", not("EmptySelector")), reports("empty", "0/0", not("EmptySelector"))},
	}, {
		Name: "expressions count",
		Given: rt.Objects{
			configMap("a", "shop"), configMap("b", "blog"), configMap("c", "wiki"),
			object("trimtab.dev/v1alpha1", "Application", "name: sites", `spec: {kinds: [{kind: ConfigMap}], selector: {matchExpressions: [
  {key: in, operator: Exists}, {key: in, operator: NotIn, values: [wiki]}]}}`),
		},
		Want: rt.Objects{reports("sites", "2/2", isReady)},
	}, {
		Name: "a Pod is counted through its Deployment, even past a kind that is not listed",
		Given: rt.Objects{
			app("shop", "none", "kinds: [{group: apps, kind: Deployment}, {kind: Pod}]"),
			object("apps/v1", "Deployment", "name: web, labels: {in: shop}", "spec: {selector: {matchLabels: {in: shop}}, "+template+"}"),
			object("apps/v1", "ReplicaSet", "name: web-1, "+controlledBy("Deployment", "web"), "spec: {selector: {matchLabels: {in: shop}}, "+template+"}"),
			object("v1", "Pod", "name: web-1-a, "+controlledBy("ReplicaSet", "web-1"), "spec: {containers: [{name: c, image: nginx}]}"),
		},
		Want:  rt.Objects{reports("shop", "0/1", not("MembersNotReady"))},
		Waive: rt.Waivers{rt.SurvivesRecreation: "an owner that is created again is another owner"},
	}, {
		Name: "kinds that cannot be used are named",
		Given: rt.Objects{
			app("typo", "none", "kinds: [{kind: Deployment}]"), app("scope", "none", "kinds: [{kind: Node}]"),
		},
		Want: rt.Objects{
			reports("typo", "0/0", not("KindNotServed")+`, message: 'the cluster does not serve Deployment: in spec.kinds, write {group: "apps", kind: Deployment}'`),
			reports("scope", "0/0", not("KindClusterScoped")),
		},
	}, {
		Name:  "a cycle neither waits for itself nor hides a failure",
		Given: rt.Objects{app("a", "c", few), app("b", "a", few), app("c", "b", few), claim("c", "Bound")},
		Steps: rt.Steps{
			rt.Has(reports("a", "1/1", isReady), reports("b", "1/1", isReady), reports("c", "2/2", isReady)),
			rt.SetStatus(claim("c", "Lost")),
			rt.Has(reports("a", "0/1", not("MembersNotReady")), reports("b", "0/1", not("MembersNotReady")), reports("c", "1/2", not("MembersNotReady"))),
			rt.SetStatus(claim("c", "Bound")),
		},
		Want: rt.Objects{reports("a", "1/1", isReady), reports("b", "1/1", isReady), reports("c", "2/2", isReady)},
	}, {
		Name:  "an Application is not its own member",
		Given: rt.Objects{app("shop", "shop", few)},
		Want:  rt.Objects{reports("shop", "0/0", not("NoMembers"))},
	}, {
		Name: "a member that waits for an Application that has gone is not ready",
		Given: rt.Objects{
			app("shop", "none", "kinds: [{group: app.k8s.io, kind: Application}]"),
			object("app.k8s.io/v1beta1", "Application", "name: db, labels: {in: shop}", `spec: {}, status: {observedGeneration: 1,
  components: [{group: app.k8s.io, kind: Application, name: gone, status: InProgress}],
  conditions: [{type: Ready, status: "False", reason: ComponentsNotReady}]}`),
		},
		Want: rt.Objects{reports("shop", "0/1", not("MembersNotReady"))},
	}, {
		Name: "inferred kinds leave bookkeeping out, and a restart writes nothing",
		Given: rt.Objects{
			app("shop", "none", ""), configMap("settings", "shop"),
			object("v1", "Secret", "name: password, labels: {in: shop}", ""),
			object("v1", "Endpoints", "name: web, labels: {in: shop}", ""),
			object("coordination.k8s.io/v1", "Lease", "name: lock, labels: {in: shop}", ""),
		},
		Steps: rt.Steps{rt.Has(reports("shop", "2/2", isReady)), rt.Restart(), rt.Writes()},
	}}.With(it.Options("optional/app-k8s-io-crd.yaml")).Run(t, application.Controller)
}

func TestACustomKindThatCannotBeListed(t *testing.T) {
	t.Parallel()
	if os.Getenv("TRIMTAB_TEST_CLUSTER") == "real" {
		t.Skip("needs the fake clock")
	}
	rt.Table{{
		Name: "holds an Application up only for a while",
		Given: rt.Objects{
			app("shop", "none", ""), configMap("settings", "shop"), object("example.com/v1", "Widget", "name: w, labels: {in: shop}", ""),
		},
		Failing: []rt.Request{{Kind: "Widget", Times: rt.Forever}},
		Steps: rt.Steps{
			rt.Has(object("trimtab.dev/v1alpha1", "Application", "name: shop", `status: {conditions: [{type: Ready, status: Unknown}]}`)),
			rt.Advance(15 * time.Second),
			rt.Has(reports("shop", "1/1", isReady)),
			rt.Heal(),
		},
		Want: rt.Objects{reports("shop", "2/2", isReady)},
	}}.With(it.Options()).Run(t, application.Controller)
}

func TestASelectingApplicationFromBeforeTheStartIsWrittenOnce(t *testing.T) {
	t.Parallel()
	if os.Getenv("TRIMTAB_TEST_CLUSTER") == "real" {
		t.Skip("there, the first reconcile may come before the first discovery")
	}
	rt.Table{{
		Name:   "it gets nothing but a status",
		Given:  rt.Objects{app("shop", "none", few), configMap("settings", "shop")},
		Expect: rt.Expectations{rt.Writes("patch Application default/shop status")},
	}}.With(it.Options()).Run(t, application.Controller)
}
