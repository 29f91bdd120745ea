package webhook

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/trimtab-dev/trimtab/pkg/localcluster/clustertest"
)

// awaitHooks waits until the mutating configuration holds just these hooks.
func (r *rig) awaitHooks(want ...string) {
	r.t.Helper()
	clustertest.Eventually(r.t, "the registered hooks", func() error {
		var got []string
		for _, e := range r.mutating().Webhooks {
			got = append(got, strings.TrimSuffix(e.Name, "."+r.name))
		}
		if !cmp.Equal(want, got) {
			return fmt.Errorf("got %v, want %v", got, want)
		}
		return nil
	})
}

func TestRegistrationByService(t *testing.T) {
	r := newRig(t)
	full := r.hook("full", true, stamp)
	full.Operations, full.Timeout = []admissionv1.Operation{admissionv1.Create}, 3*time.Second
	full.FailOpen, full.Reinvoke, full.SideEffects = true, true, true
	full.MatchConditions = []registrationv1.MatchCondition{{Name: "named", Expression: `request.name == "a"`}}
	// No test makes a LimitRange, so this one can select everything.
	plain := &Hook{Name: "plain", Kinds: []schema.GroupVersionKind{corev1.SchemeGroupVersion.WithKind("LimitRange")}, Admit: allow}
	p := r.replica("hooks", full, plain).start().settle()

	client := func(name string) registrationv1.WebhookClientConfig {
		return registrationv1.WebhookClientConfig{
			Service:  &registrationv1.ServiceReference{Namespace: r.namespace, Name: "hooks", Path: new("/" + p.keeper.certs.tokens.of(name) + "/" + name), Port: new(int32(443))},
			CABundle: r.stored().bundle(),
		}
	}
	rules := func(resource string, operations ...registrationv1.OperationType) []registrationv1.RuleWithOperations {
		return []registrationv1.RuleWithOperations{{Operations: operations, Rule: registrationv1.Rule{
			APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{resource}, Scope: new(registrationv1.AllScopes),
		}}}
	}
	wantMutating := []registrationv1.MutatingWebhook{{
		Name: "full.demo." + r.namespace, ClientConfig: client("full"), Rules: rules("configmaps", "CREATE"),
		FailurePolicy: new(registrationv1.Ignore), MatchPolicy: new(registrationv1.Equivalent), TimeoutSeconds: new(int32(3)),
		NamespaceSelector: full.NamespaceSelector, ObjectSelector: full.ObjectSelector, MatchConditions: full.MatchConditions,
		SideEffects: new(registrationv1.SideEffectClassNoneOnDryRun), AdmissionReviewVersions: []string{"v1"},
		ReinvocationPolicy: new(registrationv1.IfNeededReinvocationPolicy),
	}}
	wantValidating := []registrationv1.ValidatingWebhook{{
		Name: "plain.demo." + r.namespace, ClientConfig: client("plain"), Rules: rules("limitranges", "CREATE", "UPDATE"),
		FailurePolicy: new(registrationv1.Fail), MatchPolicy: new(registrationv1.Equivalent), TimeoutSeconds: new(int32(10)),
		NamespaceSelector: &metav1.LabelSelector{}, ObjectSelector: &metav1.LabelSelector{},
		SideEffects: new(registrationv1.SideEffectClassNone), AdmissionReviewVersions: []string{"v1"},
	}}
	must(p.handshake("hooks."+r.namespace+".svc", r.mutating().Webhooks[0].ClientConfig.CABundle))(t)

	p.stop()
	if diff := cmp.Diff(wantMutating, r.mutating().Webhooks) + cmp.Diff(wantValidating, r.validating().Webhooks); diff != "" {
		t.Error("after the exit (-want +got)", diff)
	}
	again := r.replica("hooks", full, plain).start().settle()
	if first, second := p.writes.Load(), again.writes.Load(); first != 3 || second != 0 {
		t.Errorf("the first run made %d writes and the second %d, want 3 and 0", first, second)
	}

	again.stop()
	renamed := r.replica("other", r.hook("new", true, stamp)).start().settle()
	r.awaitHooks("new")
	if left := r.validating().Webhooks; len(left) != 0 {
		t.Errorf("hooks that are no longer defined are registered: %v", left)
	}
	must(renamed.handshake("other."+r.namespace+".svc", r.mutating().Webhooks[0].ClientConfig.CABundle))(t)
}

