package knative

import (
	"context"
	"strings"
	"testing"

	"k8s.io/client-go/util/workqueue"
	knative "knative.dev/pkg/controller"
)

// reconcilerImpl stands for what a later generator might write.
type reconcilerImpl struct{}

func (*reconcilerImpl) Reconcile(context.Context, string) error { return nil }

func TestUnknownTypesNameTheSupportedVersion(t *testing.T) {
	other := workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedControllerRateLimiter[any]())
	defer other.ShutDown()
	_, queueErr := fastLaneOf(other)
	_, reconcilerErr := hasObserveKind(&reconcilerImpl{})
	for _, err := range []error{queueErr, reconcilerErr} {
		if err == nil || !strings.Contains(err.Error(), supported) {
			t.Errorf("error = %v, want one that names %s", err, supported)
		}
	}
}

func TestTheDefaultRateLimiterGivesWayToTheLoopsBackoff(t *testing.T) {
	impl := knative.NewContext(t.Context(), &reconcilerImpl{}, knative.ControllerOptions{})
	defer impl.WorkQueue().ShutDown()
	if spec, err := specOf(impl, nil); err != nil || spec.RateLimiter != nil {
		t.Errorf("the limiter is %v with the error %v, want neither", spec.RateLimiter, err)
	}
}
