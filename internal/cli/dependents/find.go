// Package dependents finds objects among every kind that a cluster serves, and takes ownerReferences off them.
//
// Whatever keeps a search from being complete is reported. Every write is conditional on the version that was judged, and
// none hands an object to the garbage collector.
package dependents

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"
)

const (
	// PageSize is how many objects one request lists.
	PageSize = 500
	// Concurrency is how many requests are made at once.
	Concurrency = 8

	requestTimeout = time.Minute
)

// Kind is one that the cluster serves.
type Kind struct {
	Resource   schema.GroupVersionResource
	Name       string
	Namespaced bool
}

// Object is an object's metadata, as it was found.
type Object struct {
	metav1.ObjectMeta
	Kind Kind
}

// Ref names an object in a report.
type Ref struct {
	Group     string `json:"group,omitempty"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

// Ref returns the object's name.
func (o Object) Ref() Ref {
	return Ref{Group: o.Kind.Resource.Group, Kind: o.Kind.Name, Namespace: o.Namespace, Name: o.Name}
}

func (r Ref) String() string {
	kind := schema.GroupKind{Group: r.Group, Kind: r.Kind}.String()
	if r.Namespace == "" {
		return kind + " " + r.Name
	}
	return kind + " " + r.Namespace + "/" + r.Name
}

// Client searches one cluster.
type Client struct {
	// Config suits further clients of the same search.
	Config    *rest.Config
	Metadata  metadata.Interface
	Discovery discovery.DiscoveryInterface
}

// NewClient makes no request.
func NewClient(config *rest.Config) (c *Client, err error) {
	c = &Client{Config: rest.CopyConfig(config)}
	// Concurrency bounds the load. Listing every kind includes the deprecated ones.
	c.Config.QPS, c.Config.Timeout, c.Config.WarningHandler = -1, requestTimeout, rest.NoWarnings{}
	if c.Metadata, err = metadata.NewForConfig(c.Config); err != nil {
		return nil, err
	}
	c.Discovery, err = discovery.NewDiscoveryClientForConfig(c.Config)
	return c, err
}

// Discover returns the kinds of all groups but some. It leaves out read-only kinds, such as metrics: nothing can own or
// collect them.
func (c *Client) Discover(exceptGroups ...string) (kinds []Kind, problems []string) {
	lists, err := discovery.ServerPreferredResources(c.Discovery)
	if partial, ok := errors.AsType[*discovery.ErrGroupDiscoveryFailed](err); ok {
		for version, cause := range partial.Groups {
			if !slices.Contains(exceptGroups, version.Group) {
				problems = append(problems, fmt.Sprintf("cannot discover the kinds of %s: %v; see 'kubectl get apiservices'", version, cause))
			}
		}
	} else if err != nil {
		problems = append(problems, fmt.Sprintf("cannot discover the cluster's kinds: %v", err))
	}
	for _, list := range lists {
		version, err := schema.ParseGroupVersion(list.GroupVersion)
		if err != nil {
			problems = append(problems, fmt.Sprintf("cannot discover the kinds of %s: %v", list.GroupVersion, err))
			continue
		}
		for _, res := range list.APIResources {
			can := func(verb string) bool { return slices.Contains(res.Verbs, verb) }
			if can("list") && (can("patch") || can("update") || can("delete")) && !slices.Contains(exceptGroups, version.Group) {
				kinds = append(kinds, Kind{version.WithResource(res.Name), res.Kind, res.Namespaced})
			}
		}
	}
	return kinds, problems
}

// Find returns each matching object once, even if two groups serve it, as they do Events. A kind that may not be listed
// across the cluster is a problem, and is still searched in the fallback namespaces.
func (c *Client) Find(ctx context.Context, kinds []Kind, match func(Object) bool, fallback ...string) (all []Object, problems []string) {
	var (
		mu        sync.Mutex
		group     errgroup.Group
		forbidden []string
	)
	group.SetLimit(Concurrency)
	for _, k := range kinds {
		group.Go(func() error {
			found, err := c.list(ctx, k, metav1.NamespaceAll, match)
			if apierrors.IsForbidden(err) && k.Namespaced {
				for _, namespace := range fallback {
					local, _ := c.list(ctx, k, namespace, match)
					found = append(found, local...)
				}
			}
			mu.Lock()
			defer mu.Unlock()
			all = append(all, found...)
			if apierrors.IsForbidden(err) {
				forbidden = append(forbidden, k.Resource.GroupResource().String())
			} else if err != nil {
				problems = append(problems, fmt.Sprintf("cannot list %s: %v", k.Resource.GroupResource(), err))
			}
			return nil
		})
	}
	_ = group.Wait()
	if len(forbidden) > 0 {
		slices.Sort(forbidden)
		problems = append(problems, "forbidden to list across the cluster: "+strings.Join(forbidden, ", "))
	}
	slices.SortFunc(all, func(a, b Object) int { return strings.Compare(a.Kind.Resource.Group, b.Kind.Resource.Group) })
	seen := map[types.UID]bool{}
	return slices.DeleteFunc(all, func(o Object) bool {
		repeated := seen[o.UID] && o.UID != ""
		seen[o.UID] = true
		return repeated
	}), problems
}

// list holds one page at a time, and starts again if the server forgets its place.
func (c *Client) list(ctx context.Context, k Kind, namespace string, match func(Object) bool) (found []Object, err error) {
	err = retry.OnError(retry.DefaultRetry, apierrors.IsResourceExpired, func() error {
		found = nil
		for opts := (metav1.ListOptions{Limit: PageSize}); ; {
			page, err := c.Metadata.Resource(k.Resource).Namespace(namespace).List(ctx, opts)
			if err != nil {
				return err
			}
			for i := range page.Items {
				if o := (Object{page.Items[i].ObjectMeta, k}); match(o) {
					o.ManagedFields = nil
					found = append(found, o)
				}
			}
			if opts.Continue = page.Continue; opts.Continue == "" {
				return nil
			}
		}
	})
	return found, err
}