func TestDriftIsRepaired(t *testing.T) {
	r := newRig(t)
	p := r.replica("hooks", r.hook("a", true, stamp)).start().settle()
	api, want := r.admin.AdmissionregistrationV1().MutatingWebhookConfigurations(), r.mutating().Webhooks
	awaitRepair := func() {
		t.Helper()
		clustertest.Eventually(t, "the repair", func() error {
			got, err := api.Get(t.Context(), r.name, metav1.GetOptions{})
			if diff := cmp.Diff(want, got.Webhooks); err == nil && diff != "" {
				return errors.New(diff)
			}
			return err
		})
	}
	for _, drift := range []func(*entry){
		func(e *entry) { e.ClientConfig.CABundle = nil },
		func(e *entry) { e.Rules = nil },
		func(e *entry) { e.Name = "other.example.com" },
	} {
		live := r.mutating()
		live.Labels = map[string]string{"owner": "kim"}
		drift(&live.Webhooks[0])
		must(api.Update(t.Context(), live, metav1.UpdateOptions{}))(t)
		awaitRepair()
	}
	if got := r.mutating().Labels["owner"]; got != "kim" {
		t.Error("the repair removed a user's label")
	}
	if err := api.Delete(t.Context(), r.name, metav1.DeleteOptions{}); err != nil {
		t.Fatal(err)
	}
	awaitRepair()
	wantQuiet(t, p)
}

func TestForeignNamespaceExpressionsAreKept(t *testing.T) {
	r := newRig(t)
	without := func(key string) metav1.LabelSelectorRequirement {
		return metav1.LabelSelectorRequirement{Key: key, Operator: metav1.LabelSelectorOpNotIn, Values: []string{"true"}}
	}
	start := func(own string) *replica {
		hook := r.hook("a", true, stamp)
		hook.NamespaceSelector.MatchExpressions = []metav1.LabelSelectorRequirement{without(own)}
		return r.replica("hooks", hook).start().settle()
	}
	want := func(want ...metav1.LabelSelectorRequirement) {
		t.Helper()
		if diff := cmp.Diff(want, r.mutating().Webhooks[0].NamespaceSelector.MatchExpressions); diff != "" {
			t.Error("(-want +got)", diff)
		}
	}
	p := start("old")
	live, before := r.mutating(), p.writes.Load()
	live.Webhooks[0].NamespaceSelector.MatchExpressions = []metav1.LabelSelectorRequirement{without("control-plane"), without("old")}
	must(r.admin.AdmissionregistrationV1().MutatingWebhookConfigurations().Update(t.Context(), live, metav1.UpdateOptions{}))(t)
	if p.repass(); p.writes.Load() != before {
		t.Error("the replica wrote again after the cluster added an expression")
	}
	want(without("control-plane"), without("old"))

	// The program's next version drops its own expression, and the older replica gives way to it.
	wantQuiet(t, start("new"), p)
	want(without("new"), without("control-plane"))
}

func TestReplicasThatStartTogetherAgree(t *testing.T) {
	r := newRig(t)
	var replicas []*replica
	for range 3 {
		replicas = append(replicas, r.replica("hooks", r.hook("a", true, stamp)))
	}
	for _, p := range replicas {
		p.start()
	}
	wantQuiet(t, replicas...)
	if got := len(r.stored()); got != 1 {
		t.Errorf("the Secret has %d authorities, want 1", got)
	}
	for _, p := range replicas {
		must(p.handshake("hooks."+r.namespace+".svc", r.mutating().Webhooks[0].ClientConfig.CABundle))(t)
	}
}

