package webhook

import (
	"errors"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-dev/trimtab/pkg/localcluster/clustertest"
)

func TestReplicasFollowASelection(t *testing.T) {
	r := newRig(t)
	in := func(namespaces ...string) metav1.LabelSelectorRequirement {
		return metav1.LabelSelectorRequirement{Key: corev1.LabelMetadataName, Operator: metav1.LabelSelectorOpIn, Values: namespaces}
	}
	start := func() (*replica, *Dynamic) {
		hook := r.hook("dynamic", true, stamp)
		hook.NamespaceSelector, hook.Dynamic = nil, &Dynamic{}
		return r.replica("hooks", hook).start().settle(), hook.Dynamic
	}
	set := func(d *Dynamic, expression metav1.LabelSelectorRequirement) {
		t.Helper()
		d.Set(Selection{NamespaceSelector: metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{expression}}})
		clustertest.Eventually(t, "the registration", func() error {
			if d.Pending() {
				return errors.New("it is pending")
			}
			return nil
		})
	}
	want := func(want ...metav1.LabelSelectorRequirement) {
		t.Helper()
		if diff := cmp.Diff(want, r.mutating().Webhooks[0].NamespaceSelector.MatchExpressions); diff != "" {
			t.Error("(-want +got)", diff)
		}
	}
	older, ofOlder := start()
	set(ofOlder, in("a"))
	live := r.mutating()
	foreign := metav1.LabelSelectorRequirement{Key: "control-plane", Operator: metav1.LabelSelectorOpDoesNotExist}
	live.Webhooks[0].NamespaceSelector.MatchExpressions = append(live.Webhooks[0].NamespaceSelector.MatchExpressions, foreign)
	must(r.admin.AdmissionregistrationV1().MutatingWebhookConfigurations().Update(t.Context(), live, metav1.UpdateOptions{}))(t)

	newer, ofNewer := start()
	if got := newer.writes.Load(); got != 0 {
		t.Errorf("a replica with no selection made %d writes", got)
	}
	set(ofNewer, in("b"))
	wantQuiet(t, older, newer)
	want(in("b"), foreign)

	// The older replica does not wait for a newer one that has gone.
	newer.stop()
	set(ofOlder, in("c"))
	want(in("c"), foreign)
}
