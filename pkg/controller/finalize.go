package controller

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"go.uber.org/zap"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-dev/trimtab/pkg/internal/caches"
	"github.com/trimtab-dev/trimtab/pkg/internal/host"
	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
)

// findFinalize takes the reconciler's Finalize, and refuses whatever would skip a clean-up or strand a finalizer.
func (t *typed[T]) findFinalize(name string) error {
	f, ok := t.reconciler.(reconciler.Finalizer[T])
	misfit, knative := nearMisses(t.reconciler)
	switch spec := t.cache.Spec(); {
	case ok && spec != nil && spec.Labels+spec.Fields != "":
		return errors.New("a reconciler with Finalize needs an informer with no Labels or Fields: an object that left " +
			"the selector would keep its finalizer, and could never be deleted. Choose objects with controller.Only instead")
	case ok:
		t.finalize, t.finalizer = f.Finalize, cmp.Or(name, "trimtab.dev/"+t.scope.Name)
		t.scope.Host.Finalizers = append(t.scope.Host.Finalizers, t.finalizer)
	case misfit:
		return fmt.Errorf("%T has a Finalize that would never be called: it must be Finalize(context.Context, %T) error, "+
			"and the reconciler must be passed as a pointer if that is its receiver", t.reconciler, kube.New[T]())
	case knative:
		return fmt.Errorf("%T has Knative's FinalizeKind, which is not called here: rename it Finalize", t.reconciler)
	case name != "":
		return fmt.Errorf("nothing would remove the finalizer %s, since %T has no Finalize method", name, t.reconciler)
	}
	return nil
}

// nearMisses looks for methods that were meant as Finalize, also on a pointer to the reconciler. Their names are
// constants, since any other would make the linker keep every method in the program.
func nearMisses[T reconciler.Object](r reconciler.Reconciler[T]) (finalize, finalizeKind bool) {
	t := reflect.TypeOf(r)
	if t == nil {
		return false, false
	}
	if t.Kind() != reflect.Pointer {
		t = reflect.PointerTo(t)
	}
	_, finalize = t.MethodByName("Finalize")
	_, finalizeKind = t.MethodByName("FinalizeKind")
	return finalize, finalizeKind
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
	return s.removeFinalizers(pending)
}

// dismiss lets go of an object that is not the controller's. Its conditions may be another's by now, and are not kept.
func (s *subject[T]) dismiss() error {
	if s.typed.finalize == nil || !slices.Contains(s.cached.GetFinalizers(), s.finalizer) {
		return nil
	}
	s.dismissed = true
	if err := s.store(s.call(s.typed.finalize)); err != nil {
		return err
	}
	return s.removeFinalizers([]string{s.finalizer})
}

func (s *subject[T]) removeFinalizers(names []string) error {
	err := s.PatchMetadata(s.run, func(obj metav1.Object) {
		obj.SetFinalizers(slices.DeleteFunc(obj.GetFinalizers(), func(name string) bool { return slices.Contains(names, name) }))
	})
	if err != nil && !errors.Is(err, errGone) {
		return fmt.Errorf("removing the finalizers %v: %w", names, err)
	}
	return nil
}
