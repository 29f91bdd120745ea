package definition_test

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/trimtab-dev/trimtab/internal/app/revision"
	"github.com/trimtab-dev/trimtab/internal/render/engine"
	"github.com/trimtab-dev/trimtab/internal/render/sandbox"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
	"github.com/trimtab-dev/trimtab/pkg/reconciler/definition"
	rt "github.com/trimtab-dev/trimtab/pkg/reconcilertest"
)

const system = "trimtab-system"

var options = rt.Options{
	CRDs:             rt.Objects{rt.Files("../../../config/300-crd-*definition.yaml", "../../../config/300-crd-storedrevision.yaml", "../../../config/300-crd-application.yaml", "../../../config/300-crd-applicationbinding.yaml")},
	OwnerPermissions: true,
	RBAC:             rt.Objects{rt.Files("../../../config/222-rbac-revisions.yaml", "../../../config/223-rbac-charts.yaml", "../../../config/210-rbac-process.yaml")},
	ServiceAccount:   system + "/trimtab-controller", Namespace: system,
	Context: func(ctx context.Context) context.Context { return sandbox.WithRenderer(ctx, engine.New()) },
}

func object(kind, namespace, name, rest string) runtime.Object {
	return rt.YAML(fmt.Sprintf(`{apiVersion: trimtab.dev/v1alpha1, kind: %s, metadata: {namespace: %s, name: %s}, %s}`, kind, namespace, name, rest))
}

// template makes a ConfigMap that holds n.
func template(n int) string {
	return fmt.Sprintf(`output: {apiVersion: "v1", kind: "ConfigMap", data: n: "%d"}`, n)
}

func web(namespace string, n int, version string) runtime.Object {
	return object("ComponentDefinition", namespace, "web", fmt.Sprintf(`spec: {version: %q, schematic: {cue: {template: %q}}}`, version, template(n)))
}

func app(namespace, name, typ string) runtime.Object {
	return object("Application", namespace, name, fmt.Sprintf(`spec: {components: [{name: c, type: %q}]}`, typ))
}

// The digests of web with n as 1 and 2. Users' files hold them, so they must never change.
const one, two = "-f271a4fc6468", "-c9d6acce6485"

// reports takes the latest version's pin, or only its number.
func reports(namespace, pin, ready string) runtime.Object {
	number, _, hasDigest := strings.Cut(pin, "-")
	if hasDigest {
		number += ", latestPin: " + pin
	}
	return object("ComponentDefinition", namespace, "web", fmt.Sprintf(`status: {latestVersion: %s, conditions: [{type: Ready, %s}]}`, number, ready))
}

func stored(namespace string, n int) runtime.Object {
	return rt.YAML(fmt.Sprintf(`{apiVersion: trimtab.dev/v1alpha1, kind: StoredRevision, metadata: {namespace: %s, name: web-component-%d}}`, namespace, n))
}

func usedBy(users string) string {
	return `status: "False", reason: InUse, message: "it keeps working, and will be deleted once it is no longer used by ` + users + `"`
}

const ready = `status: "True", reason: null`

// restoredAlone is web as a backup has it after two specs with one spec.version, or after the first of them.
func restoredAlone(n int, named string) runtime.Object {
	d := &v1alpha1.ComponentDefinition{ObjectMeta: metav1.ObjectMeta{Namespace: "a", Name: "web"}}
	d.Spec.Version, d.Spec.Schematic.CUE = "1.0", &v1alpha1.CUE{Template: template(n)}
	text, _ := json.Marshal(revision.VersionOf(d))
	d.Annotations = map[string]string{"revisions.trimtab.dev/latest": fmt.Sprintf("%d-%.6x%s", n, sha256.Sum256(text), named)}
	return d
}

