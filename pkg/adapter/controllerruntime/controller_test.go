package controllerruntime

import (
	"strings"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

func TestUnknownTypesNameTheSupportedVersions(t *testing.T) {
	_, controllerErr := newStockController(&struct{ controller.Controller }{})
	_, recorderErr := withRecorder(&hostedManager{}, func(manager.Manager, string) interface{ Later() } { return nil })
	for _, err := range []error{controllerErr, recorderErr} {
		if err == nil || !strings.Contains(err.Error(), supported) {
			t.Errorf("error = %v, want one that names %s", err, supported)
		}
	}
}

func TestTheDefaultRateLimitersGiveWayToTheLoopsBackoff(t *testing.T) {
	for _, priorities := range []bool{true, false} {
		built, err := controller.NewUnmanaged("c", controller.Options{Reconciler: reconcile.Func(nil), UsePriorityQueue: &priorities, SkipNameValidation: new(true)})
		if err != nil {
			t.Fatal(err)
		}
		if c, err := newStockController(built); err != nil || limiterOf(*c.limiter) != nil {
			t.Errorf("with UsePriorityQueue %v, the default was taken for the controller's own (error %v)", priorities, err)
		}
	}
}
