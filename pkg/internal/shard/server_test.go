package shard

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"sync/atomic"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
)

type lease = coordinationv1.Lease

var leaseResource = coordinationv1.Resource("leases")

// memoryLeases is a Lease API with conditional writes and an ordered watch, which client-go's fake lacks.
type memoryLeases struct {
	coordinationclient.LeaseInterface
	mu      sync.Mutex
	leases  map[string]*lease
	history []watch.Event
	changed chan struct{}
}

func newMemoryLeases() *memoryLeases {
	return &memoryLeases{leases: map[string]*lease{}, changed: make(chan struct{})}
}

func (s *memoryLeases) commit(change watch.EventType, l *lease) (*lease, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	stored := s.leases[l.Name]
	switch {
	case change == watch.Added && stored != nil:
		return nil, apierrors.NewAlreadyExists(leaseResource, l.Name)
	case change != watch.Added && stored == nil:
		return nil, apierrors.NewNotFound(leaseResource, l.Name)
	case l.ResourceVersion != "" && l.ResourceVersion != stored.ResourceVersion:
		return nil, apierrors.NewConflict(leaseResource, l.Name, errors.New("modified"))
	case change == watch.Deleted:
		l = stored
	}
	l = l.DeepCopy()
	l.ResourceVersion = strconv.Itoa(len(s.history) + 1)
	if change == watch.Added {
		l.UID = types.UID(l.ResourceVersion)
	}
	if s.leases[l.Name] = l; change == watch.Deleted {
		delete(s.leases, l.Name)
	}
	s.history = append(s.history, watch.Event{Type: change, Object: l})
	close(s.changed)
	s.changed = make(chan struct{})
	return l.DeepCopy(), nil
}

func (s *memoryLeases) Create(_ context.Context, l *lease, _ metav1.CreateOptions) (*lease, error) {
	return s.commit(watch.Added, l)
}

func (s *memoryLeases) Update(_ context.Context, l *lease, _ metav1.UpdateOptions) (*lease, error) {
	return s.commit(watch.Modified, l)
}

func (s *memoryLeases) Delete(_ context.Context, name string, opts metav1.DeleteOptions) error {
	l := &lease{ObjectMeta: metav1.ObjectMeta{Name: name}}
	if opts.Preconditions != nil {
		l.ResourceVersion = *opts.Preconditions.ResourceVersion
	}
	_, err := s.commit(watch.Deleted, l)
	return err
}

func (s *memoryLeases) Get(_ context.Context, name string, _ metav1.GetOptions) (*lease, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if l := s.leases[name]; l != nil {
		return l.DeepCopy(), nil
	}
	return nil, apierrors.NewNotFound(leaseResource, name)
}

func (s *memoryLeases) List(context.Context, metav1.ListOptions) (*coordinationv1.LeaseList, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	list := &coordinationv1.LeaseList{ListMeta: metav1.ListMeta{ResourceVersion: strconv.Itoa(len(s.history))}}
	for _, l := range s.leases {
		list.Items = append(list.Items, *l.DeepCopy())
	}
	return list, nil
}

func (s *memoryLeases) Watch(_ context.Context, opts metav1.ListOptions) (watch.Interface, error) {
	next, err := strconv.Atoi(opts.ResourceVersion)
	if err != nil {
		return nil, err
	}
	events := make(chan watch.Event)
	watcher := watch.NewProxyWatcher(events)
	go func() {
		for {
			var out chan watch.Event
			var event watch.Event
			s.mu.Lock()
			if next < len(s.history) {
				out, event = events, s.history[next]
			}
			changed := s.changed
			s.mu.Unlock()
			select {
			case out <- event:
				next++
			case <-changed:
			case <-watcher.StopChan():
				return
			}
		}
	}()
	return watcher, nil
}

// link is one replica's connection to the Lease API.
type link struct {
	coordinationclient.LeaseInterface
	cut      atomic.Bool  // requests fail, and open watches stall for good
	deaf     atomic.Bool  // open watches stall for good
	requests atomic.Int64 // that were let through
	// weather, if set, runs before and after each request, and before each event. It may sleep, or fail a request.
	weather func() error
}

func (l *link) disturb() error {
	if l.weather == nil {
		return nil
	}
	return l.weather()
}

func over[T any](l *link, request func() (T, error)) (T, error) {
	var none T
	if l.disturb() != nil || l.cut.Load() {
		return none, errors.New("no route to the API server")
	}
	l.requests.Add(1)
	reply, err := request()
	if l.disturb() != nil {
		if w, ok := any(reply).(watch.Interface); ok {
			w.Stop()
		}
		return none, errors.New("the reply was lost")
	}
	return reply, err
}

func (l *link) Create(ctx context.Context, in *lease, opts metav1.CreateOptions) (*lease, error) {
	return over(l, func() (*lease, error) { return l.LeaseInterface.Create(ctx, in, opts) })
}

func (l *link) Update(ctx context.Context, in *lease, opts metav1.UpdateOptions) (*lease, error) {
	return over(l, func() (*lease, error) { return l.LeaseInterface.Update(ctx, in, opts) })
}

func (l *link) Get(ctx context.Context, name string, opts metav1.GetOptions) (*lease, error) {
	return over(l, func() (*lease, error) { return l.LeaseInterface.Get(ctx, name, opts) })
}

func (l *link) Delete(ctx context.Context, name string, opts metav1.DeleteOptions) error {
	_, err := over(l, func() (*lease, error) { return nil, l.LeaseInterface.Delete(ctx, name, opts) })
	return err
}

func (l *link) List(ctx context.Context, opts metav1.ListOptions) (*coordinationv1.LeaseList, error) {
	return over(l, func() (*coordinationv1.LeaseList, error) { return l.LeaseInterface.List(ctx, opts) })
}

func (l *link) Watch(ctx context.Context, opts metav1.ListOptions) (watch.Interface, error) {
	watcher, err := over(l, func() (watch.Interface, error) { return l.LeaseInterface.Watch(ctx, opts) })
	if err != nil {
		return nil, err
	}
	events := make(chan watch.Event)
	relay := watch.NewProxyWatcher(events)
	go func() {
		defer watcher.Stop()
		for out := events; ; {
			select {
			case event, open := <-watcher.ResultChan():
				if !open {
					close(events)
					return
				}
				if _ = l.disturb(); l.cut.Load() || l.deaf.Load() {
					out = nil
				}
				select {
				case out <- event:
				case <-relay.StopChan():
					return
				}
			case <-relay.StopChan():
				return
			}
		}
	}()
	return relay, nil
}

// leaseClient is a client that has only Leases.
type leaseClient struct {
	kubernetes.Interface
	coordination
}

type coordination struct {
	coordinationclient.CoordinationV1Interface
	leases coordinationclient.LeaseInterface
}

func (c leaseClient) CoordinationV1() coordinationclient.CoordinationV1Interface {
	return c.coordination
}
func (c coordination) Leases(string) coordinationclient.LeaseInterface { return c.leases }
