package rollout

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
)

// Owner is the Application or binding that is governed.
type Owner struct {
	UID      types.UID
	Delivery *v1alpha1.Delivery
	// Unrouted says, by cluster, why an existing route does not yet do what the status asks of it.
	Unrouted map[string]string
	// Suspended is set while the owner applies nothing, which pauses its rollout.
	Suspended bool
}

// rolledBack returns the owner's record of a rollback, if it is about the snapshot that is still desired.
func (o Owner) rolledBack() *v1alpha1.RolledBack {
	if r := o.Delivery.RolledBack; r != nil && r.Candidate == o.Delivery.Desired {
		return r
	}
	return nil
}

// report returns what the owner says of a cluster, or nil.
func (o Owner) report(cluster string) *v1alpha1.ClusterDelivery {
	if i := slices.IndexFunc(o.Delivery.Clusters, func(c v1alpha1.ClusterDelivery) bool { return c.Name == cluster }); i >= 0 {
		return &o.Delivery.Clusters[i]
	}
	return nil
}

// obstacle says what keeps a reported cluster from leaving its stage, or nothing.
func (o Owner) obstacle(c v1alpha1.ClusterRollout) string {
	return cmp.Or(judge(c, o.report(c.Name)), o.Unrouted[c.Name])
}

// judge finds an obstacle in a report. Only the side that has requests or is about to get them must be healthy, so a
// broken stable revision can be replaced and a broken canary can be left.
func judge(c v1alpha1.ClusterRollout, report *v1alpha1.ClusterDelivery) string {
	if c.Stage == v1alpha1.StageUpdated {
		if report.Status == v1alpha1.MemberReady {
			return ""
		}
		return describe("cluster "+c.Name, report.Status, report.Message)
	}
	if c.Stage != v1alpha1.StageDraining {
		for _, component := range report.Components {
			if component.Canary != (c.Stage == v1alpha1.StageCanary) || component.Status == v1alpha1.MemberReady {
				continue
			}
			what := "component"
			if component.Canary {
				what = "the canary of"
			}
			return describe(fmt.Sprintf("%s %s in cluster %s", what, component.Name, c.Name), component.Status, component.Message)
		}
	}
	switch {
	case report.Routed:
		return ""
	case report.Status == v1alpha1.MemberFailed || report.Status == v1alpha1.MemberUnknown:
		return describe("cluster "+c.Name, report.Status, report.Message)
	default:
		return fmt.Sprintf("the HTTPRoute in cluster %s is not yet applied, accepted and resolved by its gateway", c.Name)
	}
}

// lacksCanary reports whether a cluster is known to have nothing beside its primary.
func lacksCanary(report *v1alpha1.ClusterDelivery) bool {
	return report != nil && report.Status == v1alpha1.MemberReady && len(report.Components) > 0 &&
		!slices.ContainsFunc(report.Components, func(c v1alpha1.ComponentStatus) bool { return c.Canary })
}

func describe(what string, status v1alpha1.MemberStatus, message string) string {
	if message == "" {
		return fmt.Sprintf("%s is %s", what, status)
	}
	return fmt.Sprintf("%s is %s: %s", what, status, message)
}
