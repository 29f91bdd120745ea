package placement_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/runtime"

	tt "github.com/trimtab-dev/trimtab/internal/app/targets/targettest"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
	"github.com/trimtab-dev/trimtab/pkg/reconciler/placement"
	rt "github.com/trimtab-dev/trimtab/pkg/reconcilertest"
)

const (
	prod  = "targetSelector: {matchLabels: {env: prod}}"
	group = "resourceSelector: {matchLabels: {group: g}}"
)

func unprobed(name, env string) runtime.Object {
	return tt.Object("Target", name+", labels: {env: "+env+"}", "spec: {kubeconfigSecretRef: {name: s}}")
}

func target(name, env string) runtime.Object {
	return tt.Object("Target", name+", labels: {env: "+env+"}", `spec: {kubeconfigSecretRef: {name: s}}, status: {conditions: [{type: Ready, status: "True"}]}`)
}

// breaks has a Target fail from now on.
func breaks(name string) rt.Action {
	named := &v1alpha1.Target{}
	named.Name, named.Namespace = name, "default"
	return rt.Change(named, func(t *v1alpha1.Target) { t.Status.Manage().MarkFalse("Ready", "Unreachable", "") })
}

func returns(name string) rt.Action { return rt.SetStatus(tt.Reports("Target", name, "True", "", "")) }

func place(name, spec string) runtime.Object { return tt.Object("Placement", name, "spec: {"+spec+"}") }

func picked(targets string) rt.Expectation {
	return rt.Has(tt.Reports("Placement", "p", "True", "", "targets: "+targets))
}

func stuck(targets, reason, message string) rt.Expectation {
	return rt.Has(tt.Reports("Placement", "p", "False", fmt.Sprintf("%s, message: %q", reason, message), "targets: "+targets))
}

func member(metadata string) runtime.Object {
	return tt.Object("RemoteResource", metadata+", labels: {group: g}", "spec: {manifest: {}}")
}

func readyIn(name, cluster, placements string) rt.Action {
	return rt.SetStatus(tt.Reports("RemoteResource", name, "True", "",
		fmt.Sprintf("observedGeneration: 1, placements: %s, clusters: [{name: %s, status: Ready}]", placements, cluster)))
}

func TestPlacementSurvivesFaults(t *testing.T) {
	t.Parallel()
	rt.Table{{
		Name:  "says why nothing matches, then picks",
		Given: rt.Objects{place("p", prod), target("a", "test")},
		Steps: rt.Steps{stuck("null", "NoTarget", "none of the Targets a matches env=prod"), rt.Apply(target("b", "prod")), picked("[b]")},
	}, {
		Name:  "is sticky across new Targets and an outage",
		Given: rt.Objects{place("p", prod), target("b", "prod")},
		Steps: rt.Steps{
			rt.Apply(target("a", "prod")), picked("[b]"),
			breaks("b"), stuck("[b]", "TargetNotReady", "not ready: b (Unreachable); deliveries there wait, since failoverAfter is not set"),
		},
	}, {
		Name:  "reports on its group",
		Given: rt.Objects{place("p", group+", expectedResources: 2"), target("a", "prod"), member("one")},
		Steps: rt.Steps{
			readyIn("one", "a", "[p]"), stuck("[a]", "ResourcesMissing", "resourceSelector matches 1 of the 2 RemoteResources expected"),
			rt.Apply(member("two")), rt.Has(tt.Reports("Placement", "p", "Unknown", "Progressing", "resourcesReady: 1/2")),
			readyIn("two", "a", "[p]"), picked("[a]"),
		},
	}}.With(tt.Options(true)).Run(t, placement.Controller)
}

