// Package kubeversion knows the version of the cluster that a process runs in.
//
//   - It asks only when it is asked, and at most once in ten minutes after the first answer.
//   - A server that stops answering leaves the last answer in force.
package kubeversion

import (
	"context"
	"encoding/json"
	"fmt"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/version"
	kubeclient "knative.dev/pkg/client/injection/kube/client"
)

const maxAge = 10 * time.Minute

// Cache is safe for concurrent use.
type Cache struct {
	ask  func(context.Context) ([]byte, error)
	last atomic.Pointer[answer]
}

type answer struct {
	version string
	at      time.Time
}

// New is for a constructor.
func New(ctx context.Context) *Cache {
	server := kubeclient.Get(ctx).Discovery().RESTClient()
	return &Cache{ask: func(ctx context.Context) ([]byte, error) { return server.Get().AbsPath("/version").DoRaw(ctx) }}
}

// Get returns a gitVersion such as v1.36.3.
func (c *Cache) Get(ctx context.Context) (string, error) {
	last := c.last.Load()
	// Of those who find it old, one asks.
	if last != nil && (time.Since(last.at) < maxAge || !c.last.CompareAndSwap(last, &answer{last.version, time.Now()})) {
		return last.version, nil
	}
	var info version.Info
	body, err := c.ask(ctx)
	if err == nil {
		err = json.Unmarshal(body, &info)
	}
	switch {
	case err == nil:
		c.last.Store(&answer{info.GitVersion, time.Now()})
		return info.GitVersion, nil
	case last != nil:
		return last.version, nil
	}
	return "", fmt.Errorf("asking for the cluster's version: %w", err)
}
