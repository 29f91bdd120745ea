package reconciler

import (
	"time"

	"knative.dev/pkg/controller"
)

// RequeueAfter returns an error that is no failure: it asks for another run after a delay. A change that comes first
// runs the key sooner, and that run's answer replaces this one. A delay of zero or less means at once, where in
// controller-runtime it means never.
func RequeueAfter(delay time.Duration) error {
	return controller.NewRequeueAfter(delay)
}

// Permanent marks a failure that a retry cannot mend. The key runs again only when its object, or something that it
// read, changes. Permanent(nil) is nil.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return controller.NewPermanentError(err)
}
