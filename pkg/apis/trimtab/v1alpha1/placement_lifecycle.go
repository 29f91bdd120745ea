package v1alpha1

import (
	"k8s.io/apimachinery/pkg/runtime/schema"
	"knative.dev/pkg/apis"
	duckv1 "knative.dev/pkg/apis/duck/v1"
)

// The conditions of a Placement, besides Ready.
const (
	// ConditionScheduled is True while as many Targets as asked for are picked, and they match and are Ready.
	ConditionScheduled apis.ConditionType = "Scheduled"
	// ConditionResourcesReady is True while the group is complete, free of conflicts and ready.
	ConditionResourcesReady apis.ConditionType = "ResourcesReady"
)

var placementConditions = apis.NewLivingConditionSet(ConditionScheduled, ConditionResourcesReady)

// GetGroupVersionKind gives the kind even when TypeMeta is empty, as it is in an informer.
func (*Placement) GetGroupVersionKind() schema.GroupVersionKind {
	return SchemeGroupVersion.WithKind("Placement")
}

// GetConditionSet implements duckv1.KRShaped.
func (*Placement) GetConditionSet() apis.ConditionSet { return placementConditions }

// GetStatus implements duckv1.KRShaped.
func (p *Placement) GetStatus() *duckv1.Status { return &p.Status.Status }

// Manage returns the means to mark conditions, which keeps Ready in step with them.
func (s *PlacementStatus) Manage() apis.ConditionManager { return placementConditions.Manage(s) }
