package shard

import (
	"fmt"
	"maps"
	"slices"
	"sync"

	"go.uber.org/zap"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// problems holds the last failure of each activity. It logs when the first appears and when the last goes.
type problems struct {
	logger    *zap.Logger
	namespace string

	mu      sync.Mutex
	current map[string]error
}

// set records how an activity's last request went.
func (p *problems) set(activity string, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	wasHealthy := len(p.current) == 0
	if err == nil {
		delete(p.current, activity)
		if !wasHealthy && len(p.current) == 0 {
			p.logger.Info("Leader election works again")
		}
		return
	}
	p.current[activity] = p.explain(err)
	if wasHealthy {
		p.logger.Warn("Leader election is blocked", zap.Error(p.current[activity]))
	}
}

func (p *problems) first() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.current) == 0 {
		return nil
	}
	return p.current[slices.Min(slices.Collect(maps.Keys(p.current)))]
}

func (p *problems) explain(err error) error {
	switch {
	case missingNamespace(err):
		return fmt.Errorf("the namespace for Leases is missing (kubectl create namespace %s): %w", p.namespace, err)
	case apierrors.IsForbidden(err):
		return fmt.Errorf("leader election needs get, list, watch, create, update and delete on leases.coordination.k8s.io in namespace %s: %w", p.namespace, err)
	default:
		return fmt.Errorf("cannot use the Leases in namespace %s: %w", p.namespace, err)
	}
}
