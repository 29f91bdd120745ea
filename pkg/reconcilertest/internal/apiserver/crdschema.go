package apiserver

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	crdvalidation "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/validation"
	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	celmodel "k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel/model"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/listtype"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/objectmeta"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	schemavalidation "k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	"k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apimachinery/pkg/util/validation/field"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	celcommon "k8s.io/apiserver/pkg/cel/common"
	"k8s.io/utils/ptr"
)

// customSchema is one version of a CRD, compiled by the libraries that kube-apiserver uses.
type customSchema struct {
	structure *structural.Structural
	validator schemavalidation.SchemaValidator
	rules     func() *cel.Validator
	types     func() (managedfields.TypeConverter, error) // of all the CRD's versions
}

var (
	compiledDefinitions contentCache[[]*resource]
	definitionFaults    contentCache[field.ErrorList]
)

// definitionRules records the storage version of a CRD and validates it.
func definitionRules(_ *Server, f *faults, c, old *crd) {
	if stored, err := apihelpers.GetCRDStorageVersion(c); err == nil && !slices.Contains(c.Status.StoredVersions, stored) {
		c.Status.StoredVersions = append(c.Status.StoredVersions, stored)
	}
	// Metadata is validated elsewhere, and would only make equal definitions look different to the cache.
	bare := func(c *crd) *crd {
		if c == nil {
			return nil
		}
		out := &crd{ObjectMeta: metav1.ObjectMeta{Name: c.Name, Annotations: c.Annotations, ResourceVersion: "1"}, Spec: c.Spec, Status: *c.Status.DeepCopy()}
		for i := range out.Status.Conditions {
			out.Status.Conditions[i].LastTransitionTime = metav1.Time{}
		}
		return out
	}
	pair := [2]*crd{bare(c), bare(old)}
	errs, err := definitionFaults.get(pair, func() (field.ErrorList, error) {
		var internal [2]apiextensions.CustomResourceDefinition
		for i, c := range pair {
			if c == nil {
				return crdvalidation.ValidateCustomResourceDefinition(context.Background(), &internal[0]), nil
			}
			if err := apiextensionsv1.Convert_v1_CustomResourceDefinition_To_apiextensions_CustomResourceDefinition(c.DeepCopy(), &internal[i], nil); err != nil {
				return nil, err
			}
		}
		return crdvalidation.ValidateCustomResourceDefinitionUpdate(context.Background(), &internal[0], &internal[1]), nil
	})
	if err != nil {
		f.add(field.InternalError(specPath, err))
	}
	f.add(errs...)
}

// compileDefinition returns the served versions of a valid CRD.
func compileDefinition(c *crd) ([]*resource, error) {
	return compiledDefinitions.get(c.Spec, func() ([]*resource, error) {
		var all, served []*resource
		var storage *resource
		types := sync.OnceValues(func() (managedfields.TypeConverter, error) { return customTypes(all) })
		for _, v := range c.Spec.Versions {
			r := newCustom(c, v)
			var err error
			if r.custom, err = compileSchema(v.Schema.OpenAPIV3Schema); err != nil {
				return nil, fmt.Errorf("the schema of version %s: %w", v.Name, err)
			}
			r.custom.types = types
			if all = append(all, r); v.Served {
				served = append(served, r)
			}
			if v.Storage {
				storage = r
			}
		}
		for _, r := range all {
			r.storage = storage
			if r != storage && c.Spec.Conversion.Strategy == apiextensionsv1.WebhookConverter {
				r.traits |= webhookConverted
			}
		}
		return served, nil
	})
}

