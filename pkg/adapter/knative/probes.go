package knative

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/trimtab-dev/trimtab/pkg/controller"
	"github.com/trimtab-dev/trimtab/pkg/internal/host"
)

// Probes names the handlers that a Knative program gives to injection.AddReadiness and injection.AddLiveness, so that
// sharedmain includes them in /readyz and /healthz. Either can be nil. A status of 400 or above fails the probe.
func Probes(name string, readiness, liveness http.HandlerFunc) controller.Definition {
	return host.Define[controller.Definition](name, func(scope *host.Scope) error {
		if readiness != nil {
			scope.Checks = append(scope.Checks, host.HealthCheck{Name: "readiness", Check: checkWith(readiness)})
		}
		if liveness != nil {
			scope.Checks = append(scope.Checks, host.HealthCheck{Name: "liveness", Liveness: true, Check: checkWith(liveness)})
		}
		return nil
	})
}

func checkWith(handler http.HandlerFunc) func(*http.Request) error {
	return func(req *http.Request) error {
		recorder := httptest.NewRecorder()
		handler(recorder, req)
		if recorder.Code < http.StatusBadRequest {
			return nil
		}
		return fmt.Errorf("%d %s", recorder.Code, strings.TrimSpace(recorder.Body.String()))
	}
}
