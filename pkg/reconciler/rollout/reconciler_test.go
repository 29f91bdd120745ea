package rollout_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	it "github.com/trimtab-dev/trimtab/internal/app/delivery/deliverytest"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
	"github.com/trimtab-dev/trimtab/pkg/children"
	"github.com/trimtab-dev/trimtab/pkg/reconciler/application"
	"github.com/trimtab-dev/trimtab/pkg/reconciler/binding"
	"github.com/trimtab-dev/trimtab/pkg/reconciler/rollout"
	rt "github.com/trimtab-dev/trimtab/pkg/reconcilertest"
)

const manual = "application: shop, traffic: {steps: [{weight: 20}]}"

func notes(text string) runtime.Object { return it.Shop(it.Says("web", text), "bindingsOnly: true") }

func say(east, west string) rt.Expectation {
	return rt.Has(rt.In("east", it.Note("prod-web", east)), rt.In("west", it.Note("prod-web", west)))
}

// served holds if each weighted backend of the owner's exists and is ready.
var served = rt.Check("traffic goes only to what is ready", func(ctx context.Context, c *rt.Cluster) error {
	like := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "gateway.networking.k8s.io/v1", "kind": "HTTPRoute"}}
	routes, err := rt.List(ctx, c, like)
	for _, route := range routes {
		rules, _, _ := unstructured.NestedSlice(route.Object, "spec", "rules")
		for _, ref := range rules[0].(map[string]any)["backendRefs"].([]any) {
			name, weight := ref.(map[string]any)["name"].(string), ref.(map[string]any)["weight"]
			if weight == nil || weight == int64(0) || name != "shop-web" && name != "shop-web-canary" {
				continue
			}
			_, missing := rt.Get(ctx, c, &corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: name}})
			d, absent := rt.Get(ctx, c, &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Name: name}})
			if err = errors.Join(err, missing, absent); err == nil && (d.Status.ReadyReplicas == 0 || d.Status.ObservedGeneration != d.Generation) {
				err = fmt.Errorf("%s has the weight %d, and is not ready", name, weight)
			}
		}
	}
	return err
})

func TestTrafficUnderFaults(t *testing.T) {
	t.Parallel()
	rt.Table{{
		Name:  "promotes a canary",
		Given: rt.Objects{shop("one"), governs("application: shop, traffic: {steps: [{weight: 100, hold: 0s}]}")},
		Steps: rt.Steps{rt.Apply(shop("two"))},
		Want:  rt.Objects{runs("shop-web", "two"), whole, phase("Complete", "stable: {revision: shop-v2}"), it.Ready("Application", "shop", "", "")},
		Expect: rt.Expectations{
			noCanary, rt.Event("has 100% of the traffic"), rt.Event("Normal Complete shop-v2 is rolled out"),
		},
		Invariants: rt.Expectations{served},
	}}.With(explored(it.Account(), it.Permissions("default"), it.Grant("default"), server)).Run(t, application.Controller, rollout.Controller, pods)
}

// westIsSpared allows the bad revision in the second wave only as a new binding's first, which replaces nothing.
var westIsSpared = rt.Check("the bad revision replaces nothing in west", func(ctx context.Context, c *rt.Cluster) error {
	note, err := rt.Get(ctx, c.In("west"), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "prod-web"}})
	if apierrors.IsNotFound(err) || err == nil && note.Data["text"] != "bad" {
		return nil
	} else if err != nil {
		return err
	}
	snapshots, err := rt.List(ctx, c, &v1alpha1.StoredRevision{})
	snapshots = slices.DeleteFunc(snapshots, func(s *v1alpha1.StoredRevision) bool {
		return len(s.OwnerReferences) == 0 || string(s.OwnerReferences[0].UID) != note.Labels[children.OwnerLabel("binding")]
	})
	if err == nil && len(snapshots) != 1 {
		err = fmt.Errorf("west has it from a binding with %d snapshots", len(snapshots))
	}
	return err
})

func TestWavesUnderFaults(t *testing.T) {
	t.Parallel()
	rt.Table{{
		Name:       "a bad revision stops at the first wave and rolls back",
		Given:      append(placed("east", "west"), notes("one"), governs("binding: prod, waves: [{size: 1}], progressDeadline: 5s")),
		Steps:      rt.Steps{rt.Apply(notes("bad")), say("bad", "one"), rt.Advance(7 * time.Second), say("one", "one")},
		Want:       rt.Objects{phase("RolledBack", "rollback: {reason: DeadlineExceeded}")},
		Expect:     rt.Expectations{rt.Event("Warning RolledBack")},
		Invariants: rt.Expectations{westIsSpared},
	}}.With(explored(note)).Run(t, application.Controller, binding.Controller, rollout.Controller)
}

