package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
)

// Lists and discovery use the connection's own permissions, which include list on all that is watched.

const acceptMetadataList = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json"

var errNotList = errors.New("the server's reply is not a list")

func read(ctx context.Context, request *rest.Request) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	body, err := kube.Body(ctx, request)
	return body, Redact(schema.GroupKind{}, err)
}

func listMetadata(ctx context.Context, request *rest.Request) ([]kube.Object, error) {
	body, err := read(ctx, request.SetHeader("Accept", acceptMetadataList))
	if err != nil {
		return nil, err
	}
	var reply metav1.PartialObjectMetadataList
	if json.Unmarshal(body, &reply) != nil || !strings.HasSuffix(reply.Kind, "List") {
		return nil, errNotList
	}
	objs := make([]kube.Object, len(reply.Items))
	for i := range reply.Items {
		objs[i] = &reply.Items[i]
	}
	return objs, nil
}

// ListMetadata returns the metadata of the objects under a path whose labels match.
func (c Client) ListMetadata(ctx context.Context, path, selector string) ([]kube.Object, error) {
	return listMetadata(ctx, c.Cluster.REST.Get().AbsPath(path).Param("labelSelector", selector))
}

// List is ListMetadata for whole objects.
func (c Client) List(ctx context.Context, path, selector string) ([]kube.Object, error) {
	body, err := read(ctx, c.Cluster.REST.Get().AbsPath(path).Param("labelSelector", selector))
	if err != nil {
		return nil, err
	}
	var reply unstructured.UnstructuredList
	if reply.UnmarshalJSON(body) != nil {
		return nil, errNotList
	}
	objs := make([]kube.Object, len(reply.Items))
	for i := range reply.Items {
		objs[i] = Trim(c.Manager, &reply.Items[i])
	}
	return objs, nil
}

// Find returns the metadata of one object under a path, or nil. It needs the permission to list, and not that to get.
func (c Client) Find(ctx context.Context, path, name string) (kube.Object, error) {
	byName := fields.OneTermEqualSelector(metav1.ObjectNameField, name).String()
	objs, err := listMetadata(ctx, c.Cluster.REST.Get().AbsPath(path).Param("fieldSelector", byName))
	if len(objs) == 0 {
		return nil, err
	}
	return objs[0], nil
}

// Resource resolves a kind.
func (c Client) Resource(ctx context.Context, kind schema.GroupVersionKind) (kube.Resource, error) {
	if c.Cluster.Name != "" {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, readTimeout)
		defer cancel()
	}
	resource, err := c.Cluster.Resource(ctx, kind)
	return resource, Redact(schema.GroupKind{}, err)
}

// Locate resolves a kind in any version that is still served. If there is none, its objects went with it.
func (c Client) Locate(ctx context.Context, kind schema.GroupVersionKind) (resource kube.Resource, served bool, err error) {
	if resource, err = c.Resource(ctx, kind); !meta.IsNoMatchError(err) {
		return resource, err == nil, err
	}
	var group metav1.APIGroup
	if kind.Group != "" {
		body, err := read(ctx, c.Cluster.REST.Get().AbsPath("/apis", kind.Group))
		if err == nil {
			err = json.Unmarshal(body, &group)
		}
		if err != nil && !apierrors.IsNotFound(err) {
			return resource, false, fmt.Errorf("discovering the versions of %s: %w", kind.Group, err)
		}
	}
	for _, v := range group.Versions {
		if resource, err = c.Resource(ctx, kind.GroupKind().WithVersion(v.Version)); !meta.IsNoMatchError(err) {
			return resource, err == nil, err
		}
	}
	return resource, false, nil
}

// Probes finds out whether optional lists are permitted, once for each. A refused watch would be retried and logged.
type Probes struct {
	mu      sync.RWMutex
	results map[probeKey]Probe
}

type probeKey struct{ host, resource, namespace string }

// Probe is what a list showed when it was first tried.
type Probe struct{ Allowed, Found bool }

// Try lists at most one object with a label, or of any if that is empty. The label must be the same in each call.
func (p *Probes) Try(ctx context.Context, cluster *kube.Cluster, resource kube.Resource, namespace, label, value string) (Probe, error) {
	key := probeKey{cluster.Config.Host, resource.Resource, namespace}
	p.mu.RLock()
	probe, known := p.results[key]
	p.mu.RUnlock()
	if known {
		return probe, nil
	}
	request := cluster.REST.Get().AbsPath(resource.Path(namespace, "")).Param("limit", "1")
	if label != "" {
		request.Param("labelSelector", label+"="+value)
	}
	objs, err := listMetadata(kube.Optional(ctx), request)
	if err != nil && !apierrors.IsForbidden(err) && !apierrors.IsNotFound(err) {
		return probe, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.results == nil {
		p.results = map[probeKey]Probe{}
	}
	p.results[key] = Probe{Allowed: err == nil, Found: len(objs) > 0}
	return p.results[key], nil
}
