package membership

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"knative.dev/pkg/injection"

	"github.com/trimtab-dev/trimtab/pkg/controller"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

// Discovery is repeated with these delays while it fails or lags, and never otherwise.
const (
	firstRetry = 250 * time.Millisecond
	lastRetry  = time.Minute
)

// discoveryTimeout bounds a request of a client that takes no context, and so how long it can delay a shutdown.
const discoveryTimeout = 4 * time.Second

var (
	crdKind        = schema.GroupVersionKind{Group: "apiextensions.k8s.io", Version: "v1", Kind: "CustomResourceDefinition"}
	apiServiceKind = schema.GroupVersionKind{Group: "apiregistration.k8s.io", Version: "v1", Kind: "APIService"}
)

// discovered has neither field set before the first attempt.
type discovered struct {
	catalog *Catalog
	err     error
}

// discoverer keeps a catalog in step with the cluster.
type discoverer struct {
	client            discovery.DiscoveryInterface
	crds, apiServices watch.Lister[*unstructured.Unstructured]
	latest            *watch.Value[discovered]
	changed           chan struct{}
	// deleted holds the names of CRDs that are gone, while discovery may still list them.
	deleted sync.Map
}

func newDiscoverer(ctx context.Context) (*discoverer, error) {
	config := rest.CopyConfig(injection.GetConfig(ctx))
	config.Timeout = discoveryTimeout
	client, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return nil, fmt.Errorf("preparing discovery: %w", err)
	}
	d := &discoverer{
		client:      client,
		crds:        watch.For(ctx, watch.Unstructured(ctx, crdKind, watch.Transform("served", slimCRD))),
		apiServices: watch.For(ctx, watch.Unstructured(ctx, apiServiceKind, watch.Transform("served", slimAPIService))),
		latest:      watch.NewValue("the cluster's kinds", discovered{}),
		changed:     make(chan struct{}, 1),
	}
	d.crds.OnChange(func(before, after *unstructured.Unstructured) {
		if after == nil {
			d.deleted.Store(before.GetName(), true)
		}
		d.notify()
	})
	d.apiServices.OnChange(func(_, _ *unstructured.Unstructured) { d.notify() })
	return d, controller.Go(ctx, d.run)
}

func (d *discoverer) notify() {
	select {
	case d.changed <- struct{}{}:
	default:
	}
}

func (d *discoverer) run(ctx context.Context) {
	for delay := firstRetry; ctx.Err() == nil; {
		select {
		case <-d.changed: // The refresh below covers it.
		default:
		}
		var retry <-chan time.Time
		if !d.refresh(ctx) {
			retry = time.After(delay)
		}
		select {
		case <-d.changed:
			delay = firstRetry
		case <-retry:
			delay = min(2*delay, lastRetry)
		case <-ctx.Done():
		}
	}
}

// refresh publishes a catalog if it differs from the last, and reports whether only an event can change it.
func (d *discoverer) refresh(ctx context.Context) bool {
	last := d.latest.Get(ctx).catalog
	catalog, settled, err := d.discover(ctx)
	switch {
	case err != nil && last == nil:
		d.latest.Set(discovered{err: fmt.Errorf("discovering the cluster's kinds: %w", err)})
	case err == nil && !catalog.equal(last):
		d.latest.Set(discovered{catalog: catalog})
	}
	return settled
}

func (d *discoverer) discover(ctx context.Context) (catalog *Catalog, settled bool, err error) {
	groups, lists, err := d.client.ServerGroupsAndResources()
	failed, partial := discovery.GroupDiscoveryFailedErrorGroups(err)
	if err != nil && !partial {
		return nil, false, err
	}
	crds, err := d.crds.List(ctx, "", nil)
	if err != nil {
		return nil, false, err
	}
	apiServices, err := d.apiServices.List(ctx, "", nil)
	if err != nil {
		return nil, false, err
	}

	kinds := watchable(groups, lists)
	custom := d.overlay(kinds, crds)
	broken := map[string]bool{}
	for gv := range failed {
		broken[gv.Group] = !custom[gv.Group]
	}
	settled = len(failed) == 0
	for _, service := range apiServices {
		gv, external, available := readAPIService(service)
		listed := slices.ContainsFunc(lists, func(l *metav1.APIResourceList) bool { return l.GroupVersion == gv.String() })
		if external && !available {
			broken[gv.Group] = true
			maps.DeleteFunc(kinds, func(_ schema.GroupKind, k Kind) bool { return k.GroupVersion() == gv })
		}
		settled = settled && (listed || !external || !available)
	}
	// The metrics APIs are often down, and have nothing that could be a member.
	maps.DeleteFunc(broken, func(group string, is bool) bool { return !is || strings.HasSuffix(group, "metrics.k8s.io") })
	return newCatalog(kinds, slices.Sorted(maps.Keys(broken))), settled, nil
}

// overlay takes custom kinds from their CRDs, which discovery follows only after a delay that no event marks. It
// returns their groups.
func (d *discoverer) overlay(kinds map[schema.GroupKind]Kind, crds []*unstructured.Unstructured) map[string]bool {
	listed := map[string]schema.GroupKind{}
	for name, k := range kinds {
		listed[k.Resource().GroupResource().String()] = name
	}
	for crd := range d.deleted.Range {
		if name, ok := listed[crd.(string)]; ok {
			delete(kinds, name)
		} else {
			d.deleted.Delete(crd)
		}
	}
	groups := map[string]bool{}
	for _, crd := range crds {
		delete(kinds, listed[crd.GetName()])
	}
	for _, crd := range crds {
		if k, served := readCRD(crd); served {
			kinds[k.GroupKind()], groups[k.Group] = k, true
		}
	}
	return groups
}

// watchable returns each kind that can be listed and watched, in the version that its group prefers.
func watchable(groups []*metav1.APIGroup, lists []*metav1.APIResourceList) map[schema.GroupKind]Kind {
	byVersion := map[string][]metav1.APIResource{}
	for _, list := range lists {
		byVersion[list.GroupVersion] = list.APIResources
	}
	kinds := map[schema.GroupKind]Kind{}
	for _, group := range groups {
		for _, version := range append([]metav1.GroupVersionForDiscovery{group.PreferredVersion}, group.Versions...) {
			for _, r := range byVersion[version.GroupVersion] {
				name := schema.GroupKind{Group: group.Name, Kind: r.Kind}
				_, seen := kinds[name]
				if !seen && !strings.Contains(r.Name, "/") && slices.Contains(r.Verbs, "list") && slices.Contains(r.Verbs, "watch") {
					kinds[name] = Kind{name.WithVersion(version.Version), r.Name, r.Namespaced}
				}
			}
		}
	}
	return kinds
}
