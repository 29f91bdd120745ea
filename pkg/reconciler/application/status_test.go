package application

import (
	"encoding/json"
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/trimtab-dev/trimtab/internal/app/membership"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
	"github.com/trimtab-dev/trimtab/pkg/health"
)

func TestStatusStaysBounded(t *testing.T) {
	members := make([]membership.Member, 10_000)
	for i := range members {
		members[i].Kind, members[i].Name, members[i].Health.Status = "Pod", fmt.Sprintf("m%05d", i), health.Ready
		if i%2 == 1 {
			members[i].Health = health.Result{Status: health.InProgress, Message: "Pod is not scheduled"}
		}
	}
	members[9999].Health = health.Result{Status: health.Failed, Message: "Pod failed"}
	var app v1alpha1.Application
	markMembers(&app, findings{members: members, selector: labels.Everything()})
	status := app.Status

	if status.ComponentsReady != "5000/10000" || len(status.Members) != membership.MaxListed {
		t.Fatalf("%s are ready and %d listed, want 5000/10000 and %d", status.ComponentsReady, len(status.Members), membership.MaxListed)
	}
	if first, last := status.Members[0], status.Members[len(status.Members)-1]; first.Name != "m09999" || last.Status != v1alpha1.MemberInProgress {
		t.Errorf("the list runs from %v to %v, want the failed member and then unready ones", first, last)
	}
	if got, want := status.Manage().GetCondition(v1alpha1.ConditionMembersReady).Message, "5000 of 10000 not ready: Pod m09999: Pod failed"; got != want {
		t.Errorf("the message is %q, want %q", got, want)
	}
	if data, err := json.Marshal(status); err != nil || len(data) > 16<<10 {
		t.Errorf("the status takes %d bytes, want at most 16 KiB; error: %v", len(data), err)
	}
}