func TestRollouts(t *testing.T) {
	t.Parallel()
	begun := rt.Steps{rt.Apply(shop("two")), rt.Has(split(20), runs("shop-web", "one"), runs("shop-web-canary", "two"), phase("Waiting", "weight: 20")),
		rt.Has(rt.YAML(`{apiVersion: trimtab.dev/v1alpha1, kind: Application, metadata: {name: shop}, status: {members: [
			{kind: Deployment, name: shop-web, canary: null}, {kind: Deployment, name: shop-web-canary, canary: true}]}}`))}
	then := func(steps ...rt.Step) rt.Steps { return append(append(rt.Steps{}, begun...), steps...) }
	given := rt.Objects{shop("one"), governs(manual)}
	second := it.Trimtab("ApplicationDeployment", "another", "spec: {application: shop}")
	o := options()
	o.Invariants = rt.Expectations{served}
	rt.Table{{
		Name:  "steps are held for a time or until resumed",
		Given: rt.Objects{shop("one"), governs("application: shop, traffic: {steps: [{weight: 20}, {weight: 50, hold: 5m}]}")},
		Steps: then(rt.Advance(time.Hour), rt.Restart(), rt.Writes(), resume, rt.Advance(4*time.Minute), rt.Has(split(50)), rt.Advance(62*time.Second), noCanary),
		Want:  rt.Objects{runs("shop-web", "two"), whole, phase("Complete", "")},
	}, {
		Name: "on abort the canary stays until the gateway has taken the traffic off it", Given: given,
		Steps: then(accepts("shop-web", 2), abort, rt.Has(whole, runs("shop-web-canary", "two"), phase("RollingBack", "")),
			accepts("shop-web", 3), noCanary, rt.Advance(time.Hour), rt.Writes(), rt.Has(phase("RolledBack", "")), retry),
		Want: rt.Objects{split(20)},
	}, {
		Name: "so it does when the ApplicationDeployment is deleted", Given: given,
		Steps: then(accepts("shop-web", 2), rt.Delete(governs("")), rt.Has(whole, runs("shop-web", "one"), runs("shop-web-canary", "two")),
			accepts("shop-web", 3), noCanary, rt.Absent(governs(""))),
		Want: rt.Objects{runs("shop-web", "two")},
	}, {
		Name: "a new revision starts afresh", Given: given,
		Steps: then(rt.Apply(shop("three"))),
		Want:  rt.Objects{split(20), runs("shop-web", "one"), runs("shop-web-canary", "three")},
	}, {
		Name:  "volumes outlive a rollback",
		Given: rt.Objects{stores("one", "old"), governs("application: shop, progressDeadline: 5s")},
		Steps: rt.Steps{
			rt.Apply(stores("bad", "new")), rt.Has(claim("old", ""), claim("new", "")), rt.Advance(7 * time.Second),
			rt.Has(phase("RolledBack", ""), claim("old", ""), claim("new", "")), rt.Apply(stores("two", "new")), rt.SetStatus(claim("new", "status: {phase: Bound}")),
		},
		Want: rt.Objects{phase("Complete", "stable: {revision: shop-v3}"), claim("new", ""), claim("old", "")},
	}, {
		Name: "one that may be pruned is kept until the rollout is complete",
		Given: rt.Objects{governs("application: shop, progressDeadline: 5s"), it.Shop("{name: web, type: server, properties: {image: one}}, "+
			"{name: data, type: k8s-objects, properties: {objects: [{apiVersion: v1, kind: PersistentVolumeClaim, "+
			"metadata: {name: old, annotations: {trimtab.dev/prune: enabled}}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]}}", "")},
		Steps: rt.Steps{
			rt.SetStatus(claim("old", "status: {phase: Bound}")), rt.Apply(shop("bad")), rt.Has(runs("shop-web", "bad"), claim("old", "")),
			rt.Advance(7 * time.Second), rt.Has(phase("RolledBack", ""), claim("old", "status: {phase: Bound}")), rt.Apply(shop("two")),
		},
		Want:   rt.Objects{phase("Complete", "stable: {revision: shop-v3}")},
		Expect: rt.Expectations{rt.Absent(claim("old", ""))},
	}, {
		Name: "a rename that is rolled back serves until the old name is healthy",
		Given: append(placed("east", "west"), notes("bad"), governs("binding: prod, waves: [{size: 1}], progressDeadline: 5s"),
			rt.In("west", it.Note("prod-api", "taken"))),
		Steps: rt.Steps{
			rt.Apply(it.Shop(it.Says("api", "two"), "bindingsOnly: true")), rt.Absent(rt.In("east", it.Note("prod-web", ""))), rt.Advance(7 * time.Second),
		},
		Want: rt.Objects{phase("RolledBack", ""), rt.In("east", it.Note("prod-web", "bad")), rt.In("east", it.Note("prod-api", "two"))},
	}, {
		Name: "suspending the owner pauses it", Given: given,
		Steps: then(rt.Apply(it.Shop("{name: web, type: server, properties: {image: two}}", "suspend: true")), rt.Advance(time.Hour),
			rt.Has(split(20), phase("Paused", "")), rt.Apply(shop("two")), resume),
		Want: rt.Objects{runs("shop-web", "two"), phase("Complete", "")},
	}, {
		Name: "a step with no canary says so", Given: given,
		Steps: then(rt.Apply(shop("one")), noCanary, rt.Event("shop-v3 in wave 1 (local) is at the step of 20%, but has no canary")),
		Want:  rt.Objects{whole, phase("Waiting", "")},
	}, {
		Name: "deleting it never deploys what it rolled back", Given: given,
		Steps: then(abort, rt.Delete(governs("")), rt.Absent(governs("")), rt.Restart(), noCanary,
			rt.Has(runs("shop-web", "one"), it.Ready("Application", "shop", "RolledBack", "")), rt.Apply(shop("three"))),
		Want: rt.Objects{runs("shop-web", "three"), it.Ready("Application", "shop", "", "rolledBack: null")},
	}, {
		Name: "the next one inherits the rollback, and can retry", Given: given,
		Steps: then(abort, rt.Delete(governs("")), rt.Apply(governs(manual)), noCanary, rt.Has(phase("RolledBack", "")), retry),
		Want:  rt.Objects{split(20), runs("shop-web", "one"), runs("shop-web-canary", "two")},
	}, {
		Name: "the owner tells a restore of the stable revision until the rollout is complete", Given: given,
		Steps: then(rt.Has(it.Object("trimtab.dev/v1alpha1", "Application", "name: shop, annotations: {revisions.trimtab.dev/held-back: '"+
			`{"candidate":{"name":"shop-v2","revision":"shop-v2"},"stable":{"name":"shop-v1","revision":"shop-v1"}}'}`, "")),
			resume, rt.Has(it.Object("trimtab.dev/v1alpha1", "Application", "name: shop, annotations: {revisions.trimtab.dev/held-back: null}", ""))),
	}, {
		Name: "the canary is as large as the live primary", Given: given,
		Steps: append(rt.Steps{rt.Change(&appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Name: "shop-web"}}, func(d *appsv1.Deployment) {
			d.Spec.Replicas = new(int32(12))
		})}, begun...),
		Want: rt.Objects{it.Object("apps/v1", "Deployment", "name: shop-web-canary", "spec: {replicas: 12}")},
	}, {
		Name: "a route whose backends do not resolve is unhealthy, and is rolled back", Given: given,
		Steps: then(rt.SetStatus(route("shop-web", `status: {parents: [{parentRef: {name: gw}, conditions: [
			{type: Accepted, status: "True"}, {type: ResolvedRefs, status: "False", reason: BackendNotFound}]}]}`)),
			rt.Has(phase("Progressing", "")), rt.Advance(11*time.Minute), noCanary),
		Want: rt.Objects{whole, phase("RolledBack", ""), it.Trimtab("Application", "shop", "status: {members: [{kind: HTTPRoute, status: InProgress}]}")},
	}, {
		Name: "a spec that makes no revision does not stand in the way of an abort", Given: given,
		Steps: then(rt.Apply(it.Shop("{name: web, type: unknown}", "")), abort, noCanary),
		Want:  rt.Objects{whole, runs("shop-web", "one"), phase("RolledBack", "")},
	}, {
		Name: "the stable revision is never trimmed", Given: given,
		Steps: then(rt.Apply(it.Shop("{name: web, type: server, properties: {image: three}}", "revisionHistoryLimit: 1")), rt.Restart(), abort, noCanary),
		Want:  rt.Objects{whole, it.Object("trimtab.dev/v1alpha1", "StoredRevision", "name: shop-v1", "")},
	}, {
		Name: "an unhealthy canary gets no traffic", Given: given,
		Steps: rt.Steps{rt.Apply(shop("bad")), rt.Has(whole, runs("shop-web-canary", "bad")), rt.Advance(11 * time.Minute), noCanary},
		Want:  rt.Objects{runs("shop-web", "one"), phase("RolledBack", "")},
	}, {
		Name: "a candidate that does not render is rolled back", Given: given,
		Steps: rt.Steps{rt.Apply(shop("unrenderable")), rt.Advance(11 * time.Minute), rt.Event("no such image; deploy another"), noCanary},
		Want:  rt.Objects{runs("shop-web", "one"), phase("RolledBack", "")},
	}, {
		Name: "without a route nothing changes", Given: rt.Objects{unrouted("one"), governs(manual)},
		Steps: rt.Steps{rt.Apply(unrouted("two")), noCanary, rt.Advance(11 * time.Minute), rt.Event("the components render no HTTPRoute")},
		Want:  rt.Objects{runs("shop-web", "one"), phase("RolledBack", "")},
	}, {
		Name:  "governs what already runs, and a second one waits its turn",
		Given: rt.Objects{shop("one")},
		Steps: append(append(rt.Steps{rt.Apply(governs(manual)), rt.Apply(second)}, begun...),
			rt.Has(it.Ready("ApplicationDeployment", "another", "Conflict", "")), rt.Delete(governs("")), noCanary),
		Want: rt.Objects{runs("shop-web", "two"), it.Ready("ApplicationDeployment", "another", "", "stable: {revision: shop-v2}")},
	}, {
		Name: "the owner waits while the status cannot be written", Given: rt.Objects{shop("one")},
		Steps: rt.Steps{
			rt.Fail(rt.Request{Kind: "ApplicationDeployment", Subresource: "status", Times: rt.Forever, Err: apierrors.NewServiceUnavailable("later")}),
			rt.Apply(governs(manual)), rt.Apply(shop("two")), rt.Has(runs("shop-web", "one")), rt.Heal(), rt.Advance(time.Minute),
		},
		Want: rt.Objects{split(20)},
	}, {
		Name:  "waves follow each other, also for a change of overrides",
		Given: append(placed("east", "west"), notes("one"), governs("binding: prod, waves: [{targets: [west]}]")),
		Steps: rt.Steps{
			rt.Apply(it.Trimtab("ApplicationBinding", "prod", "spec: {application: shop, placement: all, overrides: [{component: web, properties: {text: bad}}]}")),
			say("one", "bad"), rt.Apply(notes("two"), placed()[0]), say("two", "two"),
		},
		Want: rt.Objects{phase("Complete", "updated: 2/2")},
	}}.With(o).Run(t, controllers...)

	rt.Table{{
		Name: "a recreated owner starts from nothing", Given: given,
		Steps: then(rt.Delete(shop("")), rt.Has(it.Ready("ApplicationDeployment", "shop", "OwnerNotFound", "stable: null")), rt.Apply(shop("three")), noCanary),
		Want:  rt.Objects{runs("shop-web", "three"), phase("Complete", "stable: {revision: shop-v1}")},
	}}.With(options()).Run(t, controllers...)
}

