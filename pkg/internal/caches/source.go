package caches

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
)

// source lists and watches one namespace for a cache that the registry made.
type source struct {
	part      *part
	namespace string
	// made is kept for as long as the kind is served at the same place.
	made atomic.Pointer[madeClient]
}

type madeClient struct {
	cache.ListerWatcherWithContext
	resource schema.GroupVersionResource
}

func (s *source) listWatch() *cache.ListWatch {
	return &cache.ListWatch{ListWithContextFunc: s.list, WatchFuncWithContext: s.watch}
}

func (s *source) list(_ context.Context, options metav1.ListOptions) (runtime.Object, error) {
	// The informer passes a context that never ends.
	return s.page(s.part.context(), s.narrow(options))
}

func (s *source) narrow(options metav1.ListOptions) metav1.ListOptions {
	spec := s.part.cache.spec
	options.LabelSelector, options.FieldSelector = spec.Labels, spec.Fields
	return options
}

func (s *source) page(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
	client, err := s.client(ctx)
	if err != nil {
		return nil, err
	}
	list, err := client.ListWithContext(ctx, options)
	if err != nil && s.part.cache.cluster.Name != "" && undecodable(err) {
		// The decoder quotes the reply, and whatever answers at a tenant's address may be no API server.
		return nil, errNotAList
	}
	return list, err
}

// undecodable reports whether an error is neither a refusal nor the connection's.
func undecodable(err error) bool {
	return !errors.As(err, new(apierrors.APIStatus)) && !errors.As(err, new(net.Error)) &&
		!errors.As(err, new(*http.MaxBytesError)) && !errors.Is(err, context.Canceled) && !errors.Is(err, io.ErrUnexpectedEOF)
}

func (s *source) watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	client, err := s.client(ctx)
	if err != nil {
		return nil, err
	}
	return client.WatchWithContext(ctx, s.narrow(options))
}

// client waits until the kind is served.
func (s *source) client(ctx context.Context) (cache.ListerWatcherWithContext, error) {
	c := s.part.cache
	for attempt := 0; ; attempt++ {
		resource, err := c.cluster.Resource(ctx, c.spec.Kind)
		if err == nil && !resource.Namespaced && s.namespace != "" {
			err = fmt.Errorf("%s is cluster-scoped, so its cache cannot be limited to namespaces", c.spec.Kind.Kind)
		}
		if err == nil {
			c.setScope(resource.Namespaced)
			return s.clientFor(resource.GroupVersionResource)
		}
		if ctx.Err() == nil {
			s.part.setProblem(err)
		}
		if err := s.part.Pause(ctx, attempt); err != nil {
			return nil, err
		}
	}
}

func (s *source) clientFor(resource schema.GroupVersionResource) (cache.ListerWatcherWithContext, error) {
	if made := s.made.Load(); made != nil && made.resource == resource {
		return made, nil
	}
	client, err := s.newClient(resource)
	if err == nil {
		s.made.Store(&madeClient{client, resource})
	}
	return client, err
}

func (s *source) newClient(resource schema.GroupVersionResource) (cache.ListerWatcherWithContext, error) {
	cluster, spec := s.part.cache.cluster, s.part.cache.spec
	switch spec.Example.(type) {
	case *metav1.PartialObjectMetadata:
		client, err := metadata.NewForConfigAndClient(cluster.Config, cluster.HTTP)
		if err != nil {
			return nil, err
		}
		return listWatch(client.Resource(resource).Namespace(s.namespace)), nil
	case *unstructured.Unstructured:
		client, err := dynamic.NewForConfigAndClient(cluster.Config, cluster.HTTP)
		if err != nil {
			return nil, err
		}
		return listWatch(client.Resource(resource).Namespace(s.namespace)), nil
	}
	if !kube.BuiltIn(spec.Example) {
		return customListWatch(cluster.REST, kube.Resource{GroupVersionResource: resource, Namespaced: true}.Path(s.namespace, ""), spec.Example), nil
	}
	client, err := builtInClient(cluster, spec.Kind.GroupVersion())
	if err != nil {
		return nil, err
	}
	return cache.NewFilteredListWatchFromClient(client, resource.Resource, s.namespace, func(*metav1.ListOptions) {}), nil
}

func listWatch[L runtime.Object](client interface {
	List(context.Context, metav1.ListOptions) (L, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
},
) *cache.ListWatch {
	return &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			return client.List(ctx, options)
		},
		WatchFuncWithContext: client.Watch,
	}
}

// builtInClient asks for protobuf.
func builtInClient(cluster *kube.Cluster, gv schema.GroupVersion) (*rest.RESTClient, error) {
	config := rest.CopyConfig(cluster.Config)
	config.ContentConfig = rest.ContentConfig{GroupVersion: &gv, NegotiatedSerializer: scheme.Codecs.WithoutConversion(), AcceptContentTypes: kube.AcceptProtobuf}
	if config.APIPath = "/apis"; gv.Group == "" {
		config.APIPath = "/api"
	}
	return rest.RESTClientForConfigAndClient(config, cluster.HTTP)
}
