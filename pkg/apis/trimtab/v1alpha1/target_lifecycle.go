package v1alpha1

import (
	"k8s.io/apimachinery/pkg/runtime/schema"
	"knative.dev/pkg/apis"
	duckv1 "knative.dev/pkg/apis/duck/v1"
)

var targetConditions = apis.NewLivingConditionSet()

// GetGroupVersionKind gives the kind even when TypeMeta is empty, as it is in an informer.
func (*Target) GetGroupVersionKind() schema.GroupVersionKind {
	return SchemeGroupVersion.WithKind("Target")
}

// GetConditionSet implements duckv1.KRShaped.
func (*Target) GetConditionSet() apis.ConditionSet { return targetConditions }

// GetStatus implements duckv1.KRShaped.
func (t *Target) GetStatus() *duckv1.Status { return &t.Status.Status }

// Manage returns the means to mark conditions, which keeps Ready in step with them.
func (s *TargetStatus) Manage() apis.ConditionManager { return targetConditions.Manage(s) }