func TestExistingRoute(t *testing.T) {
	t.Parallel()
	const spec = "application: shop, progressDeadline: 5s, traffic: {existingRoute: mine, steps: [{weight: 20}]}"
	mine := func(backends string) runtime.Object {
		return route("mine", "spec: {parentRefs: [{name: gw}], rules: [{backendRefs: ["+backends+"]}, {backendRefs: [{name: other}]}]}")
	}
	const original = "{name: shop-web, port: 80}"
	// is compares the backends in full, which Has does not.
	is := func(want string) rt.Expectation {
		return rt.Check("the route has "+want, func(ctx context.Context, c *rt.Cluster) error {
			u, err := rt.Get(ctx, c, &unstructured.Unstructured{Object: map[string]any{
				"apiVersion": "gateway.networking.k8s.io/v1", "kind": "HTTPRoute", "metadata": map[string]any{"name": "mine"},
			}})
			if err != nil {
				return err
			}
			got := ""
			rules, _, _ := unstructured.NestedSlice(u.Object, "spec", "rules")
			for _, rule := range rules {
				for _, ref := range rule.(map[string]any)["backendRefs"].([]any) {
					got += fmt.Sprint(ref.(map[string]any)["name"], "=", ref.(map[string]any)["weight"], " ")
				}
			}
			if got += fmt.Sprint(len(u.GetAnnotations()), " notes"); got != want {
				return errors.New("it has " + got)
			}
			return nil
		})
	}
	borrowed, back := is("shop-web=80 shop-web-canary=20 other=<nil> 1 notes"), is("shop-web=<nil> other=<nil> 0 notes")
	given := rt.Objects{unrouted("one"), mine(original), governs(spec)}
	two := rt.Apply(unrouted("two"))
	rt.Table{{
		Name: "is put back after a promotion", Given: given, Invariants: rt.Expectations{served},
		Steps: rt.Steps{two, borrowed, resume, back, noCanary},
		Want:  rt.Objects{runs("shop-web", "two"), phase("Complete", "borrowed: null")},
	}, {
		Name: "is put back before the canary goes", Given: given, Invariants: rt.Expectations{served},
		Steps: rt.Steps{two, accepts("mine", 2), abort, back, rt.Has(runs("shop-web-canary", "two")), accepts("mine", 3), rt.Advance(3 * time.Second), noCanary},
		Want:  rt.Objects{phase("RolledBack", "borrowed: null")},
	}, {
		Name: "is put back when the owner goes", Given: given,
		Steps: rt.Steps{two, borrowed, rt.Delete(unrouted("")), back},
	}, {
		Name: "is put back when the ApplicationDeployment goes", Given: given, Invariants: rt.Expectations{served},
		Steps: rt.Steps{two, borrowed, rt.Delete(governs("")), back, rt.Absent(governs(""))},
	}, {
		Name: "is put back when a restore brings it with the weight of a canary", Given: given,
		Steps: rt.Steps{
			two, abort, rt.Delete(governs(""), mine("")), rt.Apply(governs(spec)), rt.Has(phase("RolledBack", "")),
			rt.Apply(it.Object("gateway.networking.k8s.io/v1", "HTTPRoute", `name: mine, annotations: {
				rollout.trimtab.dev/old-uid: '{"borrower": "default/shop", "canaries": {"shop-web-canary": "shop-web"}}',
				rollout.trimtab.dev/other-uid: '{"borrower": "default/blog", "canaries": {"blog-canary": "blog"}}'}`,
				"spec: {rules: [{backendRefs: [{name: shop-web, weight: 80}, {name: shop-web-canary, weight: 20}]}, {backendRefs: [{name: blog-canary}]}]}")),
			rt.Advance(16 * time.Second), is("shop-web=100 blog-canary=<nil> 1 notes"),
		},
	}, {
		Name: "keeps its user's edits", Given: given,
		Steps: rt.Steps{
			two, rt.Apply(mine("{name: shop-web, port: 80, weight: 90}, {name: legacy, weight: 10}")), rt.Advance(16 * time.Second),
			is("shop-web=72 shop-web-canary=18 legacy=10 other=<nil> 1 notes"),
			rt.Apply(mine("{name: shop-web, port: 80, weight: 72}, {name: shop-web-canary, port: 80, weight: 18}, {name: legacy, weight: 30}")),
			abort, is("shop-web=90 legacy=30 other=<nil> 0 notes"),
		},
	}, {
		Name: "must exist, and lead to the components", Given: rt.Objects{unrouted("one"), governs(spec)},
		Steps: rt.Steps{
			two, rt.Advance(7 * time.Second), rt.Event("HTTPRoute default/mine in cluster local: it does not exist; deploy"),
			rt.Apply(mine("{name: unrelated}")), retry, rt.Advance(7 * time.Second), rt.Event("none of its backends"), is("unrelated=<nil> other=<nil> 0 notes"),
		},
	}, {
		Name: "is written only with the ServiceAccount's permissions", Given: given,
		Steps: rt.Steps{
			rt.Apply(it.Object("rbac.authorization.k8s.io/v1", "Role", "name: deployer",
				`rules: [{apiGroups: ["", apps], resources: ["*"], verbs: ["*"]}, {apiGroups: ["*"], resources: [httproutes], verbs: [get]}]`)),
			two, back, rt.Advance(7 * time.Second), rt.Event("ServiceAccount deployer needs get and patch"), noCanary,
		},
		Want:  rt.Objects{runs("shop-web", "one"), phase("RolledBack", "")},
		Waive: rt.Waivers{rt.Permitted: "the refusal is the point"},
	}, {
		Name: "is not waited for if it could never be read", Given: given,
		Steps: rt.Steps{
			rt.Apply(it.Object("rbac.authorization.k8s.io/v1", "Role", "name: deployer", `rules: [{apiGroups: ["", apps], resources: ["*"], verbs: ["*"]}]`)),
			two, rt.Delete(governs("")), rt.Absent(governs("")),
		},
		Waive: rt.Waivers{rt.Permitted: "the refusal is the point"},
	}}.With(options()).Run(t, controllers...)
}
