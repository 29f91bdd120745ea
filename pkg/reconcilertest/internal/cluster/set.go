package cluster

import (
	"cmp"
	"errors"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/compare"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/objects"
)

// RemoteSuffix ends the host of each cluster of a row. No such name can resolve.
const RemoteSuffix = ".clusters.invalid"

// Set makes a run's clusters on first use. It is safe for concurrent use.
type Set struct {
	Ledger
	// Open returns a cluster's API server, even with an error.
	Open func(name string) (Backend, error)
	// CRDs are installed in every cluster.
	CRDs []document
	// Connect returns an administrator's configuration for one of the harness's own clients.
	Connect func(c *Cluster, client string) *rest.Config
	// Fail is told why a cluster could not be made.
	Fail func(error)

	mu       sync.Mutex
	clusters []*Cluster
}

// Home returns the cluster that the controllers run against.
func (s *Set) Home() *Cluster { return s.Get("") }

// Get returns a cluster by name.
func (s *Set) Get(name string) *Cluster {
	s.mu.Lock()
	defer s.mu.Unlock()
	at, found := slices.BinarySearchFunc(s.clusters, name, func(c *Cluster, name string) int { return cmp.Compare(c.Name, name) })
	if found {
		return s.clusters[at]
	}
	backend, err := s.Open(name)
	c := &Cluster{Backend: backend, Name: name, fixtures: map[objects.ID]string{}}
	if memory, ok := backend.(Memory); ok {
		c.Server = memory.Server
		c.Server.HoldEvents(true)
	}
	for _, obj := range c.Snapshot() {
		c.fixtures[c.ID(obj)] = obj.GetResourceVersion()
	}
	for _, d := range s.CRDs {
		err = errors.Join(err, c.seedFixture(d.Object))
	}
	if err != nil {
		s.Fail(err)
	}
	s.clusters = slices.Insert(slices.Clone(s.clusters), at, c)
	return c
}

// All returns the clusters made so far, by name.
func (s *Set) All() []*Cluster {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.clusters
}

// Objects yields every object of every cluster.
func (s *Set) Objects(yield func(objects.ID, *object) bool) {
	for _, c := range s.All() {
		for _, obj := range c.Snapshot() {
			if !yield(c.ID(obj), obj) {
				return
			}
		}
	}
}

// Generations returns that of every object that exists.
func (s *Set) Generations() map[types.UID]int64 {
	generations := map[types.UID]int64{}
	for _, obj := range s.Objects {
		generations[obj.GetUID()] = obj.GetGeneration()
	}
	return generations
}

// Mask hides the UIDs and generated names of the run so far.
func (s *Set) Mask() compare.Mask {
	living := s.Generations()
	mask := compare.Mask{UIDs: map[string]string{}, Generated: map[string]string{}}
	for uid, seen := range s.sightings() {
		former := ""
		if seen.Masked != seen.ID {
			mask.Generated[seen.Name] = seen.Masked.Name
		}
		if _, lives := living[uid]; !lives {
			former = "a former "
		}
		mask.UIDs[string(uid)] = "<UID of " + former + seen.Masked.String() + ">"
	}
	return mask
}

// State returns, masked, every object that is neither incidental nor an unchanged fixture.
func (s *Set) State(mask compare.Mask) compare.State {
	state := compare.State{}
	for id, obj := range s.Objects {
		if !s.Incidental(id) && s.Get(id.Cluster).fixtures[id] != obj.GetResourceVersion() {
			state.Add(s.Masked(id, obj.GetGenerateName()).String(), mask.Apply(obj))
		}
	}
	return state
}
