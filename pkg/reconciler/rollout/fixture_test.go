package rollout_test

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"runtime/debug"
	"slices"
	"sync"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	it "github.com/trimtab-dev/trimtab/internal/app/delivery/deliverytest"
	"github.com/trimtab-dev/trimtab/internal/render"
	"github.com/trimtab-dev/trimtab/internal/render/engine"
	"github.com/trimtab-dev/trimtab/internal/render/sandbox"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
	"github.com/trimtab-dev/trimtab/pkg/controller"
	"github.com/trimtab-dev/trimtab/pkg/reconciler/application"
	"github.com/trimtab-dev/trimtab/pkg/reconciler/binding"
	"github.com/trimtab-dev/trimtab/pkg/reconciler/rollout"
	rt "github.com/trimtab-dev/trimtab/pkg/reconcilertest"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

var controllers = []controller.Definition{application.Controller, binding.Controller, rollout.Controller, pods}

// pods stands in for the Deployment controller. The image "bad" never becomes ready.
var pods = controller.Define("pods", func(ctx context.Context) (*controller.Controller, error) {
	return controller.New(ctx, watch.Typed[*appsv1.Deployment](ctx), readier{})
})

type readier struct{}

func (readier) Reconcile(_ context.Context, d *appsv1.Deployment) error {
	replicas := *cmp.Or(d.Spec.Replicas, new(int32(1)))
	d.Status = appsv1.DeploymentStatus{ObservedGeneration: d.Generation, Replicas: replicas, UpdatedReplicas: replicas}
	if d.Spec.Template.Spec.Containers[0].Image != "bad" {
		d.Status.ReadyReplicas, d.Status.AvailableReplicas = replicas, replicas
		d.Status.Conditions = []appsv1.DeploymentCondition{
			{Type: appsv1.DeploymentAvailable, Status: corev1.ConditionTrue},
			{Type: appsv1.DeploymentProgressing, Status: corev1.ConditionTrue, Reason: "NewReplicaSetAvailable"},
		}
	}
	return nil
}

const serverTemplate = `parameter: {image: string, routed: *true | bool}
errs: [if parameter.image == "unrenderable" {"no such image"}]
output: {apiVersion: "apps/v1", kind: "Deployment", spec: {
	selector: matchLabels: app: context.name
	template: {metadata: labels: app: context.name, spec: containers: [{name: "c", image: parameter.image}]}
}}
outputs: service: {apiVersion: "v1", kind: "Service", metadata: name: context.name, spec: {selector: app: context.name, ports: [{port: 80}]}}
if parameter.routed {
	outputs: route: {apiVersion: "gateway.networking.k8s.io/v1", kind: "HTTPRoute", metadata: name: context.name,
		spec: {parentRefs: [{name: "gw"}], rules: [{backendRefs: [{name: context.name, port: 80}]}]}}
}`

var (
	server = it.Definition("server", serverTemplate, "")
	note   = it.Definition("note", it.NoteTemplate, `status: {healthPolicy: 'isHealth: context.output.data.text != "bad"'}`)
)

func options() rt.Options {
	o := it.Options("300-crd-placement.yaml", "300-crd-target.yaml")
	o.RBAC = append(o.RBAC, rt.YAML(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: pods},
 rules: [{apiGroups: [apps], resources: [deployments/status], verbs: [patch]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: pods}, roleRef: {kind: ClusterRole, name: pods},
 subjects: [{kind: ServiceAccount, namespace: trimtab-system, name: trimtab-controller}]}`))
	o.CRDs = append(o.CRDs, rt.YAML(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition,
 metadata: {name: httproutes.gateway.networking.k8s.io, annotations: {api-approved.kubernetes.io: unapproved}},
 spec: {group: gateway.networking.k8s.io, scope: Namespaced, names: {kind: HTTPRoute, plural: httproutes}, versions: [{name: v1, served: true,
  storage: true, subresources: {status: {}}, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`))
	o.Given = rt.Objects{it.Account(), it.Permissions("default"), it.Grant("default"), server, note}
	return o
}

// explored is for a row that is replayed a hundred times and more. It has only what it is given, and renders each
// request once.
func explored(given ...runtime.Object) rt.Options {
	o := options()
	o.Explore, o.Given = true, given
	o.Waive = rt.Waivers{
		rt.SurvivesCoalescing: "a revision that was never deployed is not rolled out from",
	}
	renderer := &remembering{Renderer: engine.New()}
	o.Context = func(ctx context.Context) context.Context { return sandbox.WithRenderer(ctx, renderer) }
	return o
}

// remembering keeps what it has rendered, as the pool of a real controller does.
type remembering struct {
	render.Renderer
	rendered sync.Map
}

