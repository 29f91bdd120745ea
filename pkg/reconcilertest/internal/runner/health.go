package runner

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"time"

	"github.com/trimtab-dev/trimtab/pkg/internal/host"
)

// The kubelet's defaults for a probe.
const (
	probeTimeout          = time.Second
	probeFailureThreshold = 3
)

// unhealthy describes each health check of an adapted program that fails. A definition that runs in both processes is
// asked where it leads.
func (ps *processes) unhealthy() (problems []string) {
	var asked []string
	for _, scope := range ps.scopes() {
		if scope.Ready() != nil || slices.Contains(asked, scope.Name) {
			continue
		}
		asked = append(asked, scope.Name)
		for _, check := range scope.Checks {
			err := ps.probe(check)
			for failures := 1; err != nil && failures < probeFailureThreshold; failures++ {
				err = ps.probe(check)
			}
			if err != nil {
				problems = append(problems, fmt.Sprintf("%s: the health check %s fails: %v", scope.Name, check.Name, err))
			}
		}
	}
	return problems
}

func (ps *processes) probe(check host.HealthCheck) error {
	ctx, cancel := context.WithTimeout(ps.ctx, probeTimeout)
	defer cancel()
	path := "/readyz"
	if check.Liveness {
		path = "/healthz"
	}
	var err error
	returned := ps.pump.await(func() {
		defer func() {
			if value := recover(); value != nil {
				err = fmt.Errorf("panic: %v", value)
			}
		}()
		err = check.Check(httptest.NewRequestWithContext(ctx, http.MethodGet, path, nil))
	})
	if !returned {
		return context.DeadlineExceeded
	}
	return err
}
