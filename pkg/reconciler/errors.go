package reconciler

import (
	"time"

	"knative.dev/pkg/controller"
)

// RequeueAfter returns an error that is no failure: it asks for another reconcile after a delay. A change that comes
// first reconciles the key sooner, and that answer replaces this one. The status that this reconcile leaves is not such
// a change. A delay of zero or less backs off as a retry does, where in controller-runtime it means never.
func RequeueAfter(delay time.Duration) error {
	return controller.NewRequeueAfter(delay)
}

// Permanent marks a failure that a retry cannot fix. The key is reconciled again only when its object, or something
// that it read, changes. Permanent(nil) is nil.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return controller.NewPermanentError(err)
}
