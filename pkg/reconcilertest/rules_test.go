package reconcilertest_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubeclient "knative.dev/pkg/client/injection/kube/client"
	"knative.dev/pkg/system"

	"github.com/trimtab-dev/trimtab/pkg/controller"
	"github.com/trimtab-dev/trimtab/pkg/internal/testkit"
	"github.com/trimtab-dev/trimtab/pkg/metrics"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
	rt "github.com/trimtab-dev/trimtab/pkg/reconcilertest"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/capture"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

// after is the site controller with one more thing to do.
func after(more func(context.Context, *env, *widget) error) controller.Definition {
	return define(func(ctx context.Context, e *env, w *widget) error {
		if err := serve(ctx, e, w); err != nil {
			return err
		}
		return more(ctx, e, w)
	})
}

func TestEveryRowIsHeldToTheRules(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		rule rt.Rule
		says string
		more func(context.Context, *env, *widget) error
	}{
		"hot loop": {rt.Settles, "patch Widget default/blog status, 201 times", func(_ context.Context, _ *env, w *widget) error {
			w.Status.Value = w.ResourceVersion
			return nil
		}},
		"endless requeue": {rt.Settles, "still being retried: requeue after: 0s", func(context.Context, *env, *widget) error { return reconciler.RequeueAfter(0) }},
		"endless error":   {rt.Settles, "still being retried: broken", func(context.Context, *env, *widget) error { return errors.New("broken") }},
		"timestamp": {rt.Idempotent, `+   value: "2000-01-01T00:00:01Z"`, func(_ context.Context, _ *env, w *widget) error {
			w.Status.Value = time.Now().UTC().Format(time.RFC3339)
			return nil
		}},
		"needless update": {rt.Idempotent, "That changed nothing", func(ctx context.Context, _ *env, _ *widget) error {
			_, err := kubeclient.Get(ctx).CoreV1().ConfigMaps("default").Update(ctx, configMap("content", "hello"), metav1.UpdateOptions{})
			return err
		}},
		"mutated cache": {rt.CachesUntouched, "+   extra: x", func(ctx context.Context, e *env, _ *widget) error {
			content, err := e.configMaps.Get(ctx, "default", "content")
			content.Data["extra"] = "x"
			return err
		}},
		"mutated cache that the run started": {rt.CachesUntouched, "cached Namespace default", func(ctx context.Context, _ *env, _ *widget) error {
			namespace, err := watch.For(ctx, watch.Typed[*corev1.Namespace](ctx)).Get(ctx, "", "default")
			if err == nil {
				namespace.Labels["extra"] = "x"
			}
			return err
		}},
		"dropped spec": {rt.NothingDropped, `{"spec":{"count":3}}`, func(_ context.Context, _ *env, w *widget) error {
			w.Spec.Count = 3
			return nil
		}},
		"foreign owner": {rt.OwnersInScope, "which is in another namespace", func(ctx context.Context, e *env, w *widget) error {
			child := ownedBy(w, configMap("far", ""))
			child.Namespace = "kube-public"
			return e.ensure(ctx, child)
		}},
		"leak": {rt.NoLeaks, "rules_test.go", func(context.Context, *env, *widget) error {
			go func() {
				for range time.Tick(time.Second) {
					continue
				}
			}()
			return nil
		}},
		"hang":  {rt.Settles, "does not return", func(context.Context, *env, *widget) error { select {} }},
		"panic": {"panic", "rules_test.go:", func(context.Context, *env, *widget) error { panic("oops") }},
	} {
		t.Run(name, func(t *testing.T) {
			fails(t, servesRow(), tc.rule, says(tc.says), after(tc.more))
			if tc.rule != "panic" && tc.rule != rt.OwnersInScope && name != "hang" {
				servesRow().With(rt.Options{Waive: rt.Waivers{tc.rule: "on purpose"}}).Run(t, after(tc.more))
			}
		})
	}
}

func TestALateWriteIsBlamedOnlyOnItsOwnControllersRequeue(t *testing.T) {
	t.Parallel()
	late := func(result error) controller.Definition {
		return after(func(_ context.Context, _ *env, w *widget) error {
			if time.Since(w.CreationTimestamp.Time) >= time.Second {
				w.Status.Value = "late"
			}
			return result
		})
	}
	poller := controller.Define("poller", func(ctx context.Context) (*controller.Controller, error) {
		return controller.New(ctx, watch.Typed[*widget](ctx), reconciler.Func[*widget](func(context.Context, *widget) error {
			return reconciler.RequeueAfter(time.Hour)
		}))
	})
	fails(t, servesRow(), rt.Idempotent, says("End the row with Advance(1m0s)"), poller, late(reconciler.RequeueAfter(time.Minute)))
	fails(t, servesRow(), rt.Idempotent, says("depends on the clock"), poller, late(nil))
}

