package application_test

import (
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/runtime"

	it "github.com/trimtab-dev/trimtab/internal/app/delivery/deliverytest"
	"github.com/trimtab-dev/trimtab/pkg/health"
	"github.com/trimtab-dev/trimtab/pkg/reconciler/application"
	rt "github.com/trimtab-dev/trimtab/pkg/reconcilertest"
)

func TestDependingOnACustomResource(t *testing.T) {
	t.Parallel()
	crd := func(kind, plural, rest string) runtime.Object {
		return object("apiextensions.k8s.io/v1", "CustomResourceDefinition", "name: "+plural+".example.com", `spec: {group: example.com, scope: Namespaced,
  names: {kind: `+kind+`, plural: `+plural+`}, versions: [{name: v1, served: true, storage: true,
  schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}, `+rest+`}]}`)
	}
	db := func(kind string) string {
		return raw("db", "{apiVersion: example.com/v1, kind: "+kind+", metadata: {name: db}}", "")
	}
	waits := it.Shop(db("Database")+","+after("db", "one", ""), "")
	web, held := it.Note("shop-web", "one"), rt.Absent(it.Note("shop-web", ""))
	options := withComponents(false)
	options.CRDs = append(options.CRDs, crd("Database", "databases", "subresources: {status: {}}"), crd("Setting", "settings", ""))
	rt.Table{{
		Name:  "waits for the status that its kind declares",
		Given: rt.Objects{waits},
		Steps: rt.Steps{
			rt.Advance(9 * time.Minute), rt.Restart(), held, says("remove the dependsOn"),
			rt.SetStatus(object("example.com/v1", "Database", "name: db", "status: {phase: Running}")),
		},
		Want: rt.Objects{web, shopIs("", "")},
	}, {
		Name:  "does not wait for ever",
		Given: rt.Objects{waits},
		Steps: rt.Steps{held, rt.Advance(10 * time.Minute)},
		Want:  rt.Objects{web, shopIs("", "")},
	}, {
		Name:  "does not wait for a kind that declares no status",
		Given: rt.Objects{it.Shop(db("Setting")+","+after("db", "one", ""), "")},
		Want:  rt.Objects{web, shopIs("", "")},
	}, {
		Name:  "what nothing depends on has only the short grace period",
		Given: rt.Objects{it.Shop(db("Database"), "")},
		Steps: rt.Steps{rt.Has(shopIs("MembersNotReady", "")), rt.Advance(health.StatusGracePeriod)},
		Want:  rt.Objects{shopIs("", "")},
	}}.With(options).Run(t, application.Controller)
}
