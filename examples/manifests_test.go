// Package examples_test applies the manual's manifests, with every bundled controller and webhook running under the
// shipped CRDs and roles.
package examples_test

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	it "github.com/trimtab-dev/trimtab/internal/app/delivery/deliverytest"
	"github.com/trimtab-dev/trimtab/internal/app/targets/targettest"
	"github.com/trimtab-dev/trimtab/internal/process/bundle"
	"github.com/trimtab-dev/trimtab/internal/render/charts"
	"github.com/trimtab-dev/trimtab/internal/render/charts/charttest"
	"github.com/trimtab-dev/trimtab/internal/render/engine"
	"github.com/trimtab-dev/trimtab/internal/render/sandbox"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
	rt "github.com/trimtab-dev/trimtab/pkg/reconcilertest"
)

func run(t *testing.T, table rt.Table) {
	t.Helper()
	renderer, repository := engine.New(), charttest.Transport{Handler: charttest.Repository(charttest.Web())}
	table.With(rt.Options{
		CRDs:                    rt.Objects{rt.Files("../config/300-*.yaml", "../config/optional/*.yaml"), httpRoutes},
		RBAC:                    rt.Objects{rt.Files("../config/2*.yaml")},
		Namespace:               "trimtab-system",
		ServiceAccount:          "trimtab-system/trimtab-controller",
		AdmissionServiceAccount: "trimtab-system/trimtab-webhook",
		Context: func(ctx context.Context) context.Context {
			return charts.WithTransport(sandbox.WithRenderer(ctx, renderer), repository)
		},
	}).Run(t, slices.Concat(bundle.Controller().Definitions, bundle.Webhook().Definitions)...)
}

var httpRoutes = it.Object("apiextensions.k8s.io/v1", "CustomResourceDefinition",
	"name: httproutes.gateway.networking.k8s.io, annotations: {api-approved.kubernetes.io: unapproved}",
	`spec: {group: gateway.networking.k8s.io, scope: Namespaced, names: {kind: HTTPRoute, plural: httproutes}, versions: [
  {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}`)

func apply(file string) rt.Action { return rt.Apply(rt.Files(file)) }

// completes and starts stand in for the workload controllers.
func completes(namespace, name string) rt.Action {
	return rt.Change(&batchv1.Job{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}, func(job *batchv1.Job) {
		job.Status = batchv1.JobStatus{Succeeded: 1, Conditions: []batchv1.JobCondition{{Type: batchv1.JobComplete, Status: corev1.ConditionTrue}}}
	})
}

func starts(name string) rt.Action {
	return rt.Change(&appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Name: name}}, func(d *appsv1.Deployment) {
		n := *d.Spec.Replicas
		d.Status = appsv1.DeploymentStatus{
			ObservedGeneration: d.Generation, Replicas: n, UpdatedReplicas: n, ReadyReplicas: n, AvailableReplicas: n,
			Conditions: []appsv1.DeploymentCondition{
				{Type: appsv1.DeploymentAvailable, Status: corev1.ConditionTrue},
				{Type: appsv1.DeploymentProgressing, Status: corev1.ConditionTrue, Reason: "NewReplicaSetAvailable"},
			},
		}
	})
}

func deployment(metadata string, replicas int, container string) runtime.Object {
	return it.Object("apps/v1", "Deployment", metadata,
		fmt.Sprintf("spec: {replicas: %d, template: {spec: {containers: [{%s}]}}}", replicas, container))
}

// upgrades gives an Application's last component another image.
func upgrades(name, image string) rt.Action {
	return rt.Change(&v1alpha1.Application{ObjectMeta: metav1.ObjectMeta{Name: name}}, func(app *v1alpha1.Application) {
		app.Spec.Components[len(app.Spec.Components)-1].Properties = &runtime.RawExtension{Raw: fmt.Appendf(nil, `{"image": %q}`, image)}
	})
}

