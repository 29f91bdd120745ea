package proof

import (
	"context"
	"testing"

	"github.com/trimtab-dev/trimtab/pkg/controller"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
	rt "github.com/trimtab-dev/trimtab/pkg/reconcilertest"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

// These controllers keep a bucket in a cloud for each widget.

// cloud is a fake that holds the size of each bucket.
type cloud struct{ buckets map[string]int }

type cloudKey struct{}

func withCloud(ctx context.Context) context.Context {
	c := &cloud{buckets: map[string]int{}}
	rt.Track(ctx, "cloud", func() map[string]int { return c.buckets })
	return context.WithValue(ctx, cloudKey{}, c)
}

func (c *cloud) Size(ctx context.Context, name string) (size int, err error) {
	err = rt.Call(ctx, rt.Read, "get bucket "+name, func() error {
		size = c.buckets[name]
		return nil
	})
	return size, err
}

func (c *cloud) Put(ctx context.Context, name string, size int) error {
	return rt.Call(ctx, rt.Write, "put bucket "+name, func() error {
		c.buckets[name] = size
		return nil
	})
}

func (c *cloud) Delete(ctx context.Context, name string) error {
	return rt.Call(ctx, rt.Write, "delete bucket "+name, func() error {
		delete(c.buckets, name)
		return nil
	})
}

type bucketFunc func(context.Context, *cloud, *widget) error

type bucketReconciler struct {
	cloud               *cloud
	provision, finalize bucketFunc
}

func (r bucketReconciler) Reconcile(ctx context.Context, w *widget) error {
	return r.provision(ctx, r.cloud, w)
}
func (r bucketReconciler) Finalize(ctx context.Context, w *widget) error {
	return r.finalize(ctx, r.cloud, w)
}

func buckets(provision, finalize bucketFunc) subject {
	return subject{options: rt.Options{Context: withCloud}, definition: controller.Define("buckets", func(ctx context.Context) (*controller.Controller, error) {
		return controller.New(ctx, watch.Typed[*widget](ctx), bucketReconciler{ctx.Value(cloudKey{}).(*cloud), provision, finalize})
	})}
}

func provision(ctx context.Context, c *cloud, w *widget) error {
	size, err := c.Size(ctx, w.Name)
	if err == nil && size != w.Spec.Count {
		err = c.Put(ctx, w.Name, w.Spec.Count)
	}
	if err == nil {
		w.Status.Value = w.Name
	}
	return err
}

func deprovision(ctx context.Context, c *cloud, w *widget) error { return c.Delete(ctx, w.Name) }

var (
	bucketIsMade    = story{given: objects{blogOf(1)}, want: objects{blogSaying("blog")}}
	bucketIsDeleted = story{given: objects{blogOf(1)}, steps: []step{{delete: blog("")}}, absent: objects{blog("")}}
)

// The status is written after the bucket is made, so a bucket can exist that the status does not name.
func TestFinalizerThatTrustsTheStatus(t *testing.T) {
	bug{
		story: bucketIsMade,
		buggy: buckets(provision, func(ctx context.Context, c *cloud, w *widget) error {
			if w.Status.Value == "" {
				return nil
			}
			return c.Delete(ctx, w.Status.Value)
		}),
		twin: buckets(provision, deprovision),
		rule: rt.SurvivesDeletion, schedule: "delete-after:fail:patch:Widget:default/blog:status:1",
		says: []string{"Widget default/blog is deleted before the retry", "call put bucket blog", "outside system cloud", "+   blog: 1"},
	}.prove(t)
}

// The failed resize is forgotten, and nothing in the cluster shows it.
func TestSwallowedErrorOfACall(t *testing.T) {
	bug{
		story: story{given: objects{blogOf(1)}, steps: []step{{apply: blogOf(2)}}, want: objects{blogSaying("blog")}},
		buggy: buckets(func(ctx context.Context, c *cloud, w *widget) error {
			if w.Status.ObservedGeneration != w.Generation {
				_ = provision(ctx, c, w)
			}
			w.Status.Value = w.Name
			return nil
		}, deprovision),
		twin: buckets(provision, deprovision),
		rule: rt.SurvivesFailures, schedule: "fail:call:put:2",
		says: []string{`a request fails: "call put bucket blog"`, "-   blog: 2", "+   blog: 1"},
	}.prove(t)
}

func TestSwallowedErrorInFinalize(t *testing.T) {
	bug{
		story: bucketIsDeleted,
		buggy: buckets(provision, func(ctx context.Context, c *cloud, w *widget) error {
			_ = c.Delete(ctx, w.Name)
			return nil
		}),
		twin: buckets(provision, deprovision),
		rule: rt.SurvivesFailures, schedule: "fail:call:delete:1",
		says: []string{"call delete bucket blog  <- FAULT: fails", "+   blog: 1"},
	}.prove(t)
}

// Nothing retries a permanent error, and the cloud sends no event when it is back.
func TestOutageTreatedAsPermanent(t *testing.T) {
	bug{
		story: story{given: objects{blogOf(1)}, steps: []step{{apply: blogOf(2)}}, want: objects{blogSaying("blog")}},
		buggy: buckets(func(ctx context.Context, c *cloud, w *widget) error {
			if err := provision(ctx, c, w); err != nil {
				return reconciler.Permanent(err)
			}
			return nil
		}, deprovision),
		twin: buckets(provision, deprovision),
		rule: rt.SurvivesFailures, schedule: "fail:call:put:2",
		says: []string{"a fault made this call fail", "-   blog: 2", "+   blog: 1"},
	}.prove(t)
}

func TestCloudWriteOnEveryReconcile(t *testing.T) {
	bug{
		story: bucketIsMade,
		buggy: buckets(func(ctx context.Context, c *cloud, w *widget) error {
			w.Status.Value = w.Name
			return c.Put(ctx, w.Name, w.Spec.Count)
		}, deprovision),
		twin: buckets(provision, deprovision),
		rule: rt.Idempotent,
		says: []string{"one more reconcile wrote", "call put bucket blog", "on every reconcile"},
	}.prove(t)
}
