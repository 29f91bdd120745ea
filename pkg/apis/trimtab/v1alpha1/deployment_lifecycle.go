package v1alpha1

import (
	"k8s.io/apimachinery/pkg/runtime/schema"
	"knative.dev/pkg/apis"
	duckv1 "knative.dev/pkg/apis/duck/v1"
)

var deploymentConditions = apis.NewLivingConditionSet()

// GetGroupVersionKind gives the kind even when TypeMeta is empty, as it is in an informer.
func (*ApplicationDeployment) GetGroupVersionKind() schema.GroupVersionKind {
	return SchemeGroupVersion.WithKind("ApplicationDeployment")
}

// GetConditionSet implements duckv1.KRShaped.
func (*ApplicationDeployment) GetConditionSet() apis.ConditionSet { return deploymentConditions }

// GetStatus implements duckv1.KRShaped.
func (a *ApplicationDeployment) GetStatus() *duckv1.Status { return &a.Status.Status }

// Manage returns the means to mark conditions, which keeps Ready in step with them.
func (s *ApplicationDeploymentStatus) Manage() apis.ConditionManager {
	return deploymentConditions.Manage(s)
}
