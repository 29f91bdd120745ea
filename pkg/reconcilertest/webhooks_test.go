package reconcilertest_test

import (
	"context"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/trimtab-dev/trimtab/pkg/admission"
	"github.com/trimtab-dev/trimtab/pkg/conversion"
	"github.com/trimtab-dev/trimtab/pkg/internal/testkit"
	rt "github.com/trimtab-dev/trimtab/pkg/reconcilertest"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/capture"
)

type widgetV2 struct{ testkit.Widget }

func (*widgetV2) GetGroupVersionKind() schema.GroupVersionKind {
	return testkit.Kind("Widget").GroupKind().WithVersion("v2")
}

func TestWebhooksAreCheckedUnasked(t *testing.T) {
	forgetful := conversion.Define("versions", conversion.Between(
		func(from *testkit.Widget, to *widgetV2) error {
			to.Spec, to.Status = from.Spec, from.Status
			return nil
		},
		func(from *widgetV2, to *testkit.Widget) error {
			to.Spec.Value, to.Status = from.Spec.Value, from.Status
			return nil
		}))
	guard := admission.Define("guard", func(context.Context) (*admission.Handler, error) {
		return admission.Validate(func(context.Context, *corev1.ConfigMap) error { return nil })
	})
	role := func(rules string) rt.Objects {
		return rt.Objects{rt.YAML("apiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRole\nmetadata: {name: a}\nrules:" + rules)}
	}
	const (
		secret         = "\n- {apiGroups: [''], resources: [secrets], resourceNames: [shop-certs], verbs: ['*']}"
		configurations = "\n- {apiGroups: [admissionregistration.k8s.io], resources: ['*'], resourceNames: [shop.default], verbs: ['*']}"
		crd            = "\n- {apiGroups: [apiextensions.k8s.io], resources: ['*'], verbs: [get, watch, patch]}"
	)
	lossy := rt.Waivers{rt.RoundTrips: "v1 is to lose the count"}
	for name, tc := range map[string]struct {
		options rt.Options
		want    string
	}{
		"a lost field":      {rt.Options{}, "spec.count was"},
		"all is granted":    {rt.Options{Waive: lossy, RBAC: role(secret + configurations + crd)}, ""},
		"no configurations": {rt.Options{Waive: lossy, RBAC: role(secret + crd)}, "on mutatingwebhookconfigurations shop.default"},
		"no CRD":            {rt.Options{Waive: lossy, RBAC: role(secret + configurations)}, "get, watch, patch on customresourcedefinitions widgets."},
		"no Secret":         {rt.Options{Waive: lossy, RBAC: role(configurations + crd)}, "on secrets PROCESS-certs"},
	} {
		t.Run(name, func(t *testing.T) {
			config := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "a"}}
			failures := capture.Failures(t, func() {
				rt.Table{{Name: "unrelated", Steps: rt.Steps{rt.Apply(config)}, Want: rt.Objects{config}}}.With(tc.options).Run(t, forgetful, guard)
			})
			if (len(failures) == 0) != (tc.want == "") || len(failures) > 0 && !strings.Contains(failures[0].Report, tc.want) {
				t.Errorf("got the failures %v, want %q", failures, tc.want)
			}
		})
	}
}
