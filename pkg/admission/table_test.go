package admission_test

import (
	"context"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"knative.dev/pkg/apis"

	"github.com/trimtab-dev/trimtab/pkg/admission"
	"github.com/trimtab-dev/trimtab/pkg/controller"
	rt "github.com/trimtab-dev/trimtab/pkg/reconcilertest"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

// pool does not tell its kind, and is only in the table's scheme.
type pool struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              poolSpec `json:"spec"`
}

type poolSpec struct {
	Size    int    `json:"size,omitempty"`
	Region  string `json:"region,omitempty"`
	Creator string `json:"creator,omitempty"`
}

func (p *pool) DeepCopyObject() runtime.Object {
	out := *p
	p.DeepCopyInto(&out.ObjectMeta)
	return &out
}

func (p *pool) SetDefaults(ctx context.Context) {
	if p.Spec.Region == "" {
		p.Spec.Region = "north"
	}
	if apis.IsInCreate(ctx) {
		p.Spec.Creator = apis.GetUserInfo(ctx).Username
	}
}

func (p *pool) Validate(ctx context.Context) (problems *apis.FieldError) {
	if old, ok := apis.GetBaseline(ctx).(*pool); ok && old.Spec.Region != p.Spec.Region {
		problems = apis.ErrGeneric("cannot change", "spec.region")
	}
	if p.Spec.Size == 1 {
		problems = problems.Also(apis.ErrGeneric("has no spare", "spec.size").At(apis.WarningLevel))
	}
	if p.Spec.Size > 5 {
		problems = problems.Also(apis.ErrOutOfBoundsValue(p.Spec.Size, 0, 5, "spec.size"))
	}
	return problems
}

const poolCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: pools.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Pool, plural: pools}
  versions:
  - name: v1
    served: true
    storage: true
    subresources: {scale: {specReplicasPath: .spec.size, statusReplicasPath: .status.size}}
    schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
`

type finalizing struct{}

func (finalizing) Reconcile(context.Context, *corev1.ConfigMap) error { return nil }
func (finalizing) Finalize(context.Context, *corev1.ConfigMap) error  { return nil }

func TestAHandlerCannotKeepAControllersFinalizer(t *testing.T) {
	config := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "a"}}
	finalizer := func(name string, options ...controller.Option) controller.Definition {
		return controller.Define(name, func(ctx context.Context) (*controller.Controller, error) {
			return controller.New(ctx, watch.Typed[*corev1.ConfigMap](ctx), finalizing{}, options...)
		})
	}
	guard := admission.Define("guard", func(context.Context) (*admission.Handler, error) {
		return admission.Validate(func(ctx context.Context, config *corev1.ConfigMap) error {
			if old, ok := admission.Old(ctx, config); ok && len(old.Finalizers) > len(config.Finalizers) {
				return admission.Denyf("finalizers must stay")
			}
			return nil
		})
	})
	rt.Table{{
		Name:  "whatever its name",
		Given: rt.Objects{config},
		Steps: rt.Steps{
			rt.Change(config, func(c *corev1.ConfigMap) { c.Finalizers, c.Data = nil, map[string]string{"a": "b"} }).Denied("must stay"),
			rt.Delete(config),
		},
		Expect: rt.Expectations{rt.Absent(config)},
	}}.Run(t, guard, finalizer("plain"), finalizer("named", controller.FinalizerName("example.com/cleanup")))
}

func TestFromMethods(t *testing.T) {
	version := schema.GroupVersion{Group: "example.com", Version: "v1"}
	scheme := runtime.NewScheme()
	scheme.AddKnownTypeWithName(version.WithKind("Pool"), &pool{})
	a := func(spec poolSpec) *pool {
		return &pool{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "a"}, Spec: spec}
	}
	scale := func(replicas string) rt.Action {
		return rt.Do("scale to "+replicas, func(ctx context.Context, c *rt.Cluster) error {
			client, err := dynamic.NewForConfig(c.Config())
			if err != nil {
				return err
			}
			_, err = client.Resource(version.WithResource("pools")).Namespace("default").
				Patch(ctx, "a", types.MergePatchType, []byte(`{"spec":{"replicas":`+replicas+`}}`), metav1.PatchOptions{}, "scale")
			return err
		})
	}
	rt.Table{{
		Name:   "sets defaults, and warns",
		Steps:  rt.Steps{rt.Apply(a(poolSpec{Size: 1})).As("kim")},
		Want:   rt.Objects{a(poolSpec{Size: 1, Region: "north", Creator: "kim"})},
		Expect: rt.Expectations{rt.Warned("has no spare: spec.size")},
	}, {
		Name:  "denies",
		Given: rt.Objects{a(poolSpec{Size: 2, Region: "south"})},
		Steps: rt.Steps{rt.Apply(a(poolSpec{Size: 2, Region: "west"})).Denied("cannot change: spec.region")},
	}, {
		Name:  "a default that the stored object lacks is not a change",
		Given: rt.Objects{a(poolSpec{Size: 2})},
		Steps: rt.Steps{rt.Apply(a(poolSpec{Size: 3}))},
		Want:  rt.Objects{a(poolSpec{Size: 3, Region: "north"})},
	}, {
		Name:  "validates scale",
		Given: rt.Objects{a(poolSpec{Size: 2})},
		Steps: rt.Steps{scale("6").Denied("expected 0 <= 6 <= 5: spec.size"), scale("5")},
		Want:  rt.Objects{a(poolSpec{Size: 5})},
	}}.With(rt.Options{Scheme: scheme, CRDs: rt.Objects{rt.YAML(poolCRD)}}).Run(t,
		admission.Define("pools", func(context.Context) (*admission.Handler, error) {
			// Only the validating half can take a deletion.
			return admission.FromMethods[*pool](admission.Operations(admission.Create, admission.Update, admission.Delete))
		}))
}