func TestAForbiddenRequestInKnativesSystemNamespaceIsExplained(t *testing.T) {
	t.Setenv(system.NamespaceEnvKey, "knative-testing")
	readsSecret := after(func(ctx context.Context, _ *env, _ *widget) error {
		_, err := kubeclient.Get(ctx).CoreV1().Secrets(system.Namespace()).List(ctx, metav1.ListOptions{})
		return err
	})
	table := servesRow().With(rt.Options{Namespace: "operator", RBAC: rt.Objects{rt.YAML(`
		apiVersion: rbac.authorization.k8s.io/v1
		kind: ClusterRole
		metadata: {name: sites}
		rules: [{apiGroups: ["", test.trimtab.dev], resources: [configmaps, events, widgets, widgets/status], verbs: ["*"]}]
		---
		apiVersion: rbac.authorization.k8s.io/v1
		kind: Role
		metadata: {name: secrets, namespace: operator}
		rules: [{apiGroups: [""], resources: [secrets], verbs: [list]}]`)}})
	fails(t, table, rt.Permitted, says(`SYSTEM_NAMESPACE is "knative-testing", and Options.Namespace is "operator"`), readsSecret)
	t.Setenv(system.NamespaceEnvKey, "operator")
	table.Run(t, readsSecret)
}

func TestAStatusFieldThatTheCRDLacksIsExplained(t *testing.T) {
	t.Parallel()
	outdated := strings.Replace(string(testkit.CRD("Widget", true)), "x-kubernetes-preserve-unknown-fields: true",
		`properties: {spec: {type: object, properties: {value: {type: string}}}, `+
			`status: {type: object, properties: {observedGeneration: {type: integer}}}}`, 1)
	options := rt.Options{CRDs: rt.Objects{rt.YAML(outdated)}}
	fails(t, servesRow().With(options), rt.Idempotent, says("the CRD lacks"), sites)
}

func TestAStuckFinalizerFailsUnlessWanted(t *testing.T) {
	t.Parallel()
	held := site("blog", "content")
	held.Finalizers = []string{"example.com/forgotten"}
	row := rt.Row{Given: rt.Objects{held, configMap("content", "hello")}, Steps: rt.Steps{rt.Delete(held), rt.Writes()}}
	fails(t, rt.Table{row}, rt.FinalizersReleased, says("Widget default/blog stays terminating", "example.com/forgotten"), sites)
	row.Want = rt.Objects{held}
	rt.Table{row}.Run(t, sites)
}

func TestEveryExpectationCanFail(t *testing.T) {
	t.Parallel()
	page := configMap("blog-page", "hello")
	for _, tc := range []struct {
		step rt.Step
		says string
	}{
		{rt.Has(configMap("blog-page", "bye")), "-   text: bye\n  +   text: hello"},
		{rt.Has(configMap("other", "")), "ConfigMap default/other does not exist"},
		{rt.Has(configMap("", "hello"), configMap("", "hello"), configMap("", "hello")), "one more ConfigMap in default is wanted than the 2"},
		{rt.Has(rt.Exactly(page)), "+   ownerReferences:"},
		{rt.Has(rt.In("east", page)), "in cluster east does not exist"},
		{rt.Absent(page), "exists, and should not"},
		{rt.Absent(configMap("", "hello")), "ConfigMap default/content exists"},
		{rt.Writes(), "+ create ConfigMap default/blog-page"},
		{rt.Event("Warning"), "Normal Serving serving content"},
		{rt.Error("any"), "there was none at all"},
		{rt.Requeued(time.Minute), "no requeue"},
		{rt.Logged("Started").Times(0), "want 0"},
		{rt.Warned("any"), "no warning"},
		{rt.Metric(metrics.ReconcileTotal, 7, "result=success"), "want 7"},
		{rt.Metric("no_such_total", 1), "no instrument has the name"},
		{rt.Metric("no_such_total", 0), "no instrument has the name"},
		{rt.Has(rt.YAML("{apiVersion: v1, kind: ConfigMap, metadata: {name: blog-page}, data: {}}")), "text: hello"},
		{rt.Absent(rt.In("east", page)), `no Kubeconfig for the cluster "east"`},
		{rt.Absent(rt.YAML("{apiVersion: v1, kind: ConfigMap, dtaa: {text: hello}}")), `unknown field "dtaa"`},
		{rt.Absent(rt.YAML("{apiVersion: test.trimtab.dev/v1, kind: Widget, metadata: {lables: {a: b}}}")), `unknown field "metadata.lables"`},
		{rt.Golden("testdata/greeting.yaml"), "+ --- # ConfigMap default/blog-page"},
		{rt.Check("it counts", func(ctx context.Context, c *rt.Cluster) error {
			all, _ := rt.List(ctx, c, configMap("", ""))
			return fmt.Errorf("there are %d", len(all))
		}), "it counts: there are 2"},
		{rt.Apply(page).Denied("no"), "was admitted"},
		{rt.Apply(configMap("Bad Name", "")).Denied("something else"), "but the message is"},
		{rt.Delete(configMap("other", "")), "step 1 (delete ConfigMap default/other) failed"},
		{rt.Fail(rt.Request{Verb: "delete"}), "there was no such request"},
	} {
		table := servesRow()
		table[0].Steps = rt.Steps{tc.step}
		fails(t, table, "expectation", says(tc.says), sites)
	}
	exact := servesRow()
	exact[0].Want = rt.Objects{rt.Exactly(ownedBy(site("blog", ""), page))}
	exact.Run(t, sites)
}

