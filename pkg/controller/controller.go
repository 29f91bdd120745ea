package controller

import (
	"context"
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	knative "knative.dev/pkg/reconciler"

	"github.com/trimtab-dev/trimtab/pkg/internal/caches"
	"github.com/trimtab-dev/trimtab/pkg/internal/host"
	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
	"github.com/trimtab-dev/trimtab/pkg/internal/loop"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

// Controller is a built controller. Its methods are for triggers from outside the cluster; for anything in it, reading
// through package watch is enough.
type Controller struct {
	scope *host.Scope
}

// New returns a controller that calls r for each object of an informer. ctx is the constructor's, and every reconcile
// inherits its values.
func New[T reconciler.Object, L watch.Items[T]](ctx context.Context, informer watch.Source[L], r reconciler.Reconciler[T], options ...Option) (*Controller, error) {
	scope := host.ScopeFrom(ctx)
	if scope == nil {
		return nil, host.ErrNoScope
	}
	cache, err := host.SourceOf(ctx, informer).Cache()
	if err != nil {
		return nil, err
	}
	s, err := settingsOf(options)
	if err != nil {
		return nil, err
	}
	scope.Caches.Own(cache)
	if s.optional {
		scope.Optional = cache
	}
	typed, err := newTyped(scope, cache, r, s)
	if err != nil {
		return nil, err
	}
	err = prioritize(s, func(key loop.Key) (T, bool) {
		found, _ := cache.Lookup(key.Namespace, key.Name)
		obj, ok := found.(T)
		return obj, ok
	})
	if err != nil {
		return nil, err
	}
	if cache.Spec() == nil {
		// A generated informer discovers nothing, so the first write would wait for this. It asks again if this fails.
		scope.Go(func(ctx context.Context) { _, _ = cache.Cluster().Resource(ctx, typed.kind) })
	}
	s.loop.Reconcile = typed.run
	s.loop.Promote = func(_ knative.Bucket, enqueue func(loop.Key)) error {
		cache.Each(func(obj kube.Object) { enqueue(keyOf(obj)) })
		return nil
	}
	c, err := s.start(ctx, scope)
	if err != nil {
		return nil, err
	}
	cache.Subscribe(func(e caches.Event) {
		for _, cleanup := range scope.Cleanups {
			if cleanup.Observe != nil {
				cleanup.Observe(e)
			}
		}
		typed.warnIfStranded(e)
		if typed.wakes(e) {
			scope.Loop.Enqueue(keyOf(e.Object()), triggerOf(e))
		}
	})
	return c, nil
}

// start makes the scope's loop.
func (s *settings) start(ctx context.Context, scope *host.Scope) (*Controller, error) {
	s.loop.ReportsGone, s.loop.Burst = true, true
	if _, err := scope.NewLoop(ctx, s.loop); err != nil {
		return nil, fmt.Errorf("making the controller: %w", err)
	}
	c := &Controller{scope}
	for _, source := range s.sources {
		scope.GoOnLeader(func(ctx context.Context) error { return source(ctx, c) })
	}
	return c, nil
}

func keyOf(obj kube.Object) loop.Key {
	return loop.Key{Namespace: obj.GetNamespace(), Name: obj.GetName()}
}

func triggerOf(e caches.Event) loop.Trigger {
	switch {
	case e.Initial:
		return loop.Trigger{Reason: loop.Initial}
	case e.Resync:
		return loop.Trigger{Reason: loop.Resync}
	case e.Old == nil:
		return loop.Trigger{Reason: loop.Created}
	case e.New == nil:
		return loop.Trigger{Reason: loop.Deleted}
	default:
		edited := !e.Update() || e.Old.GetGeneration() != e.New.GetGeneration()
		return loop.Trigger{Reason: loop.Changed, Change: caches.Change{
			ResourceVersion: e.New.GetResourceVersion(), Edited: edited, StatusOnly: !edited && sameButStatus(e.Old, e.New),
		}}
	}
}

// sameButStatus compares two states of one generation. For a kind that has none, it cannot tell.
func sameButStatus(before, after kube.Object) bool {
	return after.GetGeneration() != 0 &&
		maps.Equal(before.GetLabels(), after.GetLabels()) && maps.Equal(before.GetAnnotations(), after.GetAnnotations()) &&
		slices.Equal(before.GetFinalizers(), after.GetFinalizers()) &&
		slices.EqualFunc(before.GetOwnerReferences(), after.GetOwnerReferences(), func(a, b metav1.OwnerReference) bool { return a.UID == b.UID })
}

// Enqueue reconciles a key soon, on whichever replica leads it. It does not block. Use it for events that are pushed
// to the process, as by an HTTP callback, and [Source] for those that you subscribe to.
func (c *Controller) Enqueue(key types.NamespacedName) { c.scope.Enqueue(key) }

// Resync reconciles every object, on whichever replica leads it, behind fresh changes.
func (c *Controller) Resync() { c.scope.Resync() }
