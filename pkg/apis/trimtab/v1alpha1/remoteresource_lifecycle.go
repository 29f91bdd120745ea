package v1alpha1

import (
	"k8s.io/apimachinery/pkg/runtime/schema"
	"knative.dev/pkg/apis"
	duckv1 "knative.dev/pkg/apis/duck/v1"
)

var remoteResourceConditions = apis.NewLivingConditionSet()

// GetGroupVersionKind gives the kind even when TypeMeta is empty, as it is in an informer.
func (*RemoteResource) GetGroupVersionKind() schema.GroupVersionKind {
	return SchemeGroupVersion.WithKind("RemoteResource")
}

// GetConditionSet implements duckv1.KRShaped.
func (*RemoteResource) GetConditionSet() apis.ConditionSet { return remoteResourceConditions }

// GetStatus implements duckv1.KRShaped.
func (r *RemoteResource) GetStatus() *duckv1.Status { return &r.Status.Status }

// Manage returns the means to mark conditions, which keeps Ready in step with them.
func (s *RemoteResourceStatus) Manage() apis.ConditionManager {
	return remoteResourceConditions.Manage(s)
}
