package v1alpha1

import (
	"fmt"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestSetMembersIsBoundedAndStable(t *testing.T) {
	members := make([]Member, 10_000)
	for i := range members {
		members[i] = Member{Kind: "Service", Name: fmt.Sprintf("m%05d", i), Status: MemberReady}
	}
	members[5000].Status, members[9000].Status = MemberInProgress, MemberFailed
	given := slices.Clone(members)

	var got, reversed ApplicationStatus
	got.SetMembers(members)
	if !slices.Equal(given, members) {
		t.Error("the argument was changed")
	}
	want := ApplicationStatus{
		ComponentsReady: "9998/10000", MemberCount: 10_000, ReadyMemberCount: 9998,
		Members: append([]Member{members[9000], members[5000]}, members[:MaxListedMembers-2]...),
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("status (-want +got):\n%s", diff)
	}
	slices.Reverse(members)
	reversed.SetMembers(members)
	if diff := cmp.Diff(want, reversed); diff != "" {
		t.Errorf("in reverse order (-want +got):\n%s", diff)
	}
	got.SetMembers(nil)
	if diff := cmp.Diff(ApplicationStatus{ComponentsReady: "0/0"}, got); diff != "" {
		t.Errorf("with none left (-want +got):\n%s", diff)
	}
}

func TestSetDefaults(t *testing.T) {
	for given, want := range map[string]string{"": "default", "deployer": "deployer"} {
		app := &Application{Spec: ApplicationSpec{ServiceAccountName: given}}
		app.SetDefaults(t.Context())
		if got := app.Spec.ServiceAccountName; got != want {
			t.Errorf("serviceAccountName %q became %q, want %q", given, got, want)
		}
	}
}

func TestLabelSelector(t *testing.T) {
	if got := (*Selector)(nil).LabelSelector(); got != nil {
		t.Errorf("a nil selector became %v", got)
	}
	got := (&Selector{
		MatchLabels:      map[string]LabelValue{"app": "shop"},
		MatchExpressions: []Requirement{{Key: "tier", Operator: "NotIn", Values: []LabelValue{"a", "b"}}},
	}).LabelSelector()
	if got, want := metav1.FormatLabelSelector(got), "app=shop,tier notin (a,b)"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