func TestUnderFaults(t *testing.T) {
	t.Parallel()
	explored := options
	explored.Explore = true
	rt.Table{{
		Name:  "is held by its user, and goes with its versions",
		Given: rt.Objects{web("a", 1, ""), app("a", "shop", "web")},
		Steps: rt.Steps{
			rt.Has(reports("a", "v1"+one, ready)),
			rt.Delete(web("a", 1, "")), rt.Has(reports("a", "v1"+one, usedBy("Application shop")), stored("a", 1)),
			rt.Delete(app("a", "shop", "web")),
		},
		Expect: rt.Expectations{rt.Absent(web("a", 1, ""), stored("a", 1))},
	}}.With(explored).Run(t, definition.ComponentController)
}

func TestDefinitions(t *testing.T) {
	t.Parallel()
	var edits rt.Steps
	for n := 4; n <= 25; n++ {
		edits = append(edits, rt.Apply(web("a", n, "3.0")))
	}
	trait := object("TraitDefinition", "a", "mark", `spec: {schematic: {cue: {template: "patch: {}"}}}`)
	binding := func(more string) runtime.Object {
		return object("ApplicationBinding", "a", "prod", `spec: {application: shop, overrides: [{component: c, traits: [{type: mark, `+more+`}]}]}`)
	}
	crowd := rt.Objects{web("a", 1, "")}
	for n := range 7 {
		crowd = append(crowd, app("a", fmt.Sprint("app", n), "web"))
	}
	rt.Table{{
		Name:  "is Ready only while it compiles",
		Given: rt.Objects{object("ComponentDefinition", "a", "web", `spec: {schematic: {cue: {template: "output: {"}}}`)},
		Steps: rt.Steps{rt.Has(reports("a", "v1", `status: "False", reason: InvalidTemplate`)), rt.Apply(web("a", 1, "")), rt.Restart(), rt.Writes()},
		Want:  rt.Objects{reports("a", "v2"+one, ready), stored("a", 1), stored("a", 2)},
	}, {
		Name:  "a reused spec.version stays with its first spec",
		Given: rt.Objects{web("a", 1, "1.0")},
		Steps: rt.Steps{
			rt.Apply(web("a", 2, "1.0")), rt.Has(reports("a", "v2"+two, `status: "True", reason: VersionTaken`)), rt.Event("web@1.0 stands for that spec, v1"),
			rt.Apply(web("a", 1, "1.0")), rt.Has(reports("a", "v3"+one, ready)),
			rt.Apply(web("a", 1, "v2")), rt.Event("pin this spec as web@2"),
			rt.Apply(web("a", 2, "1.1")),
		},
		Want: rt.Objects{reports("a", "v5"+two, ready)},
	}, {
		Name:  "a reused spec.version stays with its first spec while that is being restored",
		Given: rt.Objects{restoredAlone(2, "")},
		Want:  rt.Objects{reports("a", "v2"+two, `status: "True", reason: VersionTaken`)},
	}, {
		Name:  "the first spec gets its spec.version back",
		Given: rt.Objects{restoredAlone(1, " revisions.trimtab.dev/named")},
		Want:  rt.Objects{reports("a", "v1"+one, ready)},
	}, {
		Name:  "history is bounded, but for pins by content and by name",
		Given: rt.Objects{web("a", 1, "1.0"), app("a", "shop", "web@v1.0"), app("a", "blog", "web@v9"+two), app("b", "unrelated", "web@v4")},
		Steps: append(append(rt.Steps{rt.Apply(web("a", 2, "")), rt.Apply(web("a", 3, "3.0"))}, edits...),
			rt.Has(stored("a", 1), stored("a", 2), stored("a", 3), stored("a", 5)), rt.Absent(stored("a", 4)),
			rt.Apply(app("a", "blog", "web"))),
		Expect: rt.Expectations{rt.Has(stored("a", 1)), rt.Absent(stored("a", 2))},
	}, {
		Name:   "users of another namespace or name do not hold it",
		Given:  rt.Objects{web("a", 1, ""), app("b", "shop", "web"), app("a", "blog", "webservice"), app("a", "old", "web@revision:old-v1")},
		Steps:  rt.Steps{rt.Delete(web("a", 1, ""))},
		Expect: rt.Expectations{rt.Absent(web("a", 1, ""))},
	}, {
		Name:  "the system's is held by those who do not shadow it",
		Given: rt.Objects{web(system, 1, ""), web("a", 1, ""), app("a", "shop", "web"), app("b", "blog", "web@v1")},
		Steps: rt.Steps{
			rt.Delete(web(system, 1, "")), rt.Has(reports(system, "v1"+one, usedBy("Application b/blog"))),
			rt.Apply(web("b", 1, "")),
		},
		Expect: rt.Expectations{rt.Absent(web(system, 1, ""), stored(system, 1)), rt.Has(stored("a", 1), stored("b", 1))},
	}, {
		Name:   "nothing blocks the deletion of the system namespace",
		Given:  rt.Objects{web(system, 1, ""), app("b", "blog", "web")},
		Steps:  rt.Steps{rt.Delete(web(system, 1, "")), rt.Has(web(system, 1, "")), rt.Delete(rt.YAML(`{apiVersion: v1, kind: Namespace, metadata: {name: ` + system + `}}`))},
		Expect: rt.Expectations{rt.Absent(web(system, 1, ""))},
	}, {
		Name:  "names a few users, and is still versioned",
		Given: crowd,
		Steps: rt.Steps{rt.Delete(web("a", 1, "")), rt.Apply(web("a", 2, ""))},
		Want:  rt.Objects{reports("a", "v2"+two, usedBy("Application app0, Application app1, Application app2, Application app3, Application app4 and 2 more"))},
	}, {
		Name: "an Application that is stuck in deletion does not hold it",
		Given: rt.Objects{web("a", 1, ""), rt.YAML(`{apiVersion: trimtab.dev/v1alpha1, kind: Application,
  metadata: {namespace: a, name: shop, finalizers: [example.com/stuck]}, spec: {components: [{name: c, type: web}]}}`)},
		Steps:  rt.Steps{rt.Delete(web("a", 1, "")), rt.Has(web("a", 1, "")), rt.Delete(app("a", "shop", "web"))},
		Want:   rt.Objects{app("a", "shop", "web")},
		Expect: rt.Expectations{rt.Absent(web("a", 1, ""))},
	}, {
		Name:   "a binding holds the trait that it adds",
		Given:  rt.Objects{trait, binding("")},
		Steps:  rt.Steps{rt.Delete(trait), rt.Has(trait), rt.Apply(binding("disable: true"))},
		Expect: rt.Expectations{rt.Absent(trait)},
	}, {
		Name:   "stays while the server cannot say who uses it",
		Given:  rt.Objects{web("a", 1, "")},
		Steps:  rt.Steps{rt.Fail(rt.Request{Verb: "list", Kind: "Application", Times: rt.Forever}), rt.Delete(web("a", 1, ""))},
		Want:   rt.Objects{web("a", 1, ""), stored("a", 1)},
		Expect: rt.Expectations{rt.Error("looking for users")},
	}}.With(options).Run(t, definition.ComponentController, definition.TraitController)
}

func TestAChartsCopyGoesAfterItsLastRevisionInAnotherNamespace(t *testing.T) {
	t.Parallel()
	if os.Getenv("TRIMTAB_TEST_CLUSTER") == "real" {
		t.Skip("needs the fake clock")
	}
	archive := rt.YAML(`{apiVersion: v1, kind: Secret, metadata: {namespace: ` + system + `, name: trimtab.chart.0123.0,
  labels: {charts.trimtab.dev/definition: deleted}, annotations: {charts.trimtab.dev/digest: "sha256:a"}}}`)
	user := rt.YAML(`{apiVersion: trimtab.dev/v1alpha1, kind: StoredRevision, revision: 1, data: {}, metadata: {namespace: a, name: shop-v1,
  labels: {revisions.trimtab.dev/kind: Application}, annotations: {revisions.trimtab.dev/charts: "sha256:a"}}}`)
	rt.Table{{
		Name:   "a system definition has been deleted",
		Given:  rt.Objects{archive, user},
		Steps:  rt.Steps{rt.Advance(3 * time.Hour), rt.Has(archive), rt.Delete(user), rt.Advance(time.Hour)},
		Expect: rt.Expectations{rt.Absent(archive)},
	}}.With(options).Run(t, definition.ComponentController)
}
