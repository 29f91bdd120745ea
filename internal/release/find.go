package release

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/util/retry"
)

const (
	pageSize    = 500
	concurrency = 8
)

type kind struct {
	resource   schema.GroupVersionResource
	name       string
	namespaced bool
}

// dependent is an object that refers to one of the owners.
type dependent struct {
	kind            kind
	namespace, name string
	uid             types.UID
	version         string
	references      []metav1.OwnerReference
}

func newDependent(k kind, obj *metav1.PartialObjectMetadata) dependent {
	return dependent{k, obj.Namespace, obj.Name, obj.UID, obj.ResourceVersion, obj.OwnerReferences}
}

func (d dependent) object() Object {
	return Object{Group: d.kind.resource.Group, Kind: d.kind.name, Namespace: d.namespace, Name: d.name}
}

// discover leaves out read-only kinds, such as metrics: nothing can own or collect them.
func (r *releaser) discover() (kinds []kind, problems []string) {
	lists, err := discovery.ServerPreferredResources(r.discovery)
	if partial, ok := errors.AsType[*discovery.ErrGroupDiscoveryFailed](err); ok {
		for version, cause := range partial.Groups {
			problems = append(problems, fmt.Sprintf("cannot discover the kinds of %s: %v; see 'kubectl get apiservices'", version, cause))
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
			if can("list") && (can("patch") || can("update") || can("delete")) {
				kinds = append(kinds, kind{version.WithResource(res.Name), res.Kind, res.Namespaced})
			}
		}
	}
	return kinds, problems
}

// find returns each dependent once, even if two groups serve it, as they do Events.
func (r *releaser) find(ctx context.Context, kinds []kind) (all []dependent, problems []string) {
	var (
		mu        sync.Mutex
		group     errgroup.Group
		forbidden []string
	)
	group.SetLimit(concurrency)
	for _, k := range kinds {
		group.Go(func() error {
			found, err := r.list(ctx, k, metav1.NamespaceAll)
			if apierrors.IsForbidden(err) && k.namespaced {
				// That proves nothing, but frees what a namespace's administrator can reach.
				for _, namespace := range r.namespaces() {
					local, _ := r.list(ctx, k, namespace)
					found = append(found, local...)
				}
			}
			mu.Lock()
			defer mu.Unlock()
			all = append(all, found...)
			if apierrors.IsForbidden(err) {
				forbidden = append(forbidden, k.resource.GroupResource().String())
			} else if err != nil {
				problems = append(problems, fmt.Sprintf("cannot list %s: %v", k.resource.GroupResource(), err))
			}
			return nil
		})
	}
	_ = group.Wait()
	if len(forbidden) > 0 {
		slices.Sort(forbidden)
		problems = append(problems, "forbidden to list across the cluster: "+strings.Join(forbidden, ", "))
	}
	slices.SortFunc(all, func(a, b dependent) int { return strings.Compare(a.kind.resource.Group, b.kind.resource.Group) })
	seen := map[types.UID]bool{}
	return slices.DeleteFunc(all, func(d dependent) bool {
		repeated := seen[d.uid] && d.uid != ""
		seen[d.uid] = true
		return repeated
	}), problems
}

// list holds one page at a time, and starts again if the server forgets its place.
func (r *releaser) list(ctx context.Context, k kind, namespace string) (found []dependent, err error) {
	err = retry.OnError(retry.DefaultRetry, apierrors.IsResourceExpired, func() error {
		found = nil
		for opts := (metav1.ListOptions{Limit: pageSize}); ; {
			page, err := r.metadata.Resource(k.resource).Namespace(namespace).List(ctx, opts)
			if err != nil {
				return err
			}
			for i := range page.Items {
				if slices.ContainsFunc(page.Items[i].OwnerReferences, r.chosen) {
					found = append(found, newDependent(k, &page.Items[i]))
				}
			}
			if opts.Continue = page.Continue; opts.Continue == "" {
				return nil
			}
		}
	})
	return found, err
}

// chosen goes by UID, as the garbage collector does: a name may be another Application's.
func (r *releaser) chosen(ref metav1.OwnerReference) bool { return r.owners[ref.UID] != nil }