func TestApplications(t *testing.T) {
	account := apply("applications/account.yaml")
	run(t, rt.Table{{
		Name: "the shop migrates, then serves, and so does its binding",
		Steps: rt.Steps{
			account, apply("applications/shop.yaml"), rt.Absent(it.Object("apps/v1", "Deployment", "name: shop-web", "")),
			completes("default", "shop-migrate"), starts("shop-web"),
			apply("applications/binding.yaml"), completes("shop-production", "production-migrate"),
		},
		Want: rt.Objects{
			it.Ready("Application", "shop", "", ""), deployment("name: shop-web", 2, `image: "shop:2.1"`),
			deployment("name: production-web, namespace: shop-production", 5, `image: "shop:2.1-slim"`),
		},
	}, {
		Name:  "definitions render, patch and judge",
		Steps: rt.Steps{account, apply("applications/definitions.yaml"), starts("sessions-store")},
		Want: rt.Objects{
			deployment("name: sessions-store", 1, `env: [{name: LOG_LEVEL, value: debug}]`),
			it.Ready("Application", "sessions", "", "clusters: [{components: [{message: 1 ready}]}]"),
		},
	}, {
		Name:  "a chart takes its values",
		Given: rt.Objects{rt.Setting("config-applications", map[string]string{"chart-hosts": "charts.example"})},
		Steps: rt.Steps{account, apply("applications/chart.yaml")},
		Want:  rt.Objects{it.Object("apps/v1", "Deployment", "name: site-web", "spec: {replicas: 3}")},
	}, {
		Name:  "a RemoteResource reaches the Target",
		Given: rt.Objects{targettest.Secret("east", rt.Kubeconfig("east"))},
		Steps: rt.Steps{apply("applications/target.yaml"), apply("applications/placement.yaml"), rt.Advance(5 * time.Second)},
		Want:  rt.Objects{rt.In("east", it.Note("greeting", "hello")), it.Ready("Placement", "greetings", "", "")},
	}, {
		Name:  "the second wave waits for the first",
		Given: targettest.Clusters("target-1", "target-2"),
		Steps: rt.Steps{
			account, apply("applications/shop.yaml"), apply("applications/waves.yaml"), rt.Advance(5 * time.Second),
			completes("default", "live-migrate").In("target-1"), starts("live-web").In("target-1"),
			completes("default", "live-migrate").In("target-2"), starts("live-web").In("target-2"),
			upgrades("shop", "shop:2.2"),
			rt.Has(rt.In("target-1", deployment("name: live-web", 2, `image: "shop:2.2"`))),
			rt.Has(rt.In("target-2", deployment("name: live-web", 2, `image: "shop:2.1"`))),
			starts("live-web").In("target-1"),
		},
		Want: rt.Objects{rt.In("target-2", deployment("name: live-web", 2, `image: "shop:2.2"`))},
	}, {
		Name: "the canary gets a tenth of the requests",
		Steps: rt.Steps{
			account, apply("applications/canary.yaml"), starts("checkout-web"),
			upgrades("checkout", "checkout:1.1"), starts("checkout-web-canary"),
		},
		Want: rt.Objects{it.Object("gateway.networking.k8s.io/v1", "HTTPRoute", "name: checkout-web",
			"spec: {rules: [{backendRefs: [{name: checkout-web, weight: 90}, {name: checkout-web-canary, weight: 10}]}]}")},
	}})
}

func TestPodMetadata(t *testing.T) {
	pod := func(labels string) rt.Objects {
		return rt.Objects{it.Object("v1", "Pod", "name: driver, namespace: etl, labels: {"+labels+"}", "")}
	}
	run(t, rt.Table{{
		Name:  "the preset",
		Steps: rt.Steps{apply("podmeta/yunikorn.yaml"), apply("podmeta/pod.yaml"), rt.Warned("applicationId")},
		Want:  pod("yunikorn.apache.org/app-id: nightly, yunikorn.apache.org/queue: root.etl, applicationId: old"),
	}, {
		Name:  "rules of one's own",
		Steps: rt.Steps{apply("podmeta/rules.yaml"), apply("podmeta/pod.yaml")},
		Want:  pod("kueue.x-k8s.io/queue-name: batch, app.kubernetes.io/name: report"),
	}})
}
