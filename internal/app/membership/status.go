package membership

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
	"github.com/trimtab-dev/trimtab/pkg/health"
)

// MaxListed is the most members that a status lists.
const MaxListed = 100

// SetStatus counts all the members, and lists them as [ToStatus] does.
func SetStatus(status *v1alpha1.ApplicationStatus, members []Member) {
	status.MemberCount, status.ReadyMemberCount = 0, 0
	for _, m := range members {
		status.MemberCount++
		if m.Health.Ready() {
			status.ReadyMemberCount++
		}
	}
	status.ComponentsReady = fmt.Sprintf("%d/%d", status.ReadyMemberCount, status.MemberCount)
	status.Members = ToStatus(members)
}

// ToStatus returns the first [MaxListed] members as a status lists them, unready ones first. The result does not depend
// on the order given, so an unchanged set causes no status write.
func ToStatus(members []Member) []v1alpha1.Member {
	if len(members) == 0 {
		return nil
	}
	listed := make([]v1alpha1.Member, len(members))
	for i, m := range members {
		listed[i] = v1alpha1.Member{
			Group: m.Group, Kind: m.Kind, Namespace: m.Namespace, Name: m.Name, Component: m.Component, Cluster: m.Cluster,
			Status: v1alpha1.MemberStatus(m.Health.Status), Message: m.Health.Message, Canary: m.Canary,
		}
	}
	slices.SortFunc(listed, compareListed)
	return slices.Clone(listed[:min(len(listed), MaxListed)])
}

func compareListed(a, b v1alpha1.Member) int {
	return cmp.Or(
		cmp.Compare(rank(a.Status), rank(b.Status)),
		cmp.Compare(a.Kind, b.Kind),
		cmp.Compare(a.Group, b.Group),
		cmp.Compare(a.Namespace, b.Namespace),
		cmp.Compare(a.Name, b.Name),
		cmp.Compare(a.Cluster, b.Cluster),
	)
}

// rank puts failures first, so that they are listed however many members are merely slow.
func rank(s v1alpha1.MemberStatus) int {
	switch s {
	case v1alpha1.MemberFailed:
		return 0
	case v1alpha1.MemberReady:
		return 2
	default:
		return 1
	}
}

// FromStatus returns a member as a status remembers it, with no Object.
func FromStatus(m v1alpha1.Member) Member {
	return Member{
		Ref:    Ref{schema.GroupKind{Group: m.Group, Kind: m.Kind}, m.Namespace, m.Name},
		Health: health.Result{Status: health.Status(m.Status), Message: m.Message},

		Component: m.Component, Cluster: m.Cluster, Canary: m.Canary,
	}
}
