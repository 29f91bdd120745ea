package v1alpha1

import (
	"cmp"
	"context"
	"fmt"
	"slices"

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

// MaxListedMembers is the most members that status lists.
const MaxListedMembers = 100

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

// SetMembers counts all the members and lists the first MaxListedMembers,
// unready ones first. The result does not depend on the order given, so an
// unchanged set causes no status write. The argument is left as it was.
func (s *ApplicationStatus) SetMembers(members []Member) {
	s.MemberCount, s.ReadyMemberCount = 0, 0
	for _, m := range members {
		s.MemberCount++
		if m.Status == MemberReady {
			s.ReadyMemberCount++
		}
	}
	s.ComponentsReady = fmt.Sprintf("%d/%d", s.ReadyMemberCount, s.MemberCount)
	s.Members = listed(members)
}

func listed(members []Member) []Member {
	sorted := slices.SortedFunc(slices.Values(members), compareMembers)
	return slices.Clone(sorted[:min(len(sorted), MaxListedMembers)])
}

func compareMembers(a, b Member) int {
	return cmp.Or(
		cmp.Compare(a.Status.rank(), b.Status.rank()),
		cmp.Compare(a.Kind, b.Kind),
		cmp.Compare(a.Group, b.Group),
		cmp.Compare(a.Namespace, b.Namespace),
		cmp.Compare(a.Name, b.Name),
		cmp.Compare(a.Cluster, b.Cluster),
	)
}

// rank puts failures first, so that they are listed however many members are merely slow.
func (s MemberStatus) rank() int {
	switch s {
	case MemberFailed:
		return 0
	case MemberReady:
		return 2
	default:
		return 1
	}
}