func newCustom(c *crd, v apiextensionsv1.CustomResourceDefinitionVersion) *resource {
	names := c.Spec.Names
	r := &resource{
		GroupVersionResource: schema.GroupVersionResource{Group: c.Spec.Group, Version: v.Name, Resource: names.Plural},
		kind:                 names.Kind,
		listKind:             names.ListKind,
		singular:             names.Singular,
		shortNames:           names.ShortNames,
		categories:           names.Categories,
		traits:               hasGeneration | needsVersion,
		validName:            validation.NameIsDNSSubdomain,
	}
	if c.Spec.Scope == apiextensionsv1.NamespaceScoped {
		r.traits |= namespaced
	}
	if v.Subresources != nil && v.Subresources.Status != nil {
		r.traits |= hasStatus
	}
	if v.Subresources != nil && v.Subresources.Scale != nil {
		scale := v.Subresources.Scale
		r.scale = &scalePaths{spec: scale.SpecReplicasPath, status: scale.StatusReplicasPath, selector: ptr.Deref(scale.LabelSelectorPath, "")}
	}
	for _, f := range v.SelectableFields {
		r.selectable = append(r.selectable, strings.TrimPrefix(f.JSONPath, "."))
	}
	return r
}

func compileSchema(external *apiextensionsv1.JSONSchemaProps) (*customSchema, error) {
	props := &apiextensions.JSONSchemaProps{}
	if err := apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(external, props, nil); err != nil {
		return nil, err
	}
	structure, err := structural.NewStructural(props)
	if err != nil {
		return nil, err
	}
	structure = structure.DeepCopy() // its defaults are shared with props, and pruned next
	if err := defaulting.PruneDefaults(structure); err != nil {
		return nil, err
	}
	validator, _, err := schemavalidation.NewSchemaValidator(props)
	rules := sync.OnceValue(func() *cel.Validator { return cel.NewValidator(structure, true, celconfig.PerCallLimit) })
	return &customSchema{structure: structure, validator: validator, rules: rules}, err
}

// coerce prunes and defaults obj in place, and describes the fields that it dropped.
func (cs *customSchema) coerce(obj *object) ([]string, error) {
	metadata, _, paths, err := objectmeta.GetObjectMetaWithOptions(obj.Object, objectmeta.ObjectMetaOptions{ReturnUnknownFieldPaths: true})
	if err != nil {
		return nil, err
	}
	paths = append(paths, pruning.PruneWithOptions(obj.Object, cs.structure, true, structural.UnknownFieldPathOptions{TrackUnknownFieldPaths: true})...)
	defaulting.PruneNonNullableNullsWithoutDefaults(obj.Object, cs.structure)
	fault, embedded := objectmeta.CoerceWithOptions(nil, obj.Object, cs.structure, false, objectmeta.CoerceOptions{ReturnUnknownFieldPaths: true})
	if fault != nil {
		return nil, fault
	}
	if metadata == nil {
		metadata = &metav1.ObjectMeta{}
	}
	if err := objectmeta.SetObjectMeta(obj.Object, metadata); err != nil {
		return nil, err
	}
	defaulting.Default(obj.Object, cs.structure)
	var unknown []string
	for _, path := range slices.Concat(paths, embedded) {
		unknown = append(unknown, fmt.Sprintf("unknown field %q", path))
	}
	return unknown, nil
}

// validate checks obj against the schema. On an update, faults in values that did not change are let through.
func (cs *customSchema) validate(obj, old *object) field.ErrorList {
	var errs field.ErrorList
	var previous any
	var options []cel.Option
	if old == nil {
		errs = schemavalidation.ValidateCustomResource(nil, obj.Object, cs.validator)
	} else {
		correlated := celcommon.NewCorrelatedObject(obj.Object, old.Object, &celmodel.Structural{Structural: cs.structure})
		errs = schemavalidation.ValidateCustomResourceUpdate(nil, obj.Object, old.Object, cs.validator, schemavalidation.WithRatcheting(correlated))
		previous, options = old.Object, []cel.Option{cel.WithRatcheting(correlated)}
	}
	errs = append(errs, validateEmbedded(objectmeta.Validate, obj.Object, cs.structure)...)
	if old == nil || len(listtype.ValidateListSetsAndMaps(nil, cs.structure, old.Object)) == 0 {
		errs = append(errs, listtype.ValidateListSetsAndMaps(nil, cs.structure, obj.Object)...)
	}
	if len(errs) > 0 || cs.rules() == nil { // rules assume the types and sizes that the schema promises
		return errs
	}
	errs, _ = cs.rules().Validate(context.Background(), nil, cs.structure, obj.Object, previous, celconfig.RuntimeCELCostBudget, options...)
	return errs
}
