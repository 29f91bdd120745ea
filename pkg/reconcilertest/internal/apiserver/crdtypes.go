package apiserver

import (
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/kube-openapi/pkg/validation/spec"
)

// customTypes tells server-side apply how the versions of a CRD merge.
func customTypes(versions []*resource) (managedfields.TypeConverter, error) {
	models := map[string]*spec.Schema{}
	for _, r := range versions {
		root := r.custom.structure.ToKubeOpenAPI()
		describeResources(root, true)
		root.AddExtension("x-kubernetes-group-version-kind", []any{map[string]any{"group": r.Group, "version": r.Version, "kind": r.kind}})
		models[r.Version+"."+r.kind] = root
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
		s.SetProperty("apiVersion", *spec.StringProperty()).SetProperty("kind", *spec.StringProperty()).SetProperty("metadata", metadataSchema())
	}
}

// metadataSchema is ObjectMeta, as far as merging is concerned.
func metadataSchema() spec.Schema {
	record := func(stringFields ...string) *spec.Schema {
		s := new(spec.Schema).Typed("object", "")
		for _, name := range stringFields {
			s.SetProperty(name, *spec.StringProperty())
		}
		return s
	}
	owner := record("apiVersion", "kind", "name", "uid").SetProperty("controller", *spec.BoolProperty()).SetProperty("blockOwnerDeletion", *spec.BoolProperty())
	owner.AddExtension("x-kubernetes-map-type", "atomic")
	owners := spec.ArrayProperty(owner)
	owners.AddExtension("x-kubernetes-list-type", "map")
	owners.AddExtension("x-kubernetes-list-map-keys", []any{"uid"})
	finalizers := spec.ArrayProperty(spec.StringProperty())
	finalizers.AddExtension("x-kubernetes-list-type", "set")
	return *record("name", "generateName", "namespace", "selfLink", "uid", "resourceVersion", "creationTimestamp", "deletionTimestamp").
		SetProperty("generation", *spec.Int64Property()).
		SetProperty("deletionGracePeriodSeconds", *spec.Int64Property()).
		SetProperty("labels", *spec.MapProperty(spec.StringProperty())).
		SetProperty("annotations", *spec.MapProperty(spec.StringProperty())).
		SetProperty("ownerReferences", *owners).
		SetProperty("finalizers", *finalizers).
		SetProperty("managedFields", *spec.ArrayProperty(record()))
}
