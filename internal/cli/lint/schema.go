package lint

import (
	"maps"
	"strings"

	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/trimtab-dev/trimtab/internal/cli/crdschema"
)

// withMetadata adds what a CRD leaves to the API server. Untyped fields are not checked: the server sets them, and
// applying a file ignores its status.
func withMetadata(root *structural.Structural) *structural.Structural {
	typed := func(name string) structural.Structural {
		return structural.Structural{Generic: structural.Generic{Type: name}}
	}
	text, texts, textMap, metadata := typed("string"), typed("array"), typed("object"), typed("object")
	texts.Items, textMap.AdditionalProperties = &text, &structural.StructuralOrBool{Structural: &text}
	metadata.Properties = map[string]structural.Structural{
		"name": text, "generateName": text, "namespace": text, "labels": textMap, "annotations": textMap, "finalizers": texts,
		"creationTimestamp": {}, "deletionGracePeriodSeconds": {}, "deletionTimestamp": {}, "generation": {},
		"managedFields": {}, "ownerReferences": {}, "resourceVersion": {}, "selfLink": {}, "uid": {},
	}
	out := *root
	out.Properties = maps.Clone(root.Properties)
	out.Properties["metadata"], out.Properties["status"] = metadata, structural.Structural{}
	return &out
}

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
func fieldSchema(s *structural.Structural, name string) *structural.Structural {
	if field, ok := s.Properties[name]; ok {
		return &field
	}
	if s.AdditionalProperties != nil {
		return s.AdditionalProperties.Structural
	}
	if s.XPreserveUnknownFields {
		return &structural.Structural{}
	}
	return nil
}
