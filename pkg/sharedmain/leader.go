package sharedmain

import (
	"context"
	"os"
	"slices"
	"sync"
	"time"

	"k8s.io/client-go/kubernetes"
	"knative.dev/pkg/reconciler"

	"github.com/trimtab-dev/trimtab/pkg/internal/host"
	"github.com/trimtab-dev/trimtab/pkg/internal/loop"
	"github.com/trimtab-dev/trimtab/pkg/internal/shard"
)

// leader decides which keys this replica reconciles. Run drains them when its context ends.
type leader interface {
	Join(controller string, lead shard.Lead)
	Receive(controller string, receiver shard.Receiver)
	host.Forwarder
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

// divideCaches has each controller hold only the objects of the buckets that it leads.
func (p *process) divideCaches() {
	if !p.flags.leaderElect {
		return
	}
	p.warm = map[string]func(){}
	for _, s := range p.host.Scopes {
		if s.Loop != nil {
			s.Caches.Divide()
			p.warm[s.Name] = p.keepWarm(s)
		}
	}
}

// keepWarm holds all of a controller's objects until two lease durations after cool is called, if it has one bucket.
// A lone replica leads by then, even after a crash or an outage, and so does not list its objects twice.
func (p *process) keepWarm(s *host.Scope) (cool func()) {
	if p.flags.buckets > 1 {
		return func() {}
	}
	release := s.Caches.Keep(reconciler.UniversalBucket())
	return func() { time.AfterFunc(2*p.flags.lease, release) }
}

// elect offers this replica for a controller's buckets. In a handover, reconciles get --drain-timeout to finish.
func (p *process) elect(l *loop.Loop) {
	p.leader.Receive(l.Name(), shard.Receiver{
		Enqueue: func(key loop.Key) { l.Enqueue(key, loop.Trigger{Reason: loop.Enqueued}) },
		Resync:  func() { go l.Resync() },
	})
	if cool := p.warm[l.Name()]; cool != nil {
		cool()
	}
	p.leader.Join(l.Name(), func(lease context.Context, bucket reconciler.Bucket, held func() error) func() {
		ctx, cancel := context.WithCancel(lease)
		drain := l.Lead(ctx, bucket, held)
		return func() {
			defer cancel()
			defer p.keepWarm(p.controller(l.Name()))()
			defer time.AfterFunc(p.flags.drainTimeout, func() {
				if !p.stopping.Load() { // A shutdown has its own timer, and logs it.
					cancel()
				}
			}).Stop()
			drain()
		}
	})
}

// Forward does nothing until the process starts, when there is no leader election to carry a key yet.
func (p *process) Forward(controller string, key loop.Key) {
	if p.started.Load() {
		p.leader.Forward(controller, key)
	}
}

func (p *process) ForwardResync(controller string) {
	if p.started.Load() {
		p.leader.ForwardResync(controller)
	}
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

func (*alone) Problem() error                 { return nil }
func (*alone) Receive(string, shard.Receiver) {}
func (*alone) Forward(string, loop.Key)       {}
func (*alone) ForwardResync(string)           {}
