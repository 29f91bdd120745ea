// Package crdschema validates objects against the embedded CRDs with the API server's own packages, so that offline
// checks cannot drift from what is installed.
package crdschema

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/listtype"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	"sigs.k8s.io/yaml"

	"github.com/trimtab-dev/trimtab/config"
)

// Served is a kind's one version.
type Served struct {
	Version string
	// Schema is shared, and must not be changed.
	Schema *structural.Structural

	values validation.SchemaValidator
	// rules compiles on first use, which takes longer than all the rest.
	rules func() *cel.Validator
}

// Load returns the kinds of the embedded CRDs. The result is shared, and must not be changed.
var Load = sync.OnceValues(func() (map[schema.GroupKind]Served, error) {
	required, err := config.Required()
	if err != nil {
		return nil, err
	}
	optional, err := config.Optional()
	if err != nil {
		return nil, err
	}
	kinds := map[schema.GroupKind]Served{}
	for _, file := range slices.Concat(required, optional) {
		if !strings.Contains(file.Name, "-crd") {
			continue
		}
		var crd apiextensionsv1.CustomResourceDefinition
		if err := yaml.Unmarshal(file.Data, &crd); err != nil {
			return nil, fmt.Errorf("reading %s: %w", file.Name, err)
		}
		for _, version := range crd.Spec.Versions {
			if kinds[schema.GroupKind{Group: crd.Spec.Group, Kind: crd.Spec.Names.Kind}], err = newServed(version); err != nil {
				return nil, fmt.Errorf("reading %s: %w", file.Name, err)
			}
		}
	}
	return kinds, nil
})

func newServed(version apiextensionsv1.CustomResourceDefinitionVersion) (Served, error) {
	var props apiextensions.JSONSchemaProps
	if err := apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(version.Schema.OpenAPIV3Schema, &props, nil); err != nil {
		return Served{}, err
	}
	shape, err := structural.NewStructural(&props)
	if err != nil {
		return Served{}, err
	}
	values, _, err := validation.NewSchemaValidator(&props)
	rules := sync.OnceValue(func() *cel.Validator { return cel.NewValidator(shape, true, celconfig.PerCallLimit) })
	return Served{version.Name, shape, values, rules}, err
}

// Validate returns what the CRD makes the API server refuse when object is created. Like the server, it first drops
// the status, unknown fields and nulls, and applies the defaults. It does not check metadata, or change object.
func (s Served) Validate(object map[string]any) field.ErrorList {
	object = runtime.DeepCopyJSON(object)
	delete(object, "status")
	pruning.Prune(object, s.Schema, true)
	defaulting.PruneNonNullableNullsWithoutDefaults(object, s.Schema)
	defaulting.Default(object, s.Schema)

	errs := validation.ValidateCustomResource(nil, object, s.values)
	errs = append(errs, listtype.ValidateListSetsAndMaps(nil, s.Schema, object)...)
	if !slices.ContainsFunc(errs, blocksRules) {
		broken, _ := s.rules().Validate(context.Background(), nil, s.Schema, object, nil, celconfig.RuntimeCELCostBudget)
		errs = append(errs, broken...)
	}
	return errs
}

// blocksRules reports whether err breaks what CEL rules may assume, so that the server does not evaluate them.
func blocksRules(err *field.Error) bool {
	return slices.Contains([]field.ErrorType{
		field.ErrorTypeNotSupported, field.ErrorTypeRequired, field.ErrorTypeTooLong, field.ErrorTypeTooMany, field.ErrorTypeTypeInvalid,
	}, err.Type)
}

// Describe returns the cause of err without its place, and without the value, which may be secret or long.
func Describe(err *field.Error) string {
	if _, cause, ok := strings.Cut(err.Detail, " in body "); ok {
		return cause
	}
	if err.Detail == "" {
		return strings.ToLower(err.Type.String())
	}
	return err.Detail
}
