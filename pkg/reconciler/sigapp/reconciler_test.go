package sigapp_test

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"testing"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/trimtab-dev/trimtab/pkg/reconciler/sigapp"
	rt "github.com/trimtab-dev/trimtab/pkg/reconcilertest"
)

var (
	options = rt.Options{
		CRDs:             rt.Objects{rt.Files("../../../config/optional/app-k8s-io-crd.yaml")},
		OwnerPermissions: true,
		RBAC:             rt.Objects{rt.Files("../../../config/22[01]-rbac-*.yaml", "../../../config/210-rbac-process.yaml")},

		Explore: true, ServiceAccount: "trimtab-system/trimtab-controller",
	}
	trusting = sigapp.Controller(&sigapp.Options{AdoptNamespaces: []string{"default"}})
)

const (
	selected   = "labels: {in: shop}"
	ownedBy    = "ownerReferences: [{apiVersion: app.k8s.io/v1beta1, kind: Application, name: shop}]"
	unowned    = "ownerReferences: null"
	configMaps = "componentKinds: [{group: v1, kind: ConfigMap}]"
	adopting   = "addOwnerRef: true, " + configMaps
)

func shop(rest string) runtime.Object {
	return rt.YAML(`{apiVersion: app.k8s.io/v1beta1, kind: Application, metadata: {name: shop}, ` + rest + `}`)
}

func app(spec string) runtime.Object {
	return shop("spec: {selector: {matchLabels: {in: shop}}, " + spec + "}")
}

func reports(count, conditions string) runtime.Object {
	return shop(fmt.Sprintf("status: {componentsReady: %s, conditions: [%s]}", count, conditions))
}

func core(kind, name, metadata string) runtime.Object {
	return rt.YAML(fmt.Sprintf(`{apiVersion: v1, kind: %s, metadata: {name: %s, %s}}`, kind, name, metadata))
}

const ready = `{type: Ready, status: "True"}`

func not(condition, reason string) string {
	return fmt.Sprintf(`{type: %s, status: "False", reason: %s}`, condition, reason)
}

