package controller

import (
	"context"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"knative.dev/pkg/apis"

	"github.com/trimtab-dev/trimtab/pkg/internal/caches"
	"github.com/trimtab-dev/trimtab/pkg/internal/host"
	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
	"github.com/trimtab-dev/trimtab/pkg/internal/loop"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
)

// typed calls a reconciler for a key.
type typed[T reconciler.Object] struct {
	scope      *host.Scope
	cache      *caches.Cache
	kind       schema.GroupVersionKind
	reconciler reconciler.Reconciler[T]
	// only is nil if every object is the controller's.
	only func(context.Context, T) (bool, error)
	// when is nil if every update matters.
	when func(before, after T) bool
	// finalize is nil for a reconciler with nothing to clean up.
	finalize  func(context.Context, T) error
	finalizer string
	status    statusField
	// keeper is nil if the framework keeps no conditions for the kind.
	keeper keeper
}

func newTyped[T reconciler.Object](scope *host.Scope, cache *caches.Cache, r reconciler.Reconciler[T], s *settings) (*typed[T], error) {
	example := kube.New[T]()
	t := &typed[T]{scope: scope, cache: cache, reconciler: r, status: findStatus(example)}
	var err error
	if spec := cache.Spec(); spec != nil {
		t.kind = spec.Kind
	} else if t.kind, err = kube.KindOf(example); err != nil {
		return nil, err
	}
	if err := t.findFinalize(s.finalizer); err != nil {
		return nil, err
	}
	if t.only, _ = s.only.(func(context.Context, T) (bool, error)); t.only == nil && s.only != nil {
		return nil, fmt.Errorf("the option Only needs a function of %T, and has a %T", example, s.only)
	}
	if t.when, _ = s.when.(func(T, T) bool); t.when == nil && s.when != nil {
		return nil, fmt.Errorf("the option When needs a function of %T, and has a %T", example, s.when)
	}
	t.keeper, err = newKeeper(example, t.status, s)
	return t, err
}

// wakes reports whether an event of the controller's own kind queues its key. No filter can hide what finalizers need.
func (t *typed[T]) wakes(e caches.Event) bool {
	if t.when == nil || e.Resync || !e.Update() {
		return true
	}
	before, after := e.Old.(T), e.New.(T)
	return len(t.pending(after)) < len(t.pending(before)) || t.when(before, after)
}

func (t *typed[T]) run(run *loop.Run) error {
	if err := loop.AwaitWrites(run, t.cache, run.Key().Namespace, run.Key().Name); err != nil {
		return err
	}
	found, ok := t.cache.Lookup(run.Key().Namespace, run.Key().Name)
	if !ok {
		run.Gone()
		return nil
	}
	if t.cache.Refusal() != nil {
		// The object may be long out of date. A tracked read reconciles the key again when the cache is fixed.
		var err error
		if found, err = t.cache.Get(run, loop.ReaderFrom(run), run.Key().Namespace, run.Key().Name); err != nil {
			return fmt.Errorf("%w: %s", kube.ErrStale, err.Error())
		}
	}
	cached := found.(T)
	deleting := cached.GetDeletionTimestamp() != nil
	if deleting && len(t.pending(cached)) == 0 {
		return nil
	}

	s := &subject[T]{typed: t, run: run, cached: cached, stored: cached, private: cached.DeepCopyObject().(T)}
	run.Subject = s
	if defaultable, ok := reconciler.Object(s.private).(apis.Defaultable); ok {
		defaultable.SetDefaults(run)
	}
	if deleting {
		return s.finalize()
	}
	if t.only != nil {
		if mine, err := t.only(run, s.private); err != nil {
			return err
		} else if !mine {
			return s.dismiss()
		}
	}
	return s.reconcile()
}

func (s *subject[T]) FailureReason() string {
	return failedReason(s.dismissed || s.cached.GetDeletionTimestamp() != nil)
}

func failedReason(deleting bool) string {
	if deleting {
		return "FinalizeFailed"
	}
	return "ReconcileFailed"
}

func (s *subject[T]) reconcile() error {
	if s.typed.finalize != nil && !slices.Contains(s.cached.GetFinalizers(), s.finalizer) {
		err := s.PatchMetadata(s.run, func(obj metav1.Object) {
			obj.SetFinalizers(append(obj.GetFinalizers(), s.finalizer))
		})
		if err != nil {
			return fmt.Errorf("adding the finalizer %s: %w", s.finalizer, err)
		}
	}
	if s.keeper != nil {
		s.keeper.before(s.private)
	}
	return s.conclude(s.call(s.reconciler.Reconcile), false)
}

func (s *subject[T]) call(f func(context.Context, T) error) error {
	if s.run.Strict() {
		s.given = s.private.DeepCopyObject().(T)
		defer s.flagDropped()
	}
	for _, cleanup := range s.scope.Cleanups {
		if cleanup.Begin != nil {
			cleanup.Begin(s.run)
		}
	}
	err := f(s.run, s.private)
	if s.run.Epilogue != nil {
		err = s.run.Epilogue.Finish(err)
	}
	return err
}

// conclude stores the status that a reconcile leaves, whatever its error.
func (s *subject[T]) conclude(err error, deleting bool) error {
	if s.keeper != nil {
		s.keeper.after(s.cached, s.private, outcomeOf(err, deleting))
	}
	return s.store(err)
}

// store writes the status if it has changed, and adds a failure of that to err.
func (s *subject[T]) store(err error) error {
	if !s.status.differs(s.cached, s.private) {
		return err
	}
	ctx, cancel := s.run.Grace()
	defer cancel()
	if failed := s.writeStatus(ctx); failed != nil && !errors.Is(failed, errGone) {
		return errors.Join(err, fmt.Errorf("writing the status: %w", failed))
	}
	return err
}
