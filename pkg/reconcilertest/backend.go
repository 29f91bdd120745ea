package reconcilertest

import (
	"errors"
	"fmt"
	"hash/fnv"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/apiserver"
)

// The names by which the server knows its clients.
const (
	rowClient         = "reconcilertest"
	controllersClient = "controllers"
	admissionClient   = "admission"
)

// backend is an API server, in memory or real.
type backend interface {
	// config acts as user, or with none as an administrator.
	config(client, user string) *rest.Config
	mapping(schema.GroupVersionKind) (kube.Resource, bool)
	// seed stores an object as if it had long been there, and makes its namespace if need be.
	seed(*object) (*object, error)
	// snapshot returns at least the objects that the row or its controllers wrote. They must not be changed.
	snapshot() []*object
	close()
}

// cluster is one of a run's clusters.
type cluster struct {
	backend
	name string
	// server is nil for a real cluster.
	server *apiserver.Server
	// furniture holds the versions of the objects that are not the row's own, and count only if they are changed.
	furniture map[identity]string
}

// cluster returns a cluster by name, making it on first use.
func (r *run) cluster(name string) *cluster {
	r.clustersMu.Lock()
	defer r.clustersMu.Unlock()
	if c := r.clusters[name]; c != nil {
		return c
	}
	c := &cluster{name: name, furniture: map[identity]string{}}
	var err error
	if r.isReal() {
		c.backend, err = r.suite.real.open(r, name, slices.Concat(r.crds, r.inferred))
	}
	if !r.isReal() || err != nil {
		memory := newMemoryCluster(name)
		c.backend, c.server = memory, memory.Server
		c.server.HoldEvents(true)
	}
	for _, obj := range c.snapshot() {
		c.furniture[identify(name, obj)] = obj.GetResourceVersion()
	}
	for _, d := range slices.Concat(r.crds, r.inferred) {
		err = errors.Join(err, c.furnish(d.object))
	}
	if err != nil {
		r.abort(badRow, err.Error())
	}
	r.clusters[name] = c
	return c
}

// allClusters returns the clusters made so far, by name.
func (r *run) allClusters() []*cluster {
	r.clustersMu.Lock()
	defer r.clustersMu.Unlock()
	all := make([]*cluster, 0, len(r.clusters))
	for _, name := range slices.Sorted(maps.Keys(r.clusters)) {
		all = append(all, r.clusters[name])
	}
	return all
}

// furnish seeds an object that is not the row's own.
func (c *cluster) furnish(obj *object) error {
	live, err := c.seed(obj)
	if err == nil {
		c.furniture[identify(c.name, live)] = live.GetResourceVersion()
	}
	return err
}

// seed stores all that exists before the controllers start. Owners go before their dependents.
func (r *run) seed() error {
	docs := slices.Concat(r.rbac, r.shared, r.given)
	own := len(docs) - len(r.given)
	done := make([]bool, len(docs))
	var plant func(i int) error
	plant = func(i int) error {
		if done[i] {
			return nil
		}
		done[i] = true
		d := r.place(docs[i])
		for j, other := range docs {
			if !done[j] && needs(d, other) {
				if err := plant(j); err != nil {
					return err
				}
			}
		}
		d = r.place(docs[i]) // Its CRD may only now be served.
		if err := r.ensureNamespace(d.cluster, d.GetNamespace()); err != nil {
			return err
		}
		obj, c := r.resolved(d), r.cluster(d.cluster)
		live, err := c.seed(obj)
		if err != nil {
			return fmt.Errorf("the given %s: %w", d, err)
		}
		r.journal.saw(identify(c.name, live), live.GetUID(), live.GetGenerateName())
		r.remember(d, obj, live)
		if delete(c.furniture, identify(c.name, live)); i < own {
			c.furniture[identify(c.name, live)] = live.GetResourceVersion()
		}
		return nil
	}
	for i := range docs {
		if err := plant(i); err != nil {
			return err
		}
	}
	for _, c := range r.allClusters() {
		if c.server != nil {
			c.server.Settle()
		}
	}
	return nil
}

// needs reports whether other must be stored before d.
func needs(d, other document) bool {
	kind := other.GetKind()
	if d.cluster != other.cluster {
		return false
	}
	if kind == crdKind.Kind && d.GetKind() != kind || kind == "Namespace" && other.GetName() == d.GetNamespace() {
		return true
	}
	for _, owner := range d.GetOwnerReferences() {
		if owner.Kind == kind && owner.Name == other.GetName() {
			return true
		}
	}
	return false
}

type memoryCluster struct{ *apiserver.Server }

func newMemoryCluster(name string) memoryCluster {
	// Objects of the same name in two clusters get different UIDs.
	seed := fnv.New64a()
	_, _ = seed.Write([]byte(name))
	return memoryCluster{apiserver.New(apiserver.Options{Seed: seed.Sum64()})}
}

func (m memoryCluster) config(client, user string) *rest.Config {
	return m.Config(apiserver.Client{Name: client, User: user})
}

func (m memoryCluster) mapping(kind schema.GroupVersionKind) (kube.Resource, bool) {
	found, ok := m.Mapping(kind)
	return kube.Resource{GroupVersionResource: found.Resource, Namespaced: found.Namespaced, Status: found.HasStatus}, ok
}

func (m memoryCluster) seed(obj *object) (*object, error) { return m.Seed(obj) }
func (m memoryCluster) snapshot() []*object               { return m.Snapshot() }
func (m memoryCluster) close()                            { m.Close() }
