package proof

import (
	"context"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	rt "github.com/trimtab-dev/trimtab/pkg/reconcilertest"
)

// These controllers, in controller-runtime's style, keep a copy in another namespace, where no ownerReference reaches.

const finalizer = "example.com/unpublish"

var publishedThenDeleted = story{
	given: objects{blog("hello")}, steps: []step{{delete: blog("")}},
	absent: objects{blog(""), published("blog", "")},
}

// publisher holds each widget with a finalizer, and calls finalize once it is being deleted.
func publisher(t *testing.T, finalize func(context.Context, client.Client, *widget) error) subject {
	t.Helper()
	return runtimeStyle(t, eachWidget(func(ctx context.Context, c client.Client, w *widget) error {
		if w.DeletionTimestamp != nil {
			return finalize(ctx, c, w)
		}
		if controllerutil.AddFinalizer(w, finalizer) {
			if err := c.Update(ctx, w); err != nil {
				return err
			}
		}
		return keep(ctx, c, published(w.Name, w.Spec.Value))
	}))
}

func release(ctx context.Context, c client.Client, w *widget) error {
	if !controllerutil.RemoveFinalizer(w, finalizer) {
		return nil
	}
	return c.Update(ctx, w)
}

func unpublishThenRelease(ctx context.Context, c client.Client, w *widget) error {
	// This conflicts if the cache is stale, in which case the copy may be that of a new widget.
	if err := c.Update(ctx, w.DeepCopyObject().(*widget), client.DryRunAll); err != nil {
		return err
	}
	if err := c.Delete(ctx, published(w.Name, "")); client.IgnoreNotFound(err) != nil {
		return err
	}
	return release(ctx, c, w)
}

// Once the finalizer is gone so is the object, and with it the only reminder of the clean-up.
func TestFinalizerRemovedBeforeCleanUp(t *testing.T) {
	bug{
		story: publishedThenDeleted,
		buggy: publisher(t, func(ctx context.Context, c client.Client, w *widget) error {
			if err := release(ctx, c, w); err != nil {
				return err
			}
			return client.IgnoreNotFound(c.Delete(ctx, published(w.Name, "")))
		}),
		twin: publisher(t, unpublishThenRelease),
		rule: unmet, schedule: "crash:update:Widget:default/blog:2",
		says: []string{`crashes and restarts after "update Widget default/blog", the 2nd time`, "ConfigMap kube-public/blog exists, and should not"},
	}.prove(t)
}

// The clean-up fails if there is nothing left to clean, so it can succeed only at the first try.
func TestCleanUpThatCannotBeRepeated(t *testing.T) {
	bug{
		story: publishedThenDeleted,
		buggy: publisher(t, func(ctx context.Context, c client.Client, w *widget) error {
			if err := c.Delete(ctx, published(w.Name, "")); err != nil {
				return err
			}
			return release(ctx, c, w)
		}),
		twin: publisher(t, unpublishThenRelease),
		rule: rt.Settles, schedule: "timeout:delete:ConfigMap:kube-public/blog:1",
		says: []string{`a write commits but reports a timeout: "delete ConfigMap kube-public/blog"`, `is still being retried: configmaps "blog" not found`},
	}.prove(t)
}

// With no finalizer, the clean-up runs on "not found". A process that was down never hears of that key.
func TestCleanUpOnlyOnSeeingTheDeletion(t *testing.T) {
	bug{
		story: publishedThenDeleted,
		buggy: runtimeStyle(t, func(c client.Client) reconcile.Reconciler {
			return reconcile.Func(func(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
				w := &widget{}
				err := c.Get(ctx, req.NamespacedName, w)
				if apierrors.IsNotFound(err) {
					err = client.IgnoreNotFound(c.Delete(ctx, published(req.Name, "")))
				} else if err == nil {
					err = keep(ctx, c, published(w.Name, w.Spec.Value))
				}
				return reconcile.Result{}, err
			})
		}),
		twin: publisher(t, unpublishThenRelease),
		rule: rt.SurvivesCoalescing, schedule: "down:1",
		says: []string{"(delete Widget default/blog) happens while the process is down", "ConfigMap kube-public/blog is extra"},
	}.prove(t)
}

// After a restart on a stale view the finalizer runs again for an object that has gone, and deletes its successor's copy.
func TestCleanUpOnAStaleView(t *testing.T) {
	bug{
		story: story{given: objects{blog("hello")}, want: objects{published("blog", "hello")}},
		buggy: publisher(t, func(ctx context.Context, c client.Client, w *widget) error {
			if err := c.Delete(ctx, published(w.Name, "")); client.IgnoreNotFound(err) != nil {
				return err
			}
			return release(ctx, c, w)
		}),
		twin: publisher(t, unpublishThenRelease),
		rule: rt.SurvivesStaleStart, schedule: "stale:recreate:Widget:default/blog:deleted",
		says: []string{"the stale view made the controllers delete ConfigMap kube-public/blog", "(Widget default/blog added)"},
	}.prove(t)
}

// The garbage collector looks for the owner in the copy's namespace, finds none, and deletes the copy.
func TestOwnerInAnotherNamespace(t *testing.T) {
	bug{
		story: story{given: objects{blog("hello")}, want: objects{published("blog", "hello")}},
		buggy: runtimeStyle(t, eachWidget(func(ctx context.Context, c client.Client, w *widget) error {
			return keep(ctx, c, ownedBy(w, published(w.Name, w.Spec.Value)))
		})),
		twin: publisher(t, unpublishThenRelease),
		rule: rt.OwnersInScope,
		says: []string{"ConfigMap kube-public/blog has an ownerReference to Widget default/blog, which is in another namespace"},
	}.prove(t)
}