func (r *remembering) Render(ctx context.Context, request render.Request) ([]render.Object, error) {
	key, err := json.Marshal(request)
	if err != nil {
		return nil, err
	}
	known, ok := r.rendered.Load(string(key))
	if !ok {
		if known, err = r.Renderer.Render(ctx, request); err != nil {
			return nil, err
		}
		r.rendered.Store(string(key), known)
	}
	objects := slices.Clone(known.([]render.Object))
	for i := range objects {
		objects[i].Manifest = objects[i].Manifest.DeepCopy()
	}
	return objects, nil
}

// TestMain trades memory for time, since each replay leaves a whole cluster behind as garbage.
func TestMain(m *testing.M) {
	debug.SetGCPercent(400)
	m.Run()
}

// shop renders a Deployment, a Service and an HTTPRoute, all named shop-web.
func shop(image string) runtime.Object {
	return it.Shop("{name: web, type: server, properties: {image: "+image+"}}", "")
}

// unrouted is shop without the HTTPRoute.
func unrouted(image string) runtime.Object {
	return it.Shop("{name: web, type: server, properties: {routed: false, image: "+image+"}}", "")
}

// stores is shop with a claim beside it.
func stores(image, claim string) runtime.Object {
	return it.Shop("{name: web, type: server, properties: {image: "+image+"}}, {name: data, type: k8s-objects, properties: {objects: ["+
		"{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: "+claim+"}, "+
		"spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]}}", "")
}

func claim(name, rest string) runtime.Object {
	return it.Object("v1", "PersistentVolumeClaim", "name: "+name, rest)
}

func governs(spec string) runtime.Object {
	return it.Trimtab("ApplicationDeployment", "shop", "spec: {"+spec+"}")
}

func phase(name, fields string) runtime.Object {
	return it.Trimtab("ApplicationDeployment", "shop", "status: {phase: "+name+", "+fields+"}")
}

func runs(name, image string) runtime.Object {
	return it.Object("apps/v1", "Deployment", "name: "+name, "spec: {template: {spec: {containers: [{image: "+image+"}]}}}")
}

func route(name, rest string) runtime.Object {
	return it.Object("gateway.networking.k8s.io/v1", "HTTPRoute", "name: "+name, rest)
}

func split(weight int) runtime.Object {
	return route("shop-web", fmt.Sprintf("spec: {rules: [{backendRefs: [{name: shop-web, weight: %d}, {name: shop-web-canary, weight: %d}]}]}", 100-weight, weight))
}

// accepts is the gateway's word on one generation of a route.
func accepts(name string, generation int) rt.Action {
	return rt.SetStatus(route(name, fmt.Sprintf(
		`status: {parents: [{parentRef: {name: gw}, conditions: [{type: Accepted, status: "True", observedGeneration: %d}]}]}`, generation)))
}

var (
	whole    = route("shop-web", "spec: {rules: [{backendRefs: [{name: shop-web, weight: null}]}]}")
	noCanary = rt.Absent(it.Object("apps/v1", "Deployment", "name: shop-web-canary", ""), it.Object("v1", "Service", "name: shop-web-canary", ""))

	resume = annotate(v1alpha1.ResumeAnnotation)
	abort  = annotate(v1alpha1.AbortAnnotation)
	retry  = annotate(v1alpha1.RetryAnnotation)
)

func annotate(key string) rt.Action {
	return rt.Change(&v1alpha1.ApplicationDeployment{ObjectMeta: metav1.ObjectMeta{Name: "shop"}}, func(d *v1alpha1.ApplicationDeployment) {
		value := d.Status.Attempt
		if key == v1alpha1.ResumeAnnotation {
			value = d.Status.Step
		}
		metav1.SetMetaDataAnnotation(&d.ObjectMeta, key, value)
	})
}

// placed is the binding prod, on clusters that answer.
func placed(clusters ...string) rt.Objects {
	objects := rt.Objects{it.Trimtab("ApplicationBinding", "prod", "spec: {application: shop, placement: all}")}
	names := ""
	for _, name := range clusters {
		names += name + ", "
		objects = append(objects,
			it.Object("v1", "Secret", "name: "+name, "data: {kubeconfig: "+base64.StdEncoding.EncodeToString(rt.Kubeconfig(name))+"}"),
			it.Trimtab("Target", name, "spec: {kubeconfigSecretRef: {name: "+name+`}}, status: {version: v1.36.3, conditions: [{type: Ready, status: "True"}]}`))
	}
	return append(objects, it.Trimtab("Placement", "all", "spec: {}, status: {observedGeneration: 1, targets: ["+names+"]}"))
}