func TestABadRowSaysWhatIsWrong(t *testing.T) {
	t.Parallel()
	want := rt.Objects{site("blog", "")}
	for text, row := range map[string]rt.Row{
		"expects nothing":      {Given: want, Steps: rt.Steps{rt.Restart()}},
		"needs a reason":       {Want: want, Waive: rt.Waivers{rt.Settles: " "}},
		"no rule":              {Want: want, Waive: rt.Waivers{"expectation": "tiresome"}},
		"an object is nil":     {Want: rt.Objects{(*widget)(nil)}},
		"no file matches":      {Want: rt.Objects{rt.Files("testdata/none-*.yaml")}},
		"the YAML:1: invalid":  {Want: rt.Objects{rt.YAML("a: [")}},
		"kind is missing":      {Want: rt.Objects{rt.YAML("a: b")}},
		"names no object":      {Want: rt.Objects{rt.YAML("# nothing")}},
		"ConfigMap is empty":   {Want: rt.Objects{&corev1.ConfigMap{}}},
		"can be counted":       {Expect: rt.Expectations{rt.Has(want...).Times(2)}},
		"zero value":           {Expect: rt.Expectations{{}}},
		"an invariant must":    {Want: want, Invariants: rt.Expectations{rt.Writes()}},
		`unknown field "dtaa"`: {Want: want, Given: rt.Objects{rt.YAML("{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, dtaa: {}}")}},
	} {
		fails(t, rt.Table{row}, "row", says(text), sites)
	}
}

func TestTheAbsenceOfAMisspeltKindFails(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"apiVersion: v1, kind: Configmap", "apiVersion: apps/v2, kind: Deployment", "apiVersion: test.trimtab.dev/v1, kind: Wigdet"} {
		row := rt.Row{Expect: rt.Expectations{rt.Absent(rt.YAML("{" + kind + ", metadata: {name: blog}}"))}}
		fails(t, rt.Table{row}, "expectation", says("its absence proves nothing"), sites)
	}
}

func TestAnUnusedInstrumentIsZero(t *testing.T) {
	t.Parallel()
	rt.Table{{Expect: rt.Expectations{rt.Metric(metrics.ReconcileDuration, 0), rt.Absent(configMap("", "hello"))}}}.Run(t, sites)
}

// The public names are spelt out for their documentation, and the runner has its own.
func TestEveryRuleCanBeWaived(t *testing.T) {
	t.Parallel()
	waivers := rt.Waivers{}
	for _, rule := range []rt.Rule{
		rt.Settles, rt.Idempotent, rt.CachesUntouched, rt.NothingDropped, rt.OwnersInScope, rt.FinalizersReleased, rt.NoLeaks, rt.Permitted,
		rt.RoundTrips, rt.Deterministic, rt.SurvivesCrashes, rt.SurvivesFailures, rt.SurvivesTimeouts, rt.SurvivesLag, rt.SurvivesCoalescing,
		rt.SurvivesRecreation, rt.SurvivesDeletion, rt.SurvivesStaleStart, rt.SurvivesReordering,
	} {
		waivers[rule] = "on purpose"
	}
	contains(t, passes(t, capture.Sink{}, servesRow()[0], rt.Options{Waive: waivers}, sites), "0 fault schedules pass")
}
