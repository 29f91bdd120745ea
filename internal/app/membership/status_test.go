package membership_test

import (
	"fmt"
	"reflect"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/trimtab-dev/trimtab/internal/app/membership"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
)

func TestSetStatusIsBoundedAndStable(t *testing.T) {
	listed := make([]v1alpha1.Member, 10_000)
	for i := range listed {
		listed[i] = v1alpha1.Member{Kind: "Service", Name: fmt.Sprintf("m%05d", i), Status: v1alpha1.MemberReady}
	}
	listed[5000].Status, listed[9000].Status = v1alpha1.MemberInProgress, v1alpha1.MemberFailed
	var members []membership.Member
	for _, m := range listed {
		members = append(members, membership.FromStatus(m))
	}
	given := slices.Clone(members)

	var got, reversed v1alpha1.ApplicationStatus
	membership.SetStatus(&got, members)
	if !reflect.DeepEqual(given, members) {
		t.Error("the argument was changed")
	}
	want := v1alpha1.ApplicationStatus{
		ComponentsReady: "9998/10000", MemberCount: 10_000, ReadyMemberCount: 9998,
		Members: append([]v1alpha1.Member{listed[9000], listed[5000]}, listed[:membership.MaxListed-2]...),
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("status (-want +got):\n%s", diff)
	}
	slices.Reverse(members)
	membership.SetStatus(&reversed, members)
	if diff := cmp.Diff(want, reversed); diff != "" {
		t.Errorf("in reverse order (-want +got):\n%s", diff)
	}
	membership.SetStatus(&got, nil)
	if diff := cmp.Diff(v1alpha1.ApplicationStatus{ComponentsReady: "0/0"}, got); diff != "" {
		t.Errorf("with none left (-want +got):\n%s", diff)
	}
}
