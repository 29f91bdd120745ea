package controllerruntime

import (
	"strings"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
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
