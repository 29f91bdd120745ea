package apiserver

import (
	"maps"
	"sync"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	"k8s.io/apiextensions-apiserver/pkg/generated/openapi"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/kube-openapi/pkg/validation/spec"
)

func modelRef(name string) spec.Ref { return spec.MustCreateRef("#/definitions/" + name) }

// extensionModels holds the schemas of ObjectMeta, and of the two kinds that client-go cannot merge.
var extensionModels = sync.OnceValue(func() map[string]*spec.Schema {
	models := map[string]*spec.Schema{}
	for name, definition := range openapi.GetOpenAPIDefinitions(modelRef) {
		models[name] = &definition.Schema
	}
	declareKind(models[crd{}.OpenAPIModelName()], crds.WithVersion("v1").GroupVersion().WithKind("CustomResourceDefinition"))
	declareKind(models[autoscalingv1.Scale{}.OpenAPIModelName()], scaleResource.gvk())
	return models
})

var extensionTypes = sync.OnceValues(func() (managedfields.TypeConverter, error) {
	return managedfields.NewTypeConverter(extensionModels(), false)
})

func declareKind(s *spec.Schema, gvk schema.GroupVersionKind) {
	s.AddExtension("x-kubernetes-group-version-kind", []any{map[string]any{"group": gvk.Group, "version": gvk.Version, "kind": gvk.Kind}})
}

// customTypes tells server-side apply how the versions of a CRD merge.
func customTypes(versions []*resource) (managedfields.TypeConverter, error) {
	models := maps.Clone(extensionModels())
	for _, r := range versions {
		root := r.custom.structure.ToKubeOpenAPI()
		describeResources(root, true)
		declareKind(root, r.gvk())
		models["custom."+r.Version] = root
	}
	return managedfields.NewTypeConverter(models, false)
}

// describeResources adds the fields that a CRD's schema leaves implicit, at its root and in embedded resources.
func describeResources(s *spec.Schema, root bool) {
	for name, property := range s.Properties {
		describeResources(&property, false)
		s.Properties[name] = property
	}
	if s.Items != nil && s.Items.Schema != nil {
		describeResources(s.Items.Schema, false)
	}
	if s.AdditionalProperties != nil && s.AdditionalProperties.Schema != nil {
		describeResources(s.AdditionalProperties.Schema, false)
	}
	if embedded, _ := s.Extensions.GetBool("x-kubernetes-embedded-resource"); root || embedded {
		metadata := spec.Schema{SchemaProps: spec.SchemaProps{Ref: modelRef(metav1.ObjectMeta{}.OpenAPIModelName())}}
		s.SetProperty("apiVersion", *spec.StringProperty()).SetProperty("kind", *spec.StringProperty()).SetProperty("metadata", metadata)
	}
}
