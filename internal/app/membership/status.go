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
	first := make([]*Member, 0, MaxListed+1)
	for i := range members {
		if m := &members[i]; len(first) < MaxListed || compareListed(m, first[MaxListed-1]) < 0 {
			at, _ := slices.BinarySearchFunc(first, m, compareListed)
			first = slices.Insert(first, at, m)[:min(len(first)+1, MaxListed)]
		}
	}
	listed := slices.Grow([]v1alpha1.Member(nil), len(first))
	for _, m := range first {
		listed = append(listed, v1alpha1.Member{
			Group: m.Group, Kind: m.Kind, Namespace: m.Namespace, Name: m.Name, Component: m.Component, Cluster: m.Cluster,
			Status: v1alpha1.MemberStatus(m.Health.Status), Message: m.Health.Message, Canary: m.Canary,
		})
	}
	return listed
}

func compareListed(a, b *Member) int {
	if order := cmp.Compare(rank(a.Health.Status), rank(b.Health.Status)); order != 0 {
		return order
	}
	return cmp.Or(compareRefs(&a.Ref, &b.Ref), cmp.Compare(a.Cluster, b.Cluster))
}

// rank puts failures first, so that they are listed however many members are merely slow.
func rank(s health.Status) int {
	switch s {
	case health.Failed:
		return 0
	case health.Ready:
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
