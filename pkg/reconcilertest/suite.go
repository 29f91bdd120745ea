package reconcilertest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/trimtab-dev/trimtab/pkg/controller"
	"github.com/trimtab-dev/trimtab/pkg/internal/host"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/capture"
)

// The environment variables that choose the cluster, and the one schedule to replay.
const (
	clusterVariable  = "TRIMTAB_TEST_CLUSTER"
	scheduleVariable = "TRIMTAB_TEST_SCHEDULE"
)

// suite is one run of a table.
type suite struct {
	definitions []controller.Definition
	plans       map[*Row]*plan
	errs        map[*Row]error
	// real is nil for rows that run in memory.
	real *realClusters
}

// roles sorts the definitions into two processes, so that admission goes on while the controllers are down.
type roles struct {
	controllers, handlers []controller.Definition
}

func newSuite(t *testing.T, table Table, definitions []controller.Definition) (*suite, error) {
	if len(definitions) == 0 {
		return nil, errors.New("there is no controller or admission handler to run")
	}
	s := &suite{definitions: definitions, plans: map[*Row]*plan{}, errs: map[*Row]error{}}
	switch value := os.Getenv(clusterVariable); value {
	case "", "memory":
	case "real":
		s.real = &realClusters{}
	default:
		return nil, fmt.Errorf("%s is %q, and must be memory or real", clusterVariable, value)
	}
	settings := map[*Options]*setting{}
	for i := range table {
		row := &table[i]
		if settings[row.options] == nil {
			loaded, err := newSetting(row.options)
			if err == nil {
				err = s.survey(t, loaded)
			}
			if err != nil {
				s.errs[row] = err
				continue
			}
			settings[row.options] = loaded
		}
		s.plans[row], s.errs[row] = newPlan(s, settings[row.options], row)
	}
	return s, nil
}

// survey builds the definitions once, with no cluster, to learn which are handlers and what they watch.
func (s *suite) survey(t *testing.T, loaded *setting) (err error) {
	o := &loaded.options
	// What a constructor leaks here it also leaks in each row, which reports it.
	inBubble(t, func() {
		ctx, cancel := context.WithCancel(context.Background())
		defer cancel()
		if o.Context != nil {
			ctx = o.Context(ctx)
		}
		empty := newMemoryCluster("")
		defer empty.close()
		var h *host.Host
		if h, err = host.New(ctx, host.Options{Config: quiet(empty.config(rowClient, "")), Namespace: o.Namespace, Manual: true}, s.definitions...); err != nil {
			return
		}
		loaded.roles = &roles{}
		for i, scope := range h.Scopes {
			if scope.Hook != nil {
				loaded.roles.handlers = append(loaded.roles.handlers, s.definitions[i])
			} else {
				loaded.roles.controllers = append(loaded.roles.controllers, s.definitions[i])
			}
		}
		// A table that gives CRDs can have rows about a kind that the cluster lacks.
		if len(loaded.crds) == 0 {
			loaded.implied = watchedKinds(o, h)
		}
		h.Stop()
	})
	return err
}

func quiet(config *rest.Config) *rest.Config {
	config.WarningHandler = rest.NoWarnings{}
	return config
}

func (s *suite) close(t *testing.T) {
	if s.real != nil {
		if err := s.real.stop(); err != nil {
			t.Errorf("stopping the real cluster: %v", err)
		}
	}
}

// test runs a row, and returns what is wrong with it.
func (s *suite) test(t *testing.T, row *Row) []capture.Failure {
	t.Helper()
	if err := s.errs[row]; err != nil {
		return []capture.Failure{{Row: row.Name, Rule: string(badRow), Report: err.Error()}}
	}
	p := s.plans[row]
	p.infer()
	if s.real != nil && p.any(func(s *step) bool { return s.movesClock }) {
		t.Skipf("%q moves the clock, which a real cluster cannot follow", row.Name)
	}
	clean := p.execute(t, schedule{})
	if len(clean.findings) > 0 {
		return p.failures(t, clean, "")
	}
	if !p.options.Explore || row.Once || s.real != nil {
		return nil
	}
	return p.explore(t, clean, os.Getenv(scheduleVariable))
}
