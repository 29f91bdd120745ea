package reconcilertest_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubeclient "knative.dev/pkg/client/injection/kube/client"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/trimtab-dev/trimtab/pkg/adapter/controllerruntime"
	"github.com/trimtab-dev/trimtab/pkg/controller"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
	rt "github.com/trimtab-dev/trimtab/pkg/reconcilertest"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/capture"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

// passes explores a row, asserts that it passes, and returns what it logged.
func passes(t *testing.T, sink capture.Sink, row rt.Row, options rt.Options, d controller.Definition) string {
	t.Helper()
	options.Explore = true
	if sink.Run(t, func() { rt.Table{row}.With(options).Run(t, d) }); len(sink.Failures) > 0 {
		t.Fatal(sink.Failures[0].Report)
	}
	return strings.Join(sink.Notes, "\n")
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

// once creates a child unless the widget has one.
func once(child func(*widget) *corev1.ConfigMap) controller.Definition {
	return define(func(ctx context.Context, e *env, w *widget) error {
		if all, err := e.configMaps.List(ctx, w.Namespace, nil); err != nil || len(all) > 0 {
			return err
		}
		return create(ctx, ownedBy(w, child(w)))
	})
}

var anyChild = rt.Row{Given: rt.Objects{site("blog", "")}, Want: rt.Objects{configMap("", "")}}

func TestWhatVariesByItselfIsMaskedAndListed(t *testing.T) {
	t.Parallel()
	for says, child := range map[string]func(*widget) *corev1.ConfigMap{
		"ConfigMap default/password data.text: its value": func(*widget) *corev1.ConfigMap { return configMap("password", rand.Text()) },
		"ConfigMap default/version data.text: its value":  func(w *widget) *corev1.ConfigMap { return configMap("version", "from "+w.ResourceVersion) },
		"ConfigMap default/token-*: its name":             func(*widget) *corev1.ConfigMap { return configMap("token-"+strings.ToLower(rand.Text()), "x") },
	} {
		contains(t, passes(t, capture.Sink{}, anyChild, rt.Options{}, once(child)), says)
	}
}

// The given password goes with its owner, so only a recreation generates one.
func TestWhatOnlyARecreationGeneratesIsMasked(t *testing.T) {
	t.Parallel()
	row := anyChild
	row.Given = rt.Objects{site("blog", ""), ownedBy(site("blog", ""), configMap("password", "given"))}
	passes(t, capture.Sink{}, row, rt.Options{}, once(func(*widget) *corev1.ConfigMap { return configMap("password", rand.Text()) }))
}

func TestAReportSuggestsWorkloadsToARowThatWaitsForOne(t *testing.T) {
	t.Parallel()
	// The error of a failed create stays in the status until the Deployment is ready.
	waiting := define(func(ctx context.Context, _ *env, w *widget) error {
		deployments := kubeclient.Get(ctx).AppsV1().Deployments(w.Namespace)
		d, err := deployments.Get(ctx, w.Name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			d, err = deployments.Create(ctx, deployment(w.Name, "a"), metav1.CreateOptions{})
		}
		switch {
		case err != nil:
			w.Status.Value = "failed"
			return err
		case d.Status.ReadyReplicas == 0:
			return reconciler.RequeueAfter(time.Second)
		}
		w.Status.Value = "ready"
		return nil
	})
	const hint = "set Options.Workloads"
	table := rt.Table{{Given: rt.Objects{site("blog", "")}, Want: rt.Objects{deployment("blog", "a")}}}
	fails(t, table.With(rt.Options{Explore: true}), rt.SurvivesFailures, says(hint), waiting)
	table[0].Steps = rt.Steps{rt.Advance(time.Second)}
	passes(t, capture.Sink{}, table[0], rt.Options{Workloads: true}, waiting)
}

// Two clean runs mostly agree on the order of so small a map, and then some schedule does not.
func TestMapOrderIsNoFailure(t *testing.T) {
	t.Parallel()
	passes(t, capture.Sink{}, anyChild, rt.Options{}, once(func(*widget) *corev1.ConfigMap {
		return configMap("members", strings.Join(slices.Collect(maps.Keys(map[string]bool{"a": true, "b": true, "c": true})), "\n"))
	}))
}

func TestAnIgnoredFieldIsNotCompared(t *testing.T) {
	t.Parallel()
	counting := controller.Define("site", func(ctx context.Context) (*controller.Controller, error) {
		reconciles := 0
		return controller.New(ctx, watch.Typed[*widget](ctx), reconciler.Func[*widget](func(_ context.Context, w *widget) error {
			if reconciles++; w.Status.ObservedGeneration != w.Generation {
				w.Status.Value = fmt.Sprint(reconciles)
			}
			return nil
		}))
	})
	row := rt.Row{Given: rt.Objects{site("blog", "")}, Want: rt.Objects{site("blog", "")}}
	breaks(t, row, counting, rt.SurvivesFailures)
	passes(t, capture.Sink{}, row, rt.Options{Ignore: []string{"Widget status.val*"}}, counting)
	fails(t, rt.Table{row}.With(rt.Options{Ignore: []string{"status.value"}}), "row", says("must be a kind and a path"), counting)
}

func TestParallelWritesHaveNoOrder(t *testing.T) {
	t.Parallel()
	row := anyChild
	for _, order := range [][]string{{"a", "b"}, {"b", "a"}} {
		row.Expect = append(row.Expect, rt.Writes("create ConfigMap default/"+order[0], "create ConfigMap default/"+order[1], "patch Widget default/blog status"))
	}
	writer := func(workers int) controller.Definition {
		return define(func(ctx context.Context, e *env, w *widget) error {
			ensure := func(name string) error { return e.ensure(ctx, ownedBy(w, configMap(name, ""))) }
			if workers == 0 {
				return errors.Join(ensure("a"), ensure("b"))
			}
			var group errgroup.Group
			group.Go(func() error { return ensure("a") })
			group.Go(func() error { return ensure("b") })
			return group.Wait()
		})
	}
	passes(t, capture.Sink{}, row, rt.Options{}, writer(2))
	fails(t, rt.Table{row}, "expectation", says("the writes differ"), writer(0))
}

func TestARequeueAfterAFailureCountsAsARetry(t *testing.T) {
	t.Parallel()
	passes(t, capture.Sink{}, anyChild, rt.Options{}, define(func(ctx context.Context, e *env, w *widget) error {
		if w.Status.ObservedGeneration != 0 && e.ensure(ctx, ownedBy(w, configMap("page", ""))) != nil {
			return reconciler.RequeueAfter(30 * time.Second)
		}
		return nil
	}))
}

func TestAnAdaptedWriteThatChangesNothingIsAdvice(t *testing.T) {
	t.Parallel()
	rewriting := controllerruntime.Define("rewriting", controllerruntime.Options{}, func(_ context.Context, mgr manager.Manager) error {
		return builder.ControllerManagedBy(mgr).For(&corev1.ConfigMap{}).Complete(reconcile.AsReconciler(mgr.GetClient(), rewriter{mgr.GetClient()}))
	})
	row := rt.Row{Given: rt.Objects{configMap("a", "one")}, Want: rt.Objects{configMap("a", "one")}}
	notes := passes(t, capture.Sink{}, row, rt.Options{}, rewriting)
	contains(t, notes, "advice: ", "update ConfigMap default/a", "fault schedules pass")
	if strings.Contains(notes, "CRD") {
		t.Errorf("the advice is about a CRD:\n%s", notes)
	}
}

type rewriter struct{ client.Client }

func (r rewriter) Reconcile(ctx context.Context, c *corev1.ConfigMap) (reconcile.Result, error) {
	return reconcile.Result{}, r.Update(ctx, c)
}

func TestAPreconditionLeavesOutImpossibleSchedules(t *testing.T) {
	t.Parallel()
	// Whoever writes the receipt has seen the page, so the controller may take the one as proof of the other.
	trusting := define(func(ctx context.Context, e *env, w *widget) error {
		if _, err := e.configMaps.Get(ctx, w.Namespace, "receipt"); !apierrors.IsNotFound(err) {
			return err
		}
		return e.ensure(ctx, configMap("page", ""))
	})
	receipt, page := rt.Apply(configMap("receipt", "")), rt.Has(configMap("page", ""))
	row := rt.Row{Steps: rt.Steps{rt.Apply(site("blog", "")), receipt}, Expect: rt.Expectations{page}}
	row.Invariants = rt.Expectations{rt.Check("a receipt has its page", func(ctx context.Context, c *rt.Cluster) error {
		if _, err := rt.Get(ctx, c, configMap("receipt", "")); err != nil {
			return client.IgnoreNotFound(err)
		}
		_, err := rt.Get(ctx, c, configMap("page", ""))
		return err
	})}
	breaks(t, row, trusting, "invariant")
	row.Steps[1] = receipt.Requires(page)
	contains(t, passes(t, capture.Sink{}, row, rt.Options{}, trusting), "more are left out")
	row.Steps = row.Steps[1:]
	fails(t, rt.Table{row}, "expectation", says("its precondition does not hold"), trusting)
}

func TestAnEndThatDependsOnAPassingStateIsAdvice(t *testing.T) {
	t.Parallel()
	neverShrinks := controller.Define("site", func(ctx context.Context) (*controller.Controller, error) {
		return controller.New(ctx, watch.Typed[*widget](ctx), reconciler.Func[*widget](func(ctx context.Context, w *widget) error {
			deployments := kubeclient.Get(ctx).AppsV1().Deployments(w.Namespace)
			d, err := deployments.Get(ctx, w.Name, metav1.GetOptions{})
			if err == nil && int(*d.Spec.Replicas) < w.Spec.Count {
				*d.Spec.Replicas = int32(w.Spec.Count)
				_, err = deployments.Update(ctx, d, metav1.UpdateOptions{})
			}
			return err
		}))
	})
	row := rt.Row{Given: rt.Objects{copies(1)}, Steps: rt.Steps{rt.Apply(copies(3)), rt.Apply(copies(2))}, Want: rt.Objects{copies(2)}}
	notes := passes(t, capture.Sink{}, row, rt.Options{Given: rt.Objects{deployment("blog", "a")}}, neverShrinks)
	contains(t, notes, "the end depends on whether the first was seen", "-   replicas: 3", "+   replicas: 2")
}