func TestPlacement(t *testing.T) {
	t.Parallel()
	var many rt.Objects
	for i := range 12 {
		many = append(many, place(fmt.Sprint("p", i), ""))
	}
	even := rt.Check("each Target has four", func(ctx context.Context, c *rt.Cluster) error {
		all, err := rt.List(ctx, c, &v1alpha1.Placement{})
		load := map[string]int{}
		for _, p := range all {
			load[fmt.Sprint(p.Status.Targets)]++
		}
		if err == nil && (load["[a]"] != 4 || load["[b]"] != 4 || load["[c]"] != 4) {
			err = fmt.Errorf("the load is %v", load)
		}
		return err
	})
	only := func(name string) string {
		return "targetSelector: {matchExpressions: [{key: trimtab.dev/target, operator: In, values: [" + name + "]}]}"
	}
	rt.Table{{
		Name:  "many at once are spread, and stay",
		Given: rt.Objects{target("a", "prod"), target("b", "prod"), target("c", "prod")},
		Steps: rt.Steps{rt.Apply(many...), even, rt.Apply(target("d", "prod")), rt.Restart(), even},
	}, {
		Name:  "those applied with their Targets wait for all of them to answer",
		Given: append(rt.Objects{target("a", "prod"), unprobed("b", "prod"), unprobed("c", "prod")}, many...),
		// The wait is shorter than the steps take on a real cluster, which Advance leaves out.
		Steps: rt.Steps{rt.Advance(0), returns("b"), returns("c"), even},
	}, {
		Name:  "but not for one that hangs",
		Given: rt.Objects{place("p", ""), target("a", "prod"), unprobed("b", "prod")},
		Steps: rt.Steps{rt.Advance(4 * time.Second), picked("[a]")},
	}, {
		Name:  "a pick that stops matching stays until another can take over",
		Given: rt.Objects{place("p", prod), target("a", "prod")},
		Steps: rt.Steps{
			rt.Apply(unprobed("a", "test")),
			stuck("[a]", "NoLongerMatches", "keeping a until a Target that matches can take over: none of the Targets a matches env=prod"),
			rt.Apply(target("b", "prod")), picked("[b]"), rt.Event("Dropped a, which no longer matches"),
		},
	}, {
		Name:  "all follows labels, keeps what is down, and never empties itself",
		Given: rt.Objects{place("p", prod+", all: true, failoverAfter: 1s"), target("a", "prod"), target("b", "prod"), target("c", "test")},
		Steps: rt.Steps{
			picked("[a, b]"), rt.Apply(unprobed("a", "test"), unprobed("c", "prod")), picked("[b, c]"),
			breaks("b"), rt.Advance(time.Minute), stuck("[b, c]", "TargetNotReady", "not ready: b (Unreachable); deliveries there wait"),
			rt.Apply(place("p", "all: true, targetSelector: {matchLabels: {env: pord}}")),
			rt.Has(tt.Reports("Placement", "p", "False", "NoLongerMatches", "targets: [b, c]")),
		},
	}, {
		Name:  "a lower count drops the unready first, and then the most loaded",
		Given: rt.Objects{place("p", "count: 4"), place("q", only("b")), target("a", "prod"), target("b", "prod"), target("c", "prod")},
		Steps: rt.Steps{
			stuck("[a, b, c]", "TooFewTargets", "picked 3 of 4: no other Target matches"),
			breaks("a"), rt.Apply(place("p", "count: 2")), picked("[b, c]"), rt.Apply(place("p", "count: 1")), picked("[c]"),
		},
	}, {
		Name:  "fails over after the grace period, and not back",
		Given: rt.Objects{place("p", "failoverAfter: 5m"), target("a", "prod")},
		Steps: rt.Steps{
			rt.Apply(target("b", "prod")), breaks("a"), rt.Advance(4 * time.Minute), returns("a"), breaks("a"), rt.Advance(4 * time.Minute),
			rt.Restart(), stuck("[a]", "TargetNotReady", "not ready: a (Unreachable); failing over after 5m0s"),
			rt.Advance(61 * time.Second), picked("[b]"), rt.Event("has not been ready for 5m0s"), returns("a"), picked("[b]"),
		},
	}, {
		Name:  "with nowhere to fail over to, it stays",
		Given: rt.Objects{place("p", "failoverAfter: 1s"), target("a", "prod")},
		Steps: rt.Steps{breaks("a"), rt.Advance(time.Minute), stuck("[a]", "TargetNotReady", "not ready: a (Unreachable); no other Target can take over")},
	}, {
		Name:  "a Target that is gone is replaced",
		Given: rt.Objects{place("p", ""), target("a", "prod")},
		Steps: rt.Steps{
			rt.Delete(unprobed("a", "prod")), stuck("null", "NoTarget", "the namespace default has no Targets"),
			rt.Apply(target("b", "prod")), picked("[b]"),
		},
	}, {
		Name: "one made anew goes where its members are, however loaded or unready",
		Given: rt.Objects{
			target("a", "prod"), target("b", "prod"), place("other", only("b")), member(tt.Delivered("one", "b")),
			tt.Object("ApplicationBinding", tt.Delivered("prod", "b"), "spec: {application: shop, placement: q}"),
		},
		Steps: rt.Steps{breaks("b"), rt.Apply(place("p", group), place("q", ""))},
		Want:  rt.Objects{tt.Object("Placement", "p", "status: {targets: [b]}"), tt.Object("Placement", "q", "status: {targets: [b]}")},
	}, {
		Name:  "a member that is ready elsewhere, or contested, is not ready",
		Given: rt.Objects{place("p", group), target("a", "prod"), member("one")},
		Steps: rt.Steps{
			readyIn("one", "b", "[p]"), rt.Has(tt.Reports("Placement", "p", "Unknown", "Progressing", "resourcesReady: 0/1")),
			readyIn("one", "a", "[p, q]"), stuck("[a]", "Conflict", "selected by more than one Placement: one (also by q)"),
		},
	}, {
		Name:  "an empty resourceSelector groups nothing",
		Given: rt.Objects{place("p", "resourceSelector: {}"), target("a", "prod"), member("one")},
		Want:  rt.Objects{tt.Reports("Placement", "p", "True", "", "resources: null")},
	}}.With(tt.Options(false)).Run(t, placement.Controller)
}
