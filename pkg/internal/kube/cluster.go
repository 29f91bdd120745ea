// Package kube is the framework's line to an API server: one instrumented connection a cluster, kinds resolved to
// resources, and a record of what each caller wrote.
//
// Everything happens in the transport, so it holds for any client library built from [Cluster.Config].
package kube

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
)

// ErrStale marks a reconcile that could not finish because a cache was behind. It is retried with backoff, and is neither
// logged nor counted as a failure.
var ErrStale = errors.New("the cache is behind the API server")

// Counter is told of every request. A code of 0 means that no reply came.
type Counter func(controller, verb string, code int)

// Cluster is a connection to one API server.
type Cluster struct {
	// Name is empty for the cluster that the process runs against.
	Name string
	// Config builds clients whose requests are counted, fenced and recorded.
	Config *rest.Config
	// HTTP is the connection pool that the framework's own clients share.
	HTTP *http.Client
	// REST speaks JSON and takes absolute paths, such as those of [Resource.Path].
	REST rest.Interface

	closed atomic.Bool
	// discovering maps each group and version to a channel that is full while it is being asked about.
	discovering sync.Map

	mu        sync.RWMutex
	resources map[schema.GroupVersionKind]Resource
}

// NewCluster prepares a connection without making a request. It leaves config unchanged.
func NewCluster(name string, config *rest.Config, count Counter) (*Cluster, error) {
	c := &Cluster{Name: name, Config: rest.CopyConfig(config), resources: map[schema.GroupVersionKind]Resource{}}
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, fmt.Errorf("reading the API server's address: %w", err)
	}
	c.Config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return &transport{next: next, cluster: c, prefix: strings.TrimSuffix(server.Path, "/"), count: count}
	})
	if config.WarningHandler == nil && config.WarningHandlerWithContext == nil {
		c.Config.WarningHandlerWithContext = &warnings{}
	}
	if c.Config.UserAgent == "" {
		c.Config.UserAgent = rest.DefaultKubernetesUserAgent()
	}
	if c.HTTP, err = rest.HTTPClientFor(c.Config); err != nil {
		return nil, fmt.Errorf("preparing the connection to %s: %w", config.Host, err)
	}
	if c.REST, err = JSONClient(c.Config, c.HTTP); err != nil {
		return nil, err
	}
	return c, nil
}

// Close drops idle connections, and marks the cluster as one that no cache should be opened on.
func (c *Cluster) Close() {
	c.closed.Store(true)
	utilnet.CloseIdleConnectionsFor(c.HTTP.Transport)
}

// Err is nil until the cluster is closed.
func (c *Cluster) Err() error {
	if c.closed.Load() {
		return fmt.Errorf("the connection to cluster %s has been closed", c.Name)
	}
	return nil
}

// JSONClient returns a client for absolute paths that sends its requests through client.
func JSONClient(config *rest.Config, client *http.Client) (*rest.RESTClient, error) {
	config = rest.CopyConfig(config)
	config.ContentConfig = rest.ContentConfig{
		ContentType:          "application/json",
		GroupVersion:         &metav1.Unversioned,
		NegotiatedSerializer: scheme.Codecs.WithoutConversion(),
	}
	c, err := rest.UnversionedRESTClientForConfigAndClient(config, client)
	if err != nil {
		return nil, fmt.Errorf("preparing a client for %s: %w", config.Host, err)
	}
	return c, nil
}

// Body sends a request and returns the reply, or the server's own Status as the error.
func Body(ctx context.Context, request *rest.Request) ([]byte, error) {
	result := request.Do(ctx)
	if err := result.Error(); err != nil {
		return nil, err
	}
	return result.Raw()
}
