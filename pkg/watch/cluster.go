package watch

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/trimtab-dev/trimtab/pkg/internal/host"
)

// Cluster is a connection to another cluster. Its requests are counted, fenced and waited for like any other.
type Cluster struct {
	remote
}

type remote = host.Remote

// Connect prepares a connection, and makes no request. The name stands for the cluster in logs and in what is recorded
// about children, so it must be the same after a restart. Package kubeconfig reads a configuration that a tenant gave.
func Connect(ctx context.Context, name string, config *rest.Config) (*Cluster, error) {
	scope := host.ScopeFrom(ctx)
	if scope == nil {
		return nil, host.ErrNoScope
	}
	if name == "" {
		return nil, errors.New("a cluster needs a name")
	}
	if config == nil {
		return nil, fmt.Errorf("the cluster %s needs a configuration", name)
	}
	connection, err := scope.Host.Connect(name, config)
	if err != nil {
		return nil, err
	}
	return &Cluster{connection}, nil
}

// Name is the one given to [Connect].
func (c *Cluster) Name() string { return host.ClusterOf(c).Name }

// Config builds clients of your own for the cluster.
func (c *Cluster) Config() *rest.Config {
	return rest.CopyConfig(host.ClusterOf(c).Config)
}

// Namespaced reports whether a kind's objects live in namespaces there, which [Namespaces] requires. A kind that is
// served costs one request at most. For any other, the error satisfies meta.IsNoMatchError.
func (c *Cluster) Namespaced(ctx context.Context, kind schema.GroupVersionKind) (bool, error) {
	resource, err := host.ClusterOf(c).Resource(ctx, kind)
	return resource.Namespaced, err
}

// Close stops the cluster's informers, and reconciles the keys that read them. Later reads fail.
func (c *Cluster) Close() { host.Disconnect(c) }
