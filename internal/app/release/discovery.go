package release

import (
	"maps"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
)

const requestTimeout = 35 * time.Second

// served is what a cluster's discovery said.
type served struct {
	kinds map[schema.GroupVersionKind]metav1.APIResource
	// apis is sorted.
	apis []string
}

// discover asks a cluster what it serves. A group that does not answer keeps the kinds that it had before, so that an
// outage of an aggregated API prunes nothing.
func discover(config *rest.Config, before *served) (*served, error) {
	client, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return nil, err
	}
	groups, lists, err := client.ServerGroupsAndResources()
	failed, partial := discovery.GroupDiscoveryFailedErrorGroups(err)
	if err != nil && !partial {
		return nil, err
	}
	s, apis := &served{kinds: map[schema.GroupVersionKind]metav1.APIResource{}}, map[string]bool{}
	for _, group := range groups {
		for _, version := range group.Versions {
			apis[version.GroupVersion] = true
		}
	}
	for version := range failed {
		apis[version.String()] = true
	}
	for _, list := range lists {
		for _, resource := range list.APIResources {
			if apis[list.GroupVersion+"/"+resource.Kind] = true; !strings.Contains(resource.Name, "/") {
				s.kinds[schema.FromAPIVersionAndKind(list.GroupVersion, resource.Kind)] = resource
			}
		}
	}
	if before != nil {
		for kind, resource := range before.kinds {
			if failed[kind.GroupVersion()] != nil {
				s.kinds[kind], apis[kind.GroupVersion().String()+"/"+kind.Kind] = resource, true
			}
		}
	}
	s.apis = slices.Sorted(maps.Keys(apis))
	return s, nil
}
