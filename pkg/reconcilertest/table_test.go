package reconcilertest_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/trimtab-dev/trimtab/pkg/metrics"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
	rt "github.com/trimtab-dev/trimtab/pkg/reconcilertest"
)

func siteRows() rt.Table {
	blog, content := site("blog", "content"), configMap("content", "hello")
	return rt.Table{{
		Name:  "waits for its content, then serves it",
		Given: rt.Objects{blog},
		Steps: rt.Steps{rt.Error("not found"), rt.Absent(configMap("blog-page", "")), rt.Apply(content)},
		Want:  rt.Objects{configMap("blog-page", "hello"), withStatus("blog", "hello")},
		Expect: rt.Expectations{
			rt.Event("Normal Serving serving content").Times(1),
			rt.Logged("Reconcile failed").Times(1),
			rt.Metric(metrics.ReconcilePanics, 0, "controller=site"),
			rt.Metric(metrics.APIRequests, 2, "controller=site", "verb=patch"),
		},
	}, {
		Name:  "follows changes and repairs its page",
		Given: rt.Objects{blog, content},
		Steps: rt.Steps{
			rt.Writes("create ConfigMap default/blog-page", "patch Widget default/blog status"),
			rt.Change(content, func(c *corev1.ConfigMap) { c.Data["text"] = "bye" }),
			rt.Writes("update ConfigMap default/blog-page", "patch Widget default/blog status"),
			rt.Delete(configMap("blog-page", "")),
			rt.Restart(), rt.Writes(),
			rt.SetStatus(withStatus("blog", "wrong")),
			rt.Check("the page is owned", func(ctx context.Context, c *rt.Cluster) error {
				page, err := rt.Get(ctx, c, configMap("blog-page", ""))
				if err == nil && len(page.OwnerReferences) != 1 {
					err = fmt.Errorf("its owners are %v", page.OwnerReferences)
				}
				return err
			}),
		},
		Want: rt.Objects{configMap("blog-page", "bye"), withStatus("blog", "bye")},
	}, {
		Name:   "its page goes with it",
		Given:  rt.Objects{ownedBy(blog, configMap("blog-page", "old")), blog, content},
		Steps:  rt.Steps{rt.Has(configMap("blog-page", "hello")), rt.Delete(blog)},
		Expect: rt.Expectations{rt.Absent(blog, configMap("blog-page", ""))},
	}, {
		Name:    "outlasts failing requests",
		Given:   rt.Objects{blog, content},
		Failing: []rt.Request{{Verb: "create", Kind: "ConfigMap", Times: 9}},
		Steps: rt.Steps{
			rt.Error("the row made this request fail").Times(9),
			rt.Fail(rt.Request{Verb: "update", Times: rt.Forever, Err: apierrors.NewServiceUnavailable("closed today")}),
			rt.Apply(configMap("content", "bye")),
			rt.Error("closed today"), rt.Has(configMap("blog-page", "hello")),
			rt.Heal(),
		},
		Want: rt.Objects{configMap("blog-page", "bye")},
	}, {
		Name: "takes YAML, in a namespace of its own",
		Given: rt.Objects{rt.YAML(`
			apiVersion: test.trimtab.dev/v1
			kind: Widget
			metadata: {namespace: shop, name: front}
			spec: {value: missing, count: 2}
		`)},
		Steps: rt.Steps{rt.Apply(rt.YAML(`{apiVersion: test.trimtab.dev/v1, kind: Widget, metadata: {namespace: shop, name: front}, spec: {value: gone}}`))},
		Want: rt.Objects{rt.YAML(`
			apiVersion: test.trimtab.dev/v1
			kind: Widget
			metadata: {namespace: shop, name: front}
			spec: {value: gone, count: null}
			status: {observedGeneration: 2}
		`)},
		Expect: rt.Expectations{rt.Error(`"gone" not found`)},
	}, {
		Name:   "runs once",
		Once:   true,
		Given:  rt.Objects{blog, content},
		Expect: rt.Expectations{rt.Metric(metrics.ReconcileTotal, 1), rt.Has(configMap("blog-page", "hello"))},
	}}
}

func TestRowsPassAndExploreCleanly(t *testing.T) {
	t.Parallel()
	siteRows().With(rt.Options{Explore: true}).Run(t, sites)
}

func TestRequeuesFireOnlyWhenTimeAdvances(t *testing.T) {
	t.Parallel()
	expiring := define(func(_ context.Context, _ *env, w *widget) error {
		if w.Spec.Value == "failing" {
			return errors.New("always")
		}
		if left := time.Until(w.CreationTimestamp.Add(time.Duration(w.Spec.Count) * time.Millisecond)); left > 0 {
			return reconciler.RequeueAfter(left)
		}
		w.Status.Value = "expired"
		return nil
	})
	after := func(d time.Duration) *widget {
		w := site("ticket", "")
		w.Spec.Count = int(d.Milliseconds())
		return w
	}
	expired := withStatus("ticket", "expired")
	notYet := rt.Has(rt.YAML(`{apiVersion: test.trimtab.dev/v1, kind: Widget, metadata: {name: ticket}, status: {value: null}}`))
	rt.Table{{
		Name:  "at its time and no sooner",
		Given: rt.Objects{after(24 * time.Hour)},
		Steps: rt.Steps{rt.Requeued(24 * time.Hour), rt.Advance(24*time.Hour - time.Second), notYet, rt.Advance(time.Second)},
		Want:  rt.Objects{expired},
	}, {
		Name:   "not while another key backs off",
		Given:  rt.Objects{after(time.Millisecond), site("other", "failing")},
		Steps:  rt.Steps{notYet, rt.Advance(time.Millisecond)},
		Want:   rt.Objects{expired},
		Expect: rt.Expectations{rt.Error("always")},
	}}.With(rt.Options{Explore: true}).Run(t, expiring)
}

func TestTheExample(t *testing.T) {
	t.Parallel()
	testAccounts(t)
}
