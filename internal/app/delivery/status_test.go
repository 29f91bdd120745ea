package delivery

import (
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/trimtab-dev/trimtab/internal/app/membership"
	"github.com/trimtab-dev/trimtab/internal/app/plan"
	"github.com/trimtab-dev/trimtab/internal/app/rollout"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
	"github.com/trimtab-dev/trimtab/pkg/health"
)

func objectNamed(name string, status health.Status) *plan.Object {
	u := &unstructured.Unstructured{}
	o := &plan.Object{Ref: membership.Ref{Name: name}, Live: u, UpToDate: true, Health: health.Result{Status: status}}
	o.Ref.Kind, o.Manifest = "Ingress", u
	return o
}

func stateOf(o *plan.Object, leftovers ...*plan.Object) plan.State {
	return plan.State{Components: []*plan.Component{{Objects: []*plan.Object{o}, Health: o.Health}}, Leftovers: leftovers}
}

func TestStatus(t *testing.T) {
	v1, v2 := v1alpha1.Snapshot{Name: "v1", Revision: "v1"}, v1alpha1.Snapshot{Name: "v2", Revision: "v2"}
	in := func(cluster string, snapshot v1alpha1.Snapshot, state plan.State, fault *Problem) result {
		return describe(v1alpha1.ClusterDelivery{Name: cluster, Snapshot: snapshot}, state, fault, rollout.Plan{})
	}
	healthy, sick, old := objectNamed("new", health.Ready), objectNamed("new", health.InProgress), objectNamed("old", health.Ready)
	kept := objectNamed("old", health.Ready)
	kept.Retained = true
	for name, tc := range map[string]struct {
		results []result
		// status is the first cluster's.
		status             v1alpha1.MemberStatus
		current, condition string
	}{
		"applied":               {[]result{in("local", v2, stateOf(healthy, kept), nil)}, v1alpha1.MemberReady, "v2", ""},
		"applied and unhealthy": {[]result{in("local", v2, stateOf(sick), nil)}, v1alpha1.MemberInProgress, "v2", ""},
		"a move is not applied in full": {
			[]result{in("local", v2, stateOf(sick, old), nil)}, v1alpha1.MemberInProgress, "v1", `Moving: Ingress old is kept until component "" is healthy: `,
		},
		"a slow deletion does not hold a rollout": {
			[]result{in("local", v2, stateOf(healthy, old), nil)}, v1alpha1.MemberReady, "v2", "Deleting: objects are yet to be pruned",
		},
		"a refusal names what may be in the way": {
			[]result{in("local", v2, stateOf(objectNamed("new", health.Failed), old), Errorf(reasonRejected, "taken"))}, v1alpha1.MemberFailed, "v1",
			"ObjectRejected: taken; Ingress old may be in its successor's way: kubectl delete ingress old",
		},
		"a fault comes before another cluster's wait": {
			[]result{in("east", v2, stateOf(sick, old), nil), in("west", v2, stateOf(healthy), Errorf(reasonApplyFailed, "quota"))},
			v1alpha1.MemberInProgress, "v1", "ApplyFailed: cluster west: quota",
		},
		"a revision that was rolled back": {
			[]result{in("local", v1, stateOf(healthy), nil)}, v1alpha1.MemberReady, "v1",
			"RolledBack: revision v2 was rolled back: change the spec, or create an ApplicationDeployment and retry",
		},
	} {
		d, condition := &v1alpha1.Delivery{Desired: v2, CurrentRevision: "v1"}, ""
		if p := update(d, rollout.Plan{}, "shop", tc.results, nil); p != nil {
			condition = p.reason + ": " + p.message
		}
		if d.Clusters[0].Status != tc.status || d.CurrentRevision != tc.current || condition != tc.condition {
			t.Errorf("%s: got %s at %s with %q, want %s at %s with %q", name, d.Clusters[0].Status, d.CurrentRevision, condition, tc.status, tc.current, tc.condition)
		}
	}
}
