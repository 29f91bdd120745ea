package v1alpha1

import (
	"k8s.io/apimachinery/pkg/runtime/schema"
	"knative.dev/pkg/apis"
	duckv1 "knative.dev/pkg/apis/duck/v1"
)

var definitionConditions = apis.NewLivingConditionSet()

// GetGroupVersionKind gives the kind even when TypeMeta is empty, as it is in an informer.
func (*ComponentDefinition) GetGroupVersionKind() schema.GroupVersionKind {
	return SchemeGroupVersion.WithKind("ComponentDefinition")
}

// GetConditionSet implements duckv1.KRShaped.
func (*ComponentDefinition) GetConditionSet() apis.ConditionSet { return definitionConditions }

// GetStatus implements duckv1.KRShaped.
func (c *ComponentDefinition) GetStatus() *duckv1.Status { return &c.Status.Status }

// Manage returns the means to mark conditions, which keeps Ready in step with them.
func (s *DefinitionStatus) Manage() apis.ConditionManager { return definitionConditions.Manage(s) }

// GetGroupVersionKind gives the kind even when TypeMeta is empty, as it is in an informer.
func (*TraitDefinition) GetGroupVersionKind() schema.GroupVersionKind {
	return SchemeGroupVersion.WithKind("TraitDefinition")
}

// GetConditionSet implements duckv1.KRShaped.
func (*TraitDefinition) GetConditionSet() apis.ConditionSet { return definitionConditions }

// GetStatus implements duckv1.KRShaped.
func (t *TraitDefinition) GetStatus() *duckv1.Status { return &t.Status.Status }
