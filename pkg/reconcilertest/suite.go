package reconcilertest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"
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
	if err := host.Check(definitions); err != nil {
		return nil, err
	}
	s := &suite{definitions: definitions, plans: map[*Row]*plan{}, errs: map[*Row]error{}}
	switch value := os.Getenv(clusterVariable); value {
	case "", "memory":
	case "real":
		s.real = &realClusters{started: map[string]*realCluster{}}
	default:
		return nil, fmt.Errorf("%s is %q, and must be memory or real", clusterVariable, value)
	}
	settings := map[*Options]*setting{}
	for i := range table {
		row := &table[i]
		if settings[row.options] == nil {
			loaded, err := newSetting(row.options)
			if err != nil {
				s.errs[row] = err
				continue
			}
			s.survey(t, loaded)
			settings[row.options] = loaded
		}
		s.plans[row], s.errs[row] = newPlan(s, settings[row.options], row)
	}
	return s, nil
}

// survey builds each definition once, over an empty cluster, to learn whether it is a handler and what it watches. If
// that fails it counts as a controller, and the rows tell whether it also fails in theirs.
func (s *suite) survey(t *testing.T, loaded *setting) {
	o := &loaded.options
	var watched []schema.GroupVersionKind
	// What a constructor leaks here it also leaks in each row, which reports it.
	inBubble(t, func() {
		ctx, cancel := context.WithCancel(context.Background())
		defer cancel()
		if o.Context != nil {
			ctx = o.Context(ctx)
		}
		empty := newMemoryCluster("")
		defer empty.close()
		for _, d := range s.definitions {
			role := &loaded.roles.controllers
			h, err := host.New(ctx, host.Options{Config: quiet(empty.config(rowClient, "")), Namespace: o.Namespace, Manual: true}, d)
			if err == nil {
				if watched = append(watched, watchedKinds(o, h)...); h.Scopes[0].Hook != nil {
					role = &loaded.roles.handlers
				}
				h.Stop()
			}
			*role = append(*role, d)
		}
	})
	// A table that gives CRDs can have rows about a kind that the cluster lacks.
	if len(loaded.crds) == 0 {
		loaded.implied = slices.Concat(watched, schemeKinds(o.Scheme))
		slices.SortFunc(loaded.implied, func(a, b schema.GroupVersionKind) int { return strings.Compare(a.String(), b.String()) })
	}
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
