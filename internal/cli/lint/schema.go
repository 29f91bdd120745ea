package lint

import (
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/kube-openapi/pkg/validation/spec"
	"sigs.k8s.io/yaml"

	"github.com/trimtab-dev/trimtab/internal/cli/crdschema"
)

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

var loadSchemas = sync.OnceValues(func() (map[schema.GroupKind]crdschema.Served, error) {
	var metadata spec.Schema
	if err := yaml.Unmarshal([]byte(metadataSchema), &metadata); err != nil {
		return nil, err
	}
	schemas, err := crdschema.Load()
	for _, served := range schemas {
		// Applying a file ignores its status.
		served.Schema.Properties["metadata"], served.Schema.Properties["status"] = metadata, spec.Schema{}
	}
	return schemas, err
})

// servedKind finds a kind in whatever case it is written.
func servedKind(schemas map[schema.GroupKind]crdschema.Served, meant schema.GroupKind) (schema.GroupKind, crdschema.Served, bool) {
	for kind, served := range schemas {
		if kind.Group == meant.Group && strings.EqualFold(kind.Kind, meant.Kind) {
			return kind, served, true
		}
	}
	return meant, crdschema.Served{}, false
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
