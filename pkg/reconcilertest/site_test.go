package reconcilertest_test

import (
	"context"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubeclient "knative.dev/pkg/client/injection/kube/client"

	"github.com/trimtab-dev/trimtab/pkg/controller"
	"github.com/trimtab-dev/trimtab/pkg/internal/testkit"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
	rt "github.com/trimtab-dev/trimtab/pkg/reconcilertest"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/capture"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

type widget = testkit.Widget

func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: "default", Name: name} }

func site(name, content string) *widget {
	return &widget{ObjectMeta: named(name), Spec: testkit.WidgetSpec{Value: content}}
}

func withStatus(name, value string) *widget {
	return &widget{ObjectMeta: named(name), Status: testkit.WidgetStatus{Value: value}}
}

func configMap(name, text string) *corev1.ConfigMap {
	c := &corev1.ConfigMap{ObjectMeta: named(name)}
	if text != "" {
		c.Data = map[string]string{"text": text}
	}
	return c
}

func ownedBy(w *widget, c *corev1.ConfigMap) *corev1.ConfigMap {
	c.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(w, w.GetGroupVersionKind())}
	return c
}

// env is what a test's reconcile function works with.
type env struct {
	configMaps watch.Lister[*corev1.ConfigMap]
	reconcile  func(context.Context, *env, *widget) error
}

func (e *env) Reconcile(ctx context.Context, w *widget) error { return e.reconcile(ctx, e, w) }

func define(reconcile func(context.Context, *env, *widget) error) controller.Definition {
	return controller.Define("site", func(ctx context.Context) (*controller.Controller, error) {
		e := &env{watch.For(ctx, watch.Typed[*corev1.ConfigMap](ctx)), reconcile}
		return controller.New(ctx, watch.Typed[*widget](ctx), e)
	})
}

func create(ctx context.Context, c *corev1.ConfigMap) error {
	_, err := kubeclient.Get(ctx).CoreV1().ConfigMaps(c.Namespace).Create(ctx, c, metav1.CreateOptions{})
	return err
}

func (e *env) ensure(ctx context.Context, want *corev1.ConfigMap) error {
	live, err := e.configMaps.Get(ctx, want.Namespace, want.Name)
	if apierrors.IsNotFound(err) {
		return create(ctx, want)
	}
	if err == nil && live.Data["text"] != want.Data["text"] {
		live = live.DeepCopy()
		live.Data = want.Data
		_, err = kubeclient.Get(ctx).CoreV1().ConfigMaps(live.Namespace).Update(ctx, live, metav1.UpdateOptions{})
	}
	return err
}

// serve copies the ConfigMap that a widget names into a page that the widget owns.
func serve(ctx context.Context, e *env, w *widget) error {
	content, err := e.configMaps.Get(ctx, w.Namespace, w.Spec.Value)
	if err != nil {
		return err
	}
	if err := e.ensure(ctx, ownedBy(w, configMap(w.Name+"-page", content.Data["text"]))); err != nil {
		return err
	}
	reconciler.Eventf(ctx, "Serving", "serving %s", content.Name)
	w.Status.Value = content.Data["text"]
	return nil
}

var sites = define(serve)

// fails runs a table, and asserts that it breaks a rule with a report that contains each text.
func fails(t *testing.T, table rt.Table, rule rt.Rule, texts []string, definitions ...controller.Definition) capture.Failure {
	t.Helper()
	failures := capture.Failures(t, func() { table.Run(t, definitions...) })
	for _, f := range failures {
		if f.Rule != string(rule) {
			continue
		}
		for _, text := range texts {
			if !strings.Contains(f.Report, text) {
				t.Errorf("the report lacks %q:\n%s", text, f.Report)
			}
		}
		return f
	}
	t.Fatalf("the table does not fail by %q, but with: %+v", rule, failures)
	return capture.Failure{}
}

func says(texts ...string) []string { return texts }
