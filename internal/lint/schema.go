package lint

import (
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/kube-openapi/pkg/validation/spec"
	"sigs.k8s.io/yaml"

	"github.com/trimtab-dev/trimtab/config"
)

type servedSchema struct {
	version string
	schema  *spec.Schema
}

// A CRD leaves metadata to the API server, which also sets the untyped fields here.
const metadataSchema = `
type: object
properties:
  name: {type: string}
  generateName: {type: string}
  namespace: {type: string}
  labels: {type: object, additionalProperties: {type: string}}
  annotations: {type: object, additionalProperties: {type: string}}
  finalizers: {type: array, items: {type: string}}
  creationTimestamp: {}
  deletionGracePeriodSeconds: {}
  deletionTimestamp: {}
  generation: {}
  managedFields: {}
  ownerReferences: {}
  resourceVersion: {}
  selfLink: {}
  uid: {}
`

var loadSchemas = sync.OnceValues(func() (map[schema.GroupKind]servedSchema, error) {
	required, err := config.Required()
	if err != nil {
		return nil, err
	}
	optional, err := config.Optional()
	if err != nil {
		return nil, err
	}
	var metadata spec.Schema
	if err := yaml.Unmarshal([]byte(metadataSchema), &metadata); err != nil {
		return nil, err
	}
	schemas := map[schema.GroupKind]servedSchema{}
	for _, file := range slices.Concat(required, optional) {
		if !strings.Contains(file.Name, "-crd") {
			continue
		}
		var crd struct {
			Spec struct {
				Group    string
				Names    struct{ Kind string }
				Versions []struct {
					Name   string
					Schema struct{ OpenAPIV3Schema *spec.Schema }
				}
			}
		}
		if err := yaml.Unmarshal(file.Data, &crd); err != nil {
			return nil, err
		}
		for _, version := range crd.Spec.Versions {
			root := version.Schema.OpenAPIV3Schema
			// Applying a file ignores its status.
			root.Properties["metadata"], root.Properties["status"] = metadata, spec.Schema{}
			schemas[schema.GroupKind{Group: crd.Spec.Group, Kind: crd.Spec.Names.Kind}] = servedSchema{version.Name, root}
		}
	}
	return schemas, nil
})

// servedKind finds a kind in whatever case it is written.
func servedKind(schemas map[schema.GroupKind]servedSchema, meant schema.GroupKind) (schema.GroupKind, servedSchema, bool) {
	for kind, served := range schemas {
		if kind.Group == meant.Group && strings.EqualFold(kind.Kind, meant.Kind) {
			return kind, served, true
		}
	}
	return meant, servedSchema{}, false
}

// fieldSchema returns nil for a field that the API server does not know.
func fieldSchema(s *spec.Schema, name string) *spec.Schema {
	if field, ok := s.Properties[name]; ok {
		return &field
	}
	if s.AdditionalProperties != nil {
		return s.AdditionalProperties.Schema
	}
	if open, _ := s.Extensions.GetBool("x-kubernetes-preserve-unknown-fields"); open {
		return &spec.Schema{}
	}
	return nil
}
