package sigapp

import (
	"encoding/json"
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/trimtab-dev/trimtab/internal/app/membership"
	"github.com/trimtab-dev/trimtab/pkg/apis/app/v1beta1"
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
	app := &v1beta1.Application{}
	markComponents(selection{app: app, catalog: &membership.Catalog{}, selector: labels.Everything()}, membership.Result{Members: members})

	listed := app.Status.Components
	if app.Status.ComponentsReady != "5000/10000" || len(listed) != maxListed {
		t.Fatalf("%s are ready and %d listed, want 5000/10000 and %d", app.Status.ComponentsReady, len(listed), maxListed)
	}
	if first, last := listed[0], listed[len(listed)-1]; first.Name != "m09999" || last.Status != v1beta1.ComponentInProgress {
		t.Errorf("the list runs from %v to %v, want the failed component and then unready ones", first, last)
	}
	if data, err := json.Marshal(app.Status); err != nil || len(data) > 16<<10 {
		t.Errorf("the status takes %d bytes, want at most 16 KiB; error: %v", len(data), err)
	}
}
