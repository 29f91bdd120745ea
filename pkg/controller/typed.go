package controller

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"go.uber.org/zap"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"knative.dev/pkg/apis"

	"github.com/trimtab-dev/trimtab/pkg/internal/caches"
	"github.com/trimtab-dev/trimtab/pkg/internal/host"
	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
	"github.com/trimtab-dev/trimtab/pkg/internal/loop"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
)

// typed runs a reconciler for a key.
type typed[T reconciler.Object] struct {
	scope      *host.Scope
	cache      *caches.Cache
	kind       schema.GroupVersionKind
	reconciler reconciler.Reconciler[T]
	// finalize is nil for a reconciler with nothing to clean up.
	finalize  func(context.Context, T) error
	finalizer string
	status    statusField
	// keeper is nil if the framework keeps no conditions for the kind.
	keeper keeper
}

func newTyped[T reconciler.Object](scope *host.Scope, cache *caches.Cache, r reconciler.Reconciler[T], s *settings) (*typed[T], error) {
	example := kube.New[T]()
	t := &typed[T]{scope: scope, cache: cache, reconciler: r, finalizer: s.finalizer, status: findStatus(example)}
	var err error
	if spec := cache.Spec(); spec != nil {
		t.kind = spec.Kind
	} else if t.kind, err = kube.KindOf(example); err != nil {
		return nil, err
	}
	if f, ok := r.(reconciler.Finalizer[T]); ok {
		t.finalize = f.Finalize
	} else if hasFinalize(r) {
		return nil, fmt.Errorf("%T has a Finalize that would never be called: it must be Finalize(context.Context, %T) error, "+
			"and the reconciler must be passed as a pointer if that is its receiver", r, example)
	}
	if spec := cache.Spec(); t.finalize != nil && spec != nil && spec.Labels+spec.Fields != "" {
		return nil, errors.New("a reconciler with Finalize needs an informer with no Labels or Fields: " +
			"an object that left the selector would keep its finalizer, and could never be deleted")
	}
	t.keeper, err = newKeeper(example, t.status, s)
	return t, err
}

func hasFinalize[T reconciler.Object](r reconciler.Reconciler[T]) bool {
	t := reflect.TypeOf(r)
	if t == nil {
		return false
	}
	if t.Kind() != reflect.Pointer {
		t = reflect.PointerTo(t)
	}
	_, ok := t.MethodByName("Finalize")
	return ok
}

func (t *typed[T]) run(run *loop.Run) error {
	found, ok := t.cache.Lookup(run.Key().Namespace, run.Key().Name)
	if !ok {
		run.Gone()
		return nil
	}
	if t.cache.Refusal() != nil {
		// The object may be long out of date. A tracked read runs the key again when the cache is mended.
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
	return s.reconcile()
}

func (s *subject[T]) FailureReason() string {
	return failedReason(s.cached.GetDeletionTimestamp() != nil)
}

func failedReason(deleting bool) string {
	if deleting {
		return "FinalizeFailed"
	}
	return "ReconcileFailed"
}

// warnIfStranded tells of an object that has left a filtered cache with finalizers that only this controller removes.
func (t *typed[T]) warnIfStranded(e caches.Event) {
	if e.New != nil || e.Old.GetDeletionTimestamp() != nil || !t.cache.Filtered() {
		return
	}
	if pending := t.pending(e.Old.(T)); len(pending) > 0 {
		t.scope.Logger.Warn("An object has left the controller's selector; it cannot be deleted until it is back, or its finalizers are removed",
			zap.Stringer("key", keyOf(e.Old)), zap.Strings("finalizers", pending))
	}
}

// pending returns the finalizers on an object that this controller is to remove.
func (t *typed[T]) pending(obj T) []string {
	return slices.DeleteFunc(slices.Clone(obj.GetFinalizers()), func(name string) bool {
		return (t.finalize == nil || name != t.finalizer) &&
			!slices.ContainsFunc(t.scope.Cleanups, func(c host.Cleanup) bool { return c.Finalizer == name })
	})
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

// finalize runs the reconciler's Finalize while the children still exist, and removes every finalizer in one write.
func (s *subject[T]) finalize() error {
	pending := s.pending(s.cached)
	if s.typed.finalize != nil && slices.Contains(pending, s.finalizer) {
		if err := s.call(s.typed.finalize); err != nil {
			return s.conclude(err, true)
		}
	}
	var errs []error
	for _, cleanup := range s.scope.Cleanups {
		if slices.Contains(pending, cleanup.Finalizer) {
			errs = append(errs, cleanup.Run(s.run, s.private))
		}
	}
	if err := errors.Join(errs...); err != nil {
		return s.conclude(cleanupError{err}, true)
	}
	err := s.PatchMetadata(s.run, func(obj metav1.Object) {
		obj.SetFinalizers(slices.DeleteFunc(obj.GetFinalizers(), func(name string) bool { return slices.Contains(pending, name) }))
	})
	if err != nil && !errors.Is(err, errGone) {
		return fmt.Errorf("removing the finalizers %v: %w", pending, err)
	}
	return nil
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

// conclude stores the status that a run leaves, whatever its error.
func (s *subject[T]) conclude(err error, deleting bool) error {
	if s.keeper != nil {
		s.keeper.after(s.cached, s.private, outcomeOf(err, deleting))
	}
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
