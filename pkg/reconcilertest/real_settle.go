package reconcilertest

import (
	"context"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// lull is how long nothing must become due, once the caches are level with a real server, for a row to be settled.
// It only has to cover the way from an informer's store to its handlers.
const lull = 100 * time.Millisecond

// untapped marks the harness's own requests through a process's connection.
type untapped struct{}

// catchUp waits until every cache shows what a real server holds.
func (r *run) catchUp() {
	ctx, cancel := context.WithTimeout(context.WithValue(r.ctx, untapped{}, true), patience)
	defer cancel()
	for _, p := range r.processes() {
		for _, scope := range p.Scopes {
			if err := scope.Caches.BehindServer().Wait(ctx); err != nil {
				r.abort(Settles, fmt.Sprintf("the caches of %s do not catch up with the real server: %v", scope.Name, err))
			}
		}
	}
	time.Sleep(lull / 20)
}

// atRest waits for a real cluster's own controllers, and reports whether that has left the row's with nothing to do.
func (r *run) atRest() bool {
	if err := eventually(r.collected); err != nil {
		r.abort(Settles, err.Error())
	}
	if len(r.heldUp()) > 0 {
		// A CRD or a permission takes a moment to have effect.
		time.Sleep(10 * lull)
		for _, p := range r.processes() {
			p.Caches.Retry()
		}
		time.Sleep(10 * lull)
	}
	r.catchUp()
	time.Sleep(lull)
	return !r.due() && !r.waiting()
}

// collected returns nil once the garbage collector and the namespace controller have done all that they can.
func (r *run) collected() error {
	for _, c := range r.allClusters() {
		objects, living := c.snapshot(), map[types.UID]bool{}
		for _, obj := range objects {
			living[obj.GetUID()] = true
		}
		// What a finalizer holds is a controller's to release, and may hold up its owner and its namespace.
		held := slices.ContainsFunc(objects, func(obj *object) bool {
			return obj.GetDeletionTimestamp() != nil && slices.ContainsFunc(obj.GetFinalizers(), func(name string) bool {
				return name != metav1.FinalizerDeleteDependents && name != metav1.FinalizerOrphanDependents && obj.GetKind() != crdKind.Kind
			})
		})
		for _, obj := range objects {
			owners := obj.GetOwnerReferences()
			abandoned := len(owners) > 0 && !slices.ContainsFunc(owners, func(ref metav1.OwnerReference) bool {
				_, known := r.journal.sighting(ref.UID)
				return living[ref.UID] || !known
			})
			if terminating := obj.GetDeletionTimestamp() != nil; abandoned && !terminating || terminating && !held {
				return fmt.Errorf("the real cluster has not removed %s after %v", identify(c.name, obj), patience)
			}
		}
	}
	return nil
}