func TestTheNewerReplicaWinsWhileItLives(t *testing.T) {
	r := newRig(t)
	older := r.replica("hooks", r.hook("old", true, stamp)).start().settle()
	before := older.writes.Load()
	newer := r.replica("hooks", r.hook("new", true, stamp)).start()
	wantQuiet(t, newer, older)
	r.awaitHooks("new")
	if got := older.writes.Load() - before; got != 0 {
		t.Errorf("the older replica fought back with %d writes", got)
	}

	newer.stop()
	r.ahead.Add(int64(yieldFor))
	older.repass()
	r.awaitHooks("old")
}

func TestAnExitWithdrawsOnlyItsOwnURL(t *testing.T) {
	r := newRig(t)
	hook := r.hook("stamp", true, stamp)
	first := r.replica("", hook).start().settle()
	second := r.replica("", hook).start().settle()
	third := r.replica("", hook).start().settle()
	wantQuiet(t, first, second, third)

	version := r.mutating().ResourceVersion
	second.stop()
	if r.mutating().ResourceVersion != version {
		t.Error("a replica withdrew another's registration")
	}
	third.stop()
	clustertest.Eventually(t, "the survivor to take over", func() error { return r.stamped("stamp") })
}

func TestAMissingPermissionIsNamedAndHeals(t *testing.T) {
	r := newBareRig(t)
	p := r.replica("", r.hook("stamp", true, stamp)).start()
	awaitProblem := func(text string) {
		t.Helper()
		clustertest.Eventually(t, "the problem", func() error { return wantError(p.Problem(), text) })
	}
	awaitProblem(`cannot watch resource "secrets"`)
	r.grant("get", "watch", "patch", "update")
	awaitProblem("cannot create Secret demo-certs")
	p.repass()
	if got := p.logs.Filter(logged("cannot create Secret")).Len(); got != 1 {
		t.Errorf("the problem was logged %d times", got)
	}
	r.grant("create")
	p.settle()
	clustertest.Eventually(t, "a mutation", func() error { return r.stamped("stamp") })
}

func TestAMissingCRDBlocksOneHook(t *testing.T) {
	r := newRig(t)
	group := r.namespace + ".example.com"
	goose := r.hook("goose", true, stamp)
	goose.Kinds = []schema.GroupVersionKind{{Group: group, Version: "v1", Kind: "Goose"}}
	p := r.replica("hooks", goose, r.hook("other", true, stamp)).start().settle()
	r.awaitHooks("other")
	if err := errors.Join(wantError(p.HookProblem("goose"), "does not serve Goose"), p.HookProblem("other")); err != nil {
		t.Error(err)
	}

	const crds = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
	rest := r.admin.Discovery().RESTClient()
	must(rest.Post().AbsPath(crds).SetHeader("Content-Type", "application/json").Body(fmt.Appendf(nil, `{
		"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": "geese.%s"},
		"spec": {"group": %[1]q, "scope": "Namespaced", "names": {"kind": "Goose", "plural": "geese"},
			"versions": [{"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": {"type": "object"}}}]}
	}`, group)).DoRaw(t.Context()))(t)
	r.awaitHooks("goose", "other")
	if got := r.mutating().Webhooks[0].Rules[0].Resources; !cmp.Equal(got, []string{"geese"}) || p.HookProblem("goose") != nil {
		t.Errorf("got the resources %v and the problem %v, want geese and none", got, p.HookProblem("goose"))
	}

	// A replica that cannot discover the kind leaves its hook registered.
	p.stop()
	must(rest.Delete().AbsPath(crds, "geese."+group).DoRaw(t.Context()))(t)
	clustertest.Eventually(t, "the CRD to go", func() error {
		_, err := p.keeper.registrar.kinds.discover(t.Context(), goose.Kinds[0])
		return wantError(err, "does not serve")
	})
	if got := r.replica("hooks", goose, r.hook("other", true, stamp)).start().settle().writes.Load(); got != 0 {
		t.Errorf("it made %d writes", got)
	}
}
