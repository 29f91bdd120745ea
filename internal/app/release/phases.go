package release

import (
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-dev/trimtab/pkg/reconciler"
)

// Prepare installs the chart's CRDs and runs the hooks that come before its objects. Those may be applied if it returns
// neither a wait nor an error.
func (r *Release) Prepare(ctx context.Context) (*Wait, error) {
	if r.primary != nil && r.primary.Preparing() {
		return &Wait{Reason: ReasonWaitingForHook, Message: "its canary waits for the " + r.primary.state.event() + " hooks"}, nil
	}
	if wait, err := r.installCRDs(ctx); wait != nil || err != nil || r.state.Phase != pre {
		return wait, err
	}
	if r.primary != nil && len(r.state.current(r.chart.Hooks)) == 0 {
		// A rollback will have nothing to undo.
		return nil, nil
	}
	if wait, err := r.runHooks(ctx, r.chart.Hooks); wait != nil || err != nil {
		return wait, err
	}
	r.deployed()
	r.state.enter(post)
	if r.primary == nil && len(r.state.current(r.chart.Hooks)) == 0 {
		r.state.enter(done)
	}
	return nil, r.save(ctx)
}

// Preparing reports whether the hooks that precede the objects have yet to finish.
func (r *Release) Preparing() bool { return r.state.Phase == pre }

// Finishing reports whether those that follow the objects are next. A canary's wait for its promotion.
func (r *Release) Finishing() bool { return r.state.Phase == post && r.primary == nil }

// Pending returns what the release has yet to do after its objects are applied, or nil.
func (r *Release) Pending() *Wait {
	if r.state.Phase == done || r.primary != nil || len(r.chart.Hooks) == 0 {
		return nil
	}
	return &Wait{Reason: ReasonWaitingForHook, Message: "its " + r.state.event() + " hooks have not run yet"}
}

// Finish is for a release that is Finishing, once its objects are applied. As in Helm, those need not be healthy.
func (r *Release) Finish(ctx context.Context) (*Wait, error) {
	if wait, err := r.runHooks(ctx, r.chart.Hooks); wait != nil || err != nil {
		return wait, err
	}
	r.state.enter(done)
	return nil, r.save(ctx)
}

// BeforeRemoval runs the pre-delete hooks. The objects may be deleted if it returns neither a wait nor an error.
// leftovers are the owner's objects that no component lists.
func (r *Release) BeforeRemoval(ctx context.Context, leftovers []metav1.Object) (*Wait, error) {
	if r.state.Operation != uninstall {
		if err := r.skipHooksIfInUse(ctx, leftovers); err != nil {
			return nil, err
		}
		r.state.Canary, r.state.progress = nil, progress{Operation: uninstall}
		r.state.enter(pre)
	}
	if r.state.Phase != pre {
		return nil, nil
	}
	if wait, err := r.runDeleteHooks(ctx); wait != nil || err != nil {
		return wait, err
	}
	r.state.enter(post)
	return nil, r.save(ctx)
}

// skipHooksIfInUse drops the delete hooks if the main object stays, as another owner's or a renamed component's. They
// would destroy what that still needs.
func (r *Release) skipHooksIfInUse(ctx context.Context, leftovers []metav1.Object) error {
	if len(r.state.DeleteHooks) == 0 || r.state.Main.Name == "" {
		return nil
	}
	live, err := r.fetchVisible(ctx, r.state.Main)
	if live == nil || live.GetDeletionTimestamp() != nil ||
		slices.ContainsFunc(leftovers, func(o metav1.Object) bool { return o.GetUID() == live.GetUID() }) {
		return err
	}
	reconciler.Warningf(ctx, "HookSkipped", "Skipped the delete hooks of %s, since %s is in use by something else", r.state.Instance, r.state.Main)
	r.state.DeleteHooks = nil
	return nil
}

// AfterRemoval runs the post-delete hooks, deletes what earlier hooks left, and forgets the release.
func (r *Release) AfterRemoval(ctx context.Context) (*Wait, error) {
	if r.state.Phase == post {
		if wait, err := r.runDeleteHooks(ctx); wait != nil || err != nil {
			return wait, err
		}
		// What the last hooks leave is their result.
		for _, h := range r.state.current(r.state.DeleteHooks) {
			r.state.HookObjects = without(r.state.HookObjects, r.idOf(h))
		}
		r.state.enter(done)
		if err := r.save(ctx); err != nil {
			return nil, err
		}
	}
	for _, id := range slices.Backward(r.state.HookObjects) {
		// Like Helm, leave what the account may not delete, and do not hold the owner for it.
		if err := r.deleteHook(ctx, id, outlastsRelease); err != nil && !meta.IsNoMatchError(err) && !apierrors.IsForbidden(err) {
			return nil, err
		}
	}
	return nil, r.site.forget(ctx, r.name, r.version)
}

func (r *Release) runDeleteHooks(ctx context.Context) (*Wait, error) {
	wait, err := r.runHooks(ctx, r.state.DeleteHooks)
	if wait != nil && wait.Failed {
		wait.Message += "; to go on without hooks: kubectl -n " + r.site.Owner.Namespace + " delete secret " + r.name
	}
	return wait, err
}
