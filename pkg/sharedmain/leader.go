package sharedmain

import (
	"context"
	"os"
	"slices"
	"sync"

	"k8s.io/client-go/kubernetes"
	"knative.dev/pkg/reconciler"

	"github.com/trimtab-dev/trimtab/pkg/internal/host"
	"github.com/trimtab-dev/trimtab/pkg/internal/shard"
)

// leader decides which keys this replica reconciles. Run drains them when its context ends.
type leader interface {
	Join(controller string, lead shard.Lead)
	Run(context.Context) error
	Problem() error
}

func (p *process) newLeader(client kubernetes.Interface) (leader, error) {
	if !slices.ContainsFunc(p.host.Scopes, func(s *host.Scope) bool { return s.Loop != nil }) {
		return nil, nil
	}
	if !p.flags.leaderElect {
		return &alone{}, nil
	}
	identity, err := os.Hostname()
	if err != nil {
		identity = p.name
	}
	return shard.New(shard.Options{
		Client: client, Namespace: p.connection.namespace, Component: p.name, Identity: identity,
		Buckets: p.flags.buckets, LeaseDuration: p.flags.lease, Logger: p.logs.Root(),
	})
}

// alone leads every key, with no Lease.
type alone struct {
	mu      sync.Mutex
	drains  []func()
	stopped bool
}

func (a *alone) Join(_ string, lead shard.Lead) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !a.stopped {
		a.drains = append(a.drains, lead(context.Background(), reconciler.UniversalBucket(), nil))
	}
}

func (a *alone) Run(ctx context.Context) error {
	<-ctx.Done()
	a.mu.Lock()
	defer a.mu.Unlock()
	a.stopped = true
	var draining sync.WaitGroup
	for _, drain := range a.drains {
		draining.Go(drain)
	}
	draining.Wait()
	return nil
}

func (*alone) Problem() error { return nil }
