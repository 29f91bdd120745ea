package adapter_test

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"knative.dev/pkg/apis"
	"knative.dev/pkg/configmap"
	kcontroller "knative.dev/pkg/controller"
	"knative.dev/pkg/webhook/resourcesemantics"
	kconversion "knative.dev/pkg/webhook/resourcesemantics/conversion"
	"knative.dev/pkg/webhook/resourcesemantics/defaulting"
	"knative.dev/pkg/webhook/resourcesemantics/validation"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/conversion"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/trimtab-dev/trimtab/pkg/adapter/controllerruntime"
	"github.com/trimtab-dev/trimtab/pkg/adapter/knative/webhook"
	"github.com/trimtab-dev/trimtab/pkg/controller"
)

// A Lamp has watts in v1, where they default to 40 and are at most 100, and power in v2. Each framework has its own
// types for it, in a group of its own.

func lampCRD(group string) string {
	return fmt.Sprintf(`apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: lamps.%[1]s}
spec:
  group: %[1]s
  scope: Namespaced
  names: {kind: Lamp, plural: lamps}
  versions:
  - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {watts: {type: integer}}}}}
  - {name: v2, served: true, storage: false, schema: {openAPIV3Schema: {type: object, properties: {power: {type: integer}}}}}
`, group)
}

type lampV1 struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Watts             int `json:"watts,omitempty"`
}

type lampV2 struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Power             int `json:"power,omitempty"`
}

func (l *lampV1) DeepCopyObject() runtime.Object { return &lampV1{l.TypeMeta, *l.DeepCopy(), l.Watts} }
func (l *lampV2) DeepCopyObject() runtime.Object { return &lampV2{l.TypeMeta, *l.DeepCopy(), l.Power} }

func (*lampV1) Hub() {}

func (l *lampV2) ConvertTo(hub conversion.Hub) error {
	hub.(*lampV1).ObjectMeta, hub.(*lampV1).Watts = l.ObjectMeta, l.Power
	return nil
}

func (l *lampV2) ConvertFrom(hub conversion.Hub) error {
	l.ObjectMeta, l.Power = hub.(*lampV1).ObjectMeta, hub.(*lampV1).Watts
	return nil
}

type lampRules struct{}

func (lampRules) Default(_ context.Context, l *lampV1) error {
	if l.Watts == 0 {
		l.Watts = 40
	}
	return nil
}

func (lampRules) ValidateCreate(_ context.Context, l *lampV1) (admission.Warnings, error) {
	if l.Watts > 100 {
		return nil, fmt.Errorf("%d is too bright", l.Watts)
	}
	return nil, nil
}

func (r lampRules) ValidateUpdate(ctx context.Context, _, l *lampV1) (admission.Warnings, error) {
	return r.ValidateCreate(ctx, l)
}

func (lampRules) ValidateDelete(_ context.Context, l *lampV1) (admission.Warnings, error) {
	return nil, fmt.Errorf("%s is still on", l.Name)
}

func lampScheme(groups ...string) *runtime.Scheme {
	scheme := runtime.NewScheme()
	for _, group := range groups {
		scheme.AddKnownTypeWithName(schema.GroupVersionKind{Group: group, Version: "v1", Kind: "Lamp"}, &lampV1{})
		scheme.AddKnownTypeWithName(schema.GroupVersionKind{Group: group, Version: "v2", Kind: "Lamp"}, &lampV2{})
		metav1.AddToGroupVersion(scheme, schema.GroupVersion{Group: group, Version: "v2"})
	}
	return scheme
}

func setUpLamps(_ context.Context, mgr manager.Manager) error {
	return builder.WebhookManagedBy(mgr, &lampV1{}).WithDefaulter(lampRules{}).WithValidator(lampRules{}).Complete()
}

func runtimeLamps(group string) []controller.Definition {
	return []controller.Definition{controllerruntime.Define("lamps", controllerruntime.Options{Scheme: lampScheme(group)}, setUpLamps)}
}

type (
	knativeLampV1 lampV1
	knativeLampV2 lampV2
)

func (l *knativeLampV1) DeepCopyObject() runtime.Object {
	return &knativeLampV1{l.TypeMeta, *l.DeepCopy(), l.Watts}
}

func (l *knativeLampV2) DeepCopyObject() runtime.Object {
	return &knativeLampV2{l.TypeMeta, *l.DeepCopy(), l.Power}
}

func (l *knativeLampV1) SetDefaults(ctx context.Context) { _ = lampRules{}.Default(ctx, (*lampV1)(l)) }

func (l *knativeLampV1) Validate(ctx context.Context) *apis.FieldError {
	if _, err := (lampRules{}).ValidateCreate(ctx, (*lampV1)(l)); err != nil {
		return apis.ErrGeneric(err.Error(), "watts")
	}
	return nil
}

func (l *knativeLampV1) ConvertTo(_ context.Context, to apis.Convertible) error {
	return (*lampV2)(to.(*knativeLampV2)).ConvertFrom((*lampV1)(l))
}

func (l *knativeLampV1) ConvertFrom(_ context.Context, from apis.Convertible) error {
	return (*lampV2)(from.(*knativeLampV2)).ConvertTo((*lampV1)(l))
}

func (*knativeLampV2) ConvertTo(context.Context, apis.Convertible) error   { panic("v1 is the hub") }
func (*knativeLampV2) ConvertFrom(context.Context, apis.Convertible) error { panic("v1 is the hub") }

func knativeLamps(group string) []controller.Definition {
	kind := schema.GroupKind{Group: group, Kind: "Lamp"}
	types := map[schema.GroupVersionKind]resourcesemantics.GenericCRD{kind.WithVersion("v1"): &knativeLampV1{}}
	same := func(ctx context.Context) context.Context { return ctx }
	return []controller.Definition{
		webhook.Define("defaulting", func(ctx context.Context, _ configmap.Watcher) *kcontroller.Impl {
			return defaulting.NewAdmissionController(ctx, "defaulting.example.com", "/defaulting", types, same, true)
		}),
		webhook.Define("validation", func(ctx context.Context, _ configmap.Watcher) *kcontroller.Impl {
			return validation.NewAdmissionController(ctx, "validation.example.com", "/validation", types, same, true)
		}),
		webhook.Define("conversion", func(ctx context.Context, _ configmap.Watcher) *kcontroller.Impl {
			return kconversion.NewConversionController(ctx, "/resource-conversion", map[schema.GroupKind]kconversion.GroupKindConversion{kind: {
				DefinitionName: "lamps." + group, HubVersion: "v1",
				Zygotes: map[string]kconversion.ConvertibleObject{"v1": &knativeLampV1{}, "v2": &knativeLampV2{}},
			}}, same)
		}),
	}
}

var lampStyles = map[string]func(group string) []controller.Definition{"knative": knativeLamps, "controller-runtime": runtimeLamps}
