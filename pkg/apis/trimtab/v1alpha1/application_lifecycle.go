package v1alpha1

import (
	"cmp"
	"context"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"knative.dev/pkg/apis"
	duckv1 "knative.dev/pkg/apis/duck/v1"
)

// An Application is Ready when both of these conditions are true.
const (
	// ConditionMembersReady is true when there are members and all are ready.
	ConditionMembersReady apis.ConditionType = "MembersReady"
	// ConditionMembersVisible is true when everything that the spec selects from could be read.
	ConditionMembersVisible apis.ConditionType = "MembersVisible"
)

// ConditionComponentsApplied is true once the desired revision is applied in full, and must be for Ready. An Application
// that never had components lacks it.
const ConditionComponentsApplied apis.ConditionType = "ComponentsApplied"

// ConditionSuspended is true while spec.suspend stops the writes of an Application or a binding, and absent otherwise.
const ConditionSuspended apis.ConditionType = "Suspended"

var applicationConditions = apis.NewLivingConditionSet(ConditionMembersReady, ConditionMembersVisible)

var (
	_ duckv1.KRShaped  = (*Application)(nil)
	_ apis.Defaultable = (*Application)(nil)
)

// GetGroupVersionKind gives the kind even when TypeMeta is empty, as it is in an informer.
func (*Application) GetGroupVersionKind() schema.GroupVersionKind {
	return SchemeGroupVersion.WithKind("Application")
}

// GetConditionSet implements duckv1.KRShaped.
func (*Application) GetConditionSet() apis.ConditionSet { return applicationConditions }

// GetStatus implements duckv1.KRShaped.
func (a *Application) GetStatus() *duckv1.Status { return &a.Status.Status }

// SetDefaults fills in what the spec leaves out.
func (a *Application) SetDefaults(context.Context) {
	a.Spec.ServiceAccountName = cmp.Or(a.Spec.ServiceAccountName, "default")
}

// Manage returns the means to mark conditions, which keeps Ready in step with them.
func (s *ApplicationStatus) Manage() apis.ConditionManager { return applicationConditions.Manage(s) }
