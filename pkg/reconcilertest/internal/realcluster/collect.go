package realcluster

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/objects"
)

// AwaitCollected returns once the garbage collector and the namespace controller have done all that they can.
func (t *Tenancy) AwaitCollected() error { return eventually(t.collected) }

func (t *Tenancy) collected() error {
	stored, living := t.Snapshot(), map[types.UID]bool{}
	for _, obj := range stored {
		living[obj.GetUID()] = true
	}
	// What a finalizer holds is a controller's to release, and may block its owner and its namespace.
	held := slices.ContainsFunc(stored, func(obj *object) bool {
		return obj.GetDeletionTimestamp() != nil && slices.ContainsFunc(obj.GetFinalizers(), func(name string) bool {
			return name != metav1.FinalizerDeleteDependents && name != metav1.FinalizerOrphanDependents && obj.GetKind() != objects.CRDKind.Kind
		})
	})
	for _, obj := range stored {
		owners := obj.GetOwnerReferences()
		abandoned := len(owners) > 0 && !slices.ContainsFunc(owners, func(ref metav1.OwnerReference) bool {
			_, known := t.run.Ledger.Sighting(ref.UID)
			return living[ref.UID] || !known
		})
		if terminating := obj.GetDeletionTimestamp() != nil; abandoned && !terminating || terminating && !held {
			return fmt.Errorf("the real cluster has not removed %s after %v", objects.Identify(t.admin.Name, obj), Patience)
		}
	}
	return nil
}
