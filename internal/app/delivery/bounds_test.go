package delivery

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/trimtab-dev/trimtab/internal/app/membership"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
)

func TestStatusStaysBounded(t *testing.T) {
	message := membership.Clip(strings.Repeat("x", 10_000))
	for _, count := range []int{1, 3, 50, 500} {
		clusters := make([]v1alpha1.ClusterDelivery, count)
		for i := range clusters {
			clusters[i] = v1alpha1.ClusterDelivery{Name: fmt.Sprint("cluster-", i), Status: v1alpha1.MemberFailed, Message: message}
			for j := range 256 {
				c := v1alpha1.ComponentStatus{Name: fmt.Sprint("component-", j%128), Canary: j >= 128, Status: v1alpha1.MemberReady, Message: message}
				if j%128 >= 100 {
					c.Status = v1alpha1.MemberFailed
				}
				clusters[i].Components = append(clusters[i].Components, c)
			}
		}
		clusters = bounded(clusters)
		if data, err := json.Marshal(clusters); err != nil || len(data) > 256<<10 {
			t.Errorf("%d clusters take %d bytes, want at most 256 KiB; error: %v", count, len(data), err)
		}
		for _, canary := range []bool{false, true} {
			if !slices.ContainsFunc(clusters[count-1].Components, func(c v1alpha1.ComponentStatus) bool {
				return c.Canary == canary && c.Status == v1alpha1.MemberFailed
			}) {
				t.Errorf("the last of %d clusters lists no failed component with canary=%t", count, canary)
			}
		}
	}
}
