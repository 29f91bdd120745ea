package membership

import (
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/trimtab-dev/trimtab/internal/health"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
)

// ToStatus returns members as a status lists them.
func ToStatus(members []Member) []v1alpha1.Member {
	listed := make([]v1alpha1.Member, len(members))
	for i, m := range members {
		listed[i] = v1alpha1.Member{
			Group: m.Group, Kind: m.Kind, Namespace: m.Namespace, Name: m.Name, Component: m.Component, Cluster: m.Cluster,
			Status: v1alpha1.MemberStatus(m.Health.Status), Message: m.Health.Message,
		}
	}
	return listed
}

// FromStatus returns a member as a status remembers it, with no Object.
func FromStatus(m v1alpha1.Member) Member {
	return Member{
		Ref:    Ref{schema.GroupKind{Group: m.Group, Kind: m.Kind}, m.Namespace, m.Name},
		Health: health.Result{Status: health.Status(m.Status), Message: m.Message}, Component: m.Component, Cluster: m.Cluster,
	}
}
