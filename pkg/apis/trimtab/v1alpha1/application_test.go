package v1alpha1

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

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
