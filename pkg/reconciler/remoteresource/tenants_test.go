package remoteresource_test

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"

	tt "github.com/trimtab-dev/trimtab/internal/app/targets/targettest"
	"github.com/trimtab-dev/trimtab/pkg/reconciler/placement"
	"github.com/trimtab-dev/trimtab/pkg/reconciler/remoteresource"
	"github.com/trimtab-dev/trimtab/pkg/reconciler/target"
	rt "github.com/trimtab-dev/trimtab/pkg/reconcilertest"
)

func TestContainersSpareTheirTenants(t *testing.T) {
	t.Parallel()
	namespace := func(name string) string { return `{apiVersion: v1, kind: Namespace, metadata: {name: ` + name + `}}` }
	member := func(metadata, manifest string) runtime.Object {
		return tt.Object("RemoteResource", "space, labels: {group: g}"+metadata, "spec: {manifest: "+manifest+"}")
	}
	shop, inside := namespace("shop"), note("first, namespace: shop", "a")
	space, tenant := member("", shop), remote(inside, "")
	const crd = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: gadgets.example.com},
  spec: {group: example.com, scope: Namespaced, names: {kind: Gadget, plural: gadgets},
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`
	const gadget = `{apiVersion: example.com/v1, kind: Gadget, metadata: {name: x, namespace: default}}`
	binding := tt.Object("ApplicationBinding", `b, annotations: {children.trimtab.dev/binding: '[{"set":"a","cluster":"east","kinds":["v1 Service shop"]}]'}`,
		"spec: {application: a}")
	waits := tt.Reports("RemoteResource", "space", "False", "DeletionWaits", "")
	rt.Table{{
		Name:  "a Namespace goes after its tenants",
		Given: onEast(space),
		Steps: rt.Steps{
			rt.Apply(tenant, binding), rt.Delete(space), rt.Error("Namespace shop holds the objects of RemoteResource r, ApplicationBinding b"),
			rt.Has(east(inside), waits),
			rt.Delete(tenant), rt.Has(east(shop)), rt.Delete(binding), rt.Absent(space, east(shop)),
		},
	}, {
		Name:  "a CRD goes after its tenants",
		Given: onEast(member("", crd)),
		Steps: rt.Steps{
			// A row's clusters start with each CRD that it mentions.
			rt.Apply(east(strings.Replace(crd, "gadgets.example.com", "gadgets.example.com, annotations: {trimtab.dev/adopt: default/space}", 1))),
			rt.Apply(remote(gadget, "")), rt.Delete(space), rt.Error("gadgets.example.com holds the objects of RemoteResource r"),
			rt.Has(east(gadget)), rt.Delete(tenant), rt.Absent(space, east(crd)),
		},
	}, {
		Name:  "the wait can be ended",
		Given: onEast(space),
		Steps: rt.Steps{
			rt.Apply(tenant), rt.Delete(space), rt.Error("trimtab.dev/orphan=all"),
			rt.Apply(member(", annotations: {trimtab.dev/orphan: all}", shop)), rt.Absent(space), rt.Has(east(shop), east(inside)),
		},
	}, {
		Name:  "a dead cluster is named, and can be left",
		Given: onEast(space),
		Steps: rt.Steps{
			tt.Outage("east"), noticed, rt.Delete(space), rt.Error("trimtab.dev/orphan=unreachable"), rt.Has(waits),
			rt.Apply(member(", annotations: {trimtab.dev/orphan: unreachable}", shop)), rt.Absent(space), rt.Has(east(shop)),
		},
	}, {
		Name:  "an orphan keeps it, even one that was deleted first",
		Given: onEast(space),
		Steps: rt.Steps{
			rt.Apply(remote(inside, "policy: OrphanOnDelete")), rt.Delete(tenant), rt.Restart(),
			rt.Delete(space), rt.Event("holds the objects of RemoteResource r, and so stays"), rt.Absent(space), rt.Has(east(shop), east(inside)),
		},
	}, {
		Name:  "an observed object keeps it through a move",
		Given: onEast(space),
		Steps: rt.Steps{
			rt.Apply(east(inside), remote(inside, "policy: ObserveOnly")), rt.Apply(place("p", "west", "")),
			rt.Has(west(shop), east(shop), east(inside), tt.Object("RemoteResource", "space", "status: {clusters: [{name: west}]}")),
		},
	}, {
		Name:  "a move retains it, and a move back takes it back",
		Given: onEast(space),
		Steps: rt.Steps{
			rt.Apply(place("p", "west", "")), rt.Event("Retained Namespace shop in cluster east"),
			rt.Has(west(shop), east(shop), tt.Object("RemoteResource", "space", "status: {clusters: [{name: west}]}")),
			rt.Apply(place("p", "east", "")), rt.Has(tt.Reports("RemoteResource", "space", "True", "", "")),
			rt.Delete(space), rt.Absent(space, east(shop)), rt.Has(west(shop)),
		},
	}, {
		Name:  "a rename retains it, even through a deletion",
		Given: onEast(space),
		Steps: rt.Steps{
			rt.Apply(member("", namespace("store"))), rt.Has(east(namespace("store")), east(shop)),
			rt.Delete(space), rt.Absent(space, east(namespace("store"))), rt.Has(east(shop)),
		},
	}}.With(tt.Options(false)).Run(t, target.Controller, placement.Controller, remoteresource.Controller)
}