// TestReconcile is one table, since each table starts a control plane of its own on a real cluster.
func TestReconcile(t *testing.T) {
	const kinds, inTenant = "componentKinds: [{group: v1, kind: ConfigMap}, {group: core, kind: Secret}]", "namespace: tenant, "
	tenant := func(rest string) runtime.Object {
		return rt.YAML(`{apiVersion: app.k8s.io/v1beta1, kind: Application, metadata: {` + inTenant + `name: shop}, ` + rest + `}`)
	}
	refusal := apierrors.NewForbidden(schema.GroupResource{Resource: "configmaps"}, "frozen", errors.New("denied by a policy"))
	rt.Table{{
		Name: "groups as files spell them",
		Given: rt.Objects{
			app(`componentKinds: [{group: core, kind: ConfigMap}, {group: v1, kind: ConfigMap}, {group: v1, kind: Job},
  {group: example.com, kind: Widget}, {group: example.com, kind: Widget}]`),
			core("ConfigMap", "settings", selected), core("Secret", "not-listed", selected),
			rt.YAML(`{apiVersion: batch/v1, kind: Job, metadata: {name: migrate, ` + selected + `},
  spec: {template: {spec: {restartPolicy: Never, containers: [{name: c, image: nginx}]}}}}`),
		},
		Want: rt.Objects{
			reports("1/2", not("Ready", "ComponentsNotReady")+", "+not("Error", "NoError")+
				`, {type: KindsResolved, message: 'left out: kind "Widget" in group "example.com": no such kind'}`),
			shop(`status: {components: [
  {group: batch, kind: Job, name: migrate, status: InProgress, link: /apis/batch/v1/namespaces/default/jobs/migrate},
  {kind: ConfigMap, name: settings, status: Ready, link: /api/v1/namespaces/default/configmaps/settings}]}`),
		},
	}, {
		Name:  "cluster-scoped components need the default account's permissions, and Ready does not wait for them",
		Given: rt.Objects{app("componentKinds: [{group: core, kind: ConfigMap}, {group: core, kind: Namespace}]"), core("ConfigMap", "settings", selected), core("Namespace", "shop", selected)},
		Want:  rt.Objects{reports("1/1", ready+", "+not("KindsResolved", "AccessDenied"))},
	}, {
		Name:  "not Ready while the installer is at work",
		Given: rt.Objects{app("assemblyPhase: Pending, " + configMaps), core("ConfigMap", "settings", selected)},
		Steps: rt.Steps{
			rt.Has(reports("1/1", not("Ready", "AssemblyPending"))),
			rt.Apply(app("assemblyPhase: Succeeded, " + configMaps)),
			rt.Has(reports("1/1", ready)),
			rt.Restart(),
			rt.Writes(),
		},
	}, {
		Name:  "an unexpanded variable selects nothing",
		Given: rt.Objects{shop(`spec: {selector: {matchLabels: {a: $(A), b: $(B)}}, ` + adopting + `}`), core("ConfigMap", "settings", selected)},
		Want:  rt.Objects{reports("0/0", not("Ready", "InvalidSelector")+`, {type: Error, status: "True"}`), core("ConfigMap", "settings", unowned)},
	}, {
		Name:       "adopts, and lets go",
		Given:      rt.Objects{app("addOwnerRef: true, " + kinds), core("ConfigMap", "settings", selected), core("Secret", "health-only", selected)},
		Steps:      rt.Steps{rt.Has(core("ConfigMap", "settings", ownedBy)), rt.Apply(app(kinds))},
		Want:       rt.Objects{reports("2/2", ready), core("ConfigMap", "settings", unowned)},
		Invariants: rt.Expectations{rt.Absent(rt.YAML(`{apiVersion: v1, kind: Secret, metadata: {` + ownedBy + `}}`))},
	}, {
		Name: "where adoption is not allowed, existing references stay",
		Given: rt.Objects{
			tenant("spec: {selector: {matchLabels: {in: shop}}, " + adopting + "}"),
			core("ConfigMap", "old", inTenant+selected+", "+ownedBy), core("ConfigMap", "new", inTenant+selected),
		},
		Want: rt.Objects{
			tenant("status: {componentsReady: 2/2, conditions: [" + ready + ", " + not("Adopted", "AdoptionNotAllowed") + "]}"),
			core("ConfigMap", "old", inTenant+ownedBy), core("ConfigMap", "new", inTenant+unowned),
		},
	}, {
		Name:    "one refused patch does not block the others",
		Given:   rt.Objects{app(adopting), core("ConfigMap", "frozen", selected), core("ConfigMap", "settings", selected)},
		Failing: []rt.Request{{Verb: "patch", Name: "frozen", Times: rt.Forever, Err: refusal}},
		Want:    rt.Objects{reports("2/2", ready+", "+not("Adopted", "PatchFailed")), core("ConfigMap", "settings", ownedBy)},
		Expect:  rt.Expectations{rt.Error("denied by a policy")},
		Waive: rt.Waivers{
			rt.Deterministic:    "a batch of patches is sent at once, in no order",
			rt.SurvivesFailures: "the retries never end, so a fault in the last one is the error that the row ends with",
		},
	}}.With(options).Run(t, trusting)
}

func TestFlag(t *testing.T) {
	var got sigapp.Options
	set := flag.NewFlagSet("test", flag.ContinueOnError)
	set.SetOutput(io.Discard)
	got.AddFlags(set)
	if err := set.Parse([]string{"--adopt-namespaces=a, b,", "--adopt-namespaces=c", "--adopt-namespaces="}); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff([]string{"a", "b", "c"}, got.AdoptNamespaces); diff != "" {
		t.Errorf("namespaces (-want +got):\n%s", diff)
	}
	if err := set.Parse([]string{"--adopt-namespaces=*"}); err == nil {
		t.Error("a wildcard was taken for a namespace")
	}
}
