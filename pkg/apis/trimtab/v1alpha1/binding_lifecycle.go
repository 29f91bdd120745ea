package v1alpha1

import (
	"k8s.io/apimachinery/pkg/runtime/schema"
	"knative.dev/pkg/apis"
	duckv1 "knative.dev/pkg/apis/duck/v1"
)

var bindingConditions = apis.NewLivingConditionSet(ConditionComponentsApplied, ConditionMembersReady)

// GetGroupVersionKind gives the kind even when TypeMeta is empty, as it is in an informer.
func (*ApplicationBinding) GetGroupVersionKind() schema.GroupVersionKind {
	return SchemeGroupVersion.WithKind("ApplicationBinding")
}

// GetConditionSet implements duckv1.KRShaped.
func (*ApplicationBinding) GetConditionSet() apis.ConditionSet { return bindingConditions }

// GetStatus implements duckv1.KRShaped.
func (a *ApplicationBinding) GetStatus() *duckv1.Status { return &a.Status.Status }

// Manage returns the means to mark conditions, which keeps Ready in step with them.
func (s *ApplicationBindingStatus) Manage() apis.ConditionManager { return bindingConditions.Manage(s) }
