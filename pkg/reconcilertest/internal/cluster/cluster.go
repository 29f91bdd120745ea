// Package cluster is a run's view of its API servers, in memory or real: what they hold, and the writes of the row's
// own steps.
package cluster

import (
	"hash/fnv"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/apiserver"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/objects"
)

type (
	object   = objects.Object
	document = objects.Document
)

// The names by which a server knows its clients.
const (
	RowClient         = "reconcilertest"
	ControllersClient = "controllers"
	AdmissionClient   = "admission"
	WorkloadsClient   = "workloads"
)

// Backend is an API server, in memory or real.
type Backend interface {
	// Config acts as user, or with none as an administrator.
	Config(client, user string) *rest.Config
	Mapping(schema.GroupVersionKind) (kube.Resource, bool)
	// Seed stores an object as if it had long been there.
	Seed(*object) (*object, error)
	// AwaitServed returns once the kind of a stored CRD can be used.
	AwaitServed(crd *object) error
	// Snapshot returns at least the objects that the row or its controllers wrote. They must not be changed.
	Snapshot() []*object
	Close()
}

// Cluster is one of a run's clusters.
type Cluster struct {
	Backend
	// Name is empty for the one that the controllers run against.
	Name string
	// Server is nil for a real cluster.
	Server *apiserver.Server
	// fixtures holds the versions of the objects that are not the row's own, and count only if they are changed.
	fixtures map[objects.ID]string
}

// ID identifies an object of the cluster.
func (c *Cluster) ID(obj *object) objects.ID { return objects.Identify(c.Name, obj) }

// Version is the newest resourceVersion of a server in memory, and zero for a real one.
func (c *Cluster) Version() int64 {
	if c.Server == nil {
		return 0
	}
	return c.Server.ResourceVersion()
}

// IsFixture reports whether an object was there before the row's own.
func (c *Cluster) IsFixture(id objects.ID) bool { return c.fixtures[id] != "" }

func (c *Cluster) seedFixture(obj *object) error {
	live, err := c.Seed(obj)
	if err == nil {
		c.fixtures[c.ID(live)] = live.GetResourceVersion()
	}
	return err
}

// Memory is the [Backend] of an in-memory API server.
type Memory struct{ *apiserver.Server }

// NewMemory returns an empty server. Objects of the same name in two clusters get different UIDs.
func NewMemory(name string, options apiserver.Options) Memory {
	seed := fnv.New64a()
	_, _ = seed.Write([]byte(name)) // A hash never fails.
	options.Seed = seed.Sum64()
	return Memory{apiserver.New(options)}
}

// Config implements [Backend].
func (m Memory) Config(client, user string) *rest.Config {
	config := m.Server.Config(apiserver.Client{Name: client, User: user})
	config.WarningHandler = rest.NoWarnings{}
	return config
}

// Mapping implements [Backend].
func (m Memory) Mapping(kind schema.GroupVersionKind) (kube.Resource, bool) {
	found, ok := m.Server.Mapping(kind)
	return kube.Resource{GroupVersionResource: found.Resource, Namespaced: found.Namespaced, Status: found.HasStatus}, ok
}

// AwaitServed implements [Backend].
func (Memory) AwaitServed(*object) error { return nil }
