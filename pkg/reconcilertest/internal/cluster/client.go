package cluster

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/rest"

	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
)

// ErrNotServed is the error of a request for a kind that the cluster lacks.
var ErrNotServed = errors.New("the cluster does not serve the kind")

// Client makes the harness's own requests, to which no fault applies.
type Client struct {
	*Cluster
	// Config builds further clients.
	Config func() *rest.Config
	// Manager is the field manager of its writes.
	Manager string
	rest    func() (*rest.RESTClient, error)
}

// NewClient returns a client that connects on first use.
func NewClient(c *Cluster, manager string, config func() *rest.Config) *Client {
	return &Client{c, config, manager, sync.OnceValues(func() (*rest.RESTClient, error) {
		config := config()
		client, err := rest.HTTPClientFor(config)
		if err != nil {
			return nil, err
		}
		return kube.JSONClient(config, client)
	})}
}

// Admin returns an administrator's client for the row. With a user it impersonates that, as one of system:masters.
func (s *Set) Admin(cluster, user string, groups ...string) *Client {
	c := s.Get(cluster)
	return NewClient(c, RowClient, func() *rest.Config {
		config := s.Connect(c, RowClient)
		if user != "" {
			config.Impersonate = rest.ImpersonationConfig{UserName: user, Groups: append(slices.Clone(groups), "system:masters")}
		}
		return config
	})
}

// Patch is the body of a PATCH.
type Patch struct {
	Type types.PatchType
	Data []byte
}

// Send is Do with the reply decoded.
func (c *Client) Send(ctx context.Context, method string, obj *object, subresource string, p *Patch) (*object, error) {
	body, err := c.Do(ctx, method, obj, subresource, p)
	if err != nil {
		return nil, err
	}
	reply := &object{}
	return reply, kjson.Unmarshal(body, &reply.Object)
}

// Do makes a request about an object. A POST or PUT sends the object itself.
func (c *Client) Do(ctx context.Context, method string, obj *object, subresource string, p *Patch) ([]byte, error) {
	kind := obj.GroupVersionKind()
	resource, ok := c.Mapping(kind)
	if !ok {
		return nil, fmt.Errorf("%w %s in %s", ErrNotServed, kind.Kind, kind.GroupVersion())
	}
	client, err := c.rest()
	if err != nil {
		return nil, err
	}
	name := obj.GetName()
	if method == http.MethodPost {
		name = ""
	} else if name == "" {
		return nil, fmt.Errorf("the %s has no name", obj.GetKind())
	}
	request := client.Verb(method).AbsPath(resource.Path(cmp.Or(obj.GetNamespace(), "default"), name), subresource).MaxRetries(0)
	switch method {
	case http.MethodPost, http.MethodPut:
		data, err := json.Marshal(obj.Object)
		if err != nil {
			return nil, err
		}
		p = &Patch{types.PatchType(runtime.ContentTypeJSON), data}
	case http.MethodDelete:
		request.Body([]byte(`{"gracePeriodSeconds":0,"propagationPolicy":"Background"}`)).SetHeader("Content-Type", runtime.ContentTypeJSON)
	}
	if p != nil {
		request.Body(p.Data).SetHeader("Content-Type", string(p.Type)).Param("fieldManager", c.Manager).Param("fieldValidation", "Strict")
	}
	return kube.Body(ctx, request)
}

// Find returns nil for an object that does not exist.
func (c *Client) Find(ctx context.Context, obj *object) (*object, error) {
	// A name that no path can hold is left to the client to refuse.
	if server, name := c.Server, obj.GetName(); server != nil && name != "" && len(rest.IsValidPathSegmentName(name)) == 0 {
		if live, ok := server.Get(obj.GroupVersionKind(), cmp.Or(obj.GetNamespace(), "default"), name); ok {
			return live, nil
		}
	}
	live, err := c.Send(ctx, http.MethodGet, obj, "", nil)
	if apierrors.IsNotFound(err) || errors.Is(err, ErrNotServed) {
		return nil, nil
	}
	return live, err
}

// List returns the objects of a kind, and none for a kind that is not served.
func (c *Client) List(ctx context.Context, kind schema.GroupVersionKind, namespace string) ([]*object, error) {
	resource, ok := c.Mapping(kind)
	if !ok {
		return nil, nil
	}
	return c.ListAt(ctx, resource.Path(namespace, ""))
}

// ListAt returns the objects at a collection's path.
func (c *Client) ListAt(ctx context.Context, path string) ([]*object, error) {
	client, err := c.rest()
	if err != nil {
		return nil, err
	}
	body, err := kube.Body(ctx, client.Get().AbsPath(path))
	if err != nil {
		return nil, err
	}
	var list unstructured.UnstructuredList
	err = list.UnmarshalJSON(body)
	items := make([]*object, len(list.Items))
	for i := range items {
		items[i] = &list.Items[i]
	}
	return items, err
}
