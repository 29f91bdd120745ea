package delivery

import (
	"slices"

	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
)

// What status holds at most, over all clusters.
const (
	maxListedComponents = 256
	maxClusterMessages  = 64
)

// bounded shares what status may hold among the clusters.
func bounded(clusters []v1alpha1.ClusterDelivery) []v1alpha1.ClusterDelivery {
	messages := 0
	for i := range clusters {
		c := &clusters[i]
		c.Components = mostRelevant(c.Components, maxListedComponents/len(clusters))
		if c.Message != "" {
			messages++
			if messages > maxClusterMessages {
				c.Message, c.Components = "", slices.Clone(c.Components)
				for j := range c.Components {
					c.Components[j].Message = ""
				}
			}
		}
	}
	return clusters
}

// mostRelevant returns about share components, the unready ones first. It never drops the first unready canary, nor the first
// other unready one, since a rollout is gated on them.
func mostRelevant(components []v1alpha1.ComponentStatus, share int) []v1alpha1.ComponentStatus {
	if len(components) <= share {
		return components
	}
	var first, unready, ready []v1alpha1.ComponentStatus
	for _, c := range components {
		switch {
		case c.Status == v1alpha1.MemberReady && c.Canary:
			// A rollout tells by this that there is a canary.
			ready = slices.Insert(ready, 0, c)
		case c.Status == v1alpha1.MemberReady:
			ready = append(ready, c)
		case slices.ContainsFunc(first, func(f v1alpha1.ComponentStatus) bool { return f.Canary == c.Canary }):
			unready = append(unready, c)
		default:
			first = append(first, c)
		}
	}
	return slices.Concat(first, unready, ready)[:max(share, len(first))]
}
