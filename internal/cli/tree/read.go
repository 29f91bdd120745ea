package tree

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"
)

// Reader reads the Applications of one query. It is not for concurrent use.
type Reader struct {
	query     Query
	source    *source
	discovery discovery.DiscoveryInterface
	// mapper is as old as discovered, and is renewed when it lacks a kind.
	mapper     meta.RESTMapper
	discovered time.Time
}

// NewReader makes no request. With follow, whatever a Read used is watched, and
// the next Read asks the server only for what is new.
func NewReader(config *rest.Config, query Query, follow bool) (*Reader, error) {
	config = rest.CopyConfig(config)
	config.QPS, config.WarningHandler = -1, rest.NoWarnings{}
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	config.Timeout = requestTimeout
	kinds, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return nil, err
	}
	return &Reader{query: query, source: newSource(client, follow), discovery: kinds}, nil
}

// Close stops the watches.
func (r *Reader) Close() { r.source.close() }

// AwaitChange returns true once another Read may give a different view, and false when ctx ends.
func (r *Reader) AwaitChange(ctx context.Context) bool {
	select {
	case <-r.source.changed:
		return pause(ctx, gatherDelay)
	case <-ctx.Done():
		return false
	}
}

// Read returns the present view. For a query with a name it holds exactly one Application.
func (r *Reader) Read(ctx context.Context) (View, error) {
	defer r.source.dropUnused()
	roots, warnings, err := r.roots(ctx)
	if err != nil {
		return View{}, err
	}
	view := View{Applications: make([]Node, len(roots)), Warnings: warnings}
	walk := walk{Reader: r, roots: map[identity]*unstructured.Unstructured{}, lookups: map[request]bool{}}
	for i, obj := range roots {
		view.Applications[i] = describe(obj)
		walk.roots[view.Applications[i].identity()] = obj
	}
	slices.SortFunc(view.Applications, func(a, b Node) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Group, b.Group))
	})
	for i := range view.Applications {
		walk.expand(ctx, &view.Applications[i], map[identity]bool{}, 0)
	}
	omitted, err := r.attach(ctx, view.Applications)
	if err != nil {
		return View{}, err
	}
	walk.diagnose(ctx, view.Applications)
	view.Warnings = append(view.Warnings, omitted...)
	return view, nil
}

// roots tolerates a kind that is absent or forbidden. Any other failure could hide an unready Application.
func (r *Reader) roots(ctx context.Context) (roots []*unstructured.Unstructured, warnings []string, err error) {
	var forbidden []error
	readable := false
	for _, resource := range []schema.GroupVersionResource{trimtabApps, sigApps} {
		if r.query.Group != "" && r.query.Group != resource.Group {
			continue
		}
		found, err := r.source.fetch(ctx, request{resource: resource, namespace: r.query.Namespace, name: r.query.Name})
		switch {
		case len(found) > 0:
			roots, readable = append(roots, found...), true
		case err != nil && !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err):
			return nil, nil, fmt.Errorf("reading %s: %w", resource.GroupResource(), err)
		case err != nil && r.absent(resource):
		case apierrors.IsForbidden(err):
			forbidden = append(forbidden, err)
			warnings = append(warnings, fmt.Sprintf("Applications of %s are left out: %v", resource.Group, err))
		default:
			readable = true
		}
	}
	name := r.query.Name
	switch {
	case !readable && len(forbidden) > 0:
		err = errors.Join(forbidden...)
	case !readable:
		err = fmt.Errorf("the cluster serves no Applications of %s; install the CRD from config/", cmp.Or(r.query.Group, "trimtab.dev or app.k8s.io"))
	case name != "" && len(roots) == 0:
		err = errors.Join(fmt.Errorf("no Application %q %s", name, r.query.Scope()), errors.Join(forbidden...))
	case name != "" && len(roots) > 1:
		err = fmt.Errorf("%q is ambiguous %s: write trimtab.dev/%s or app.k8s.io/%s", name, r.query.Scope(), name, name)
	}
	return roots, warnings, err
}

// absent asks discovery, because a kind that does not exist is also forbidden to most users.
func (r *Reader) absent(resource schema.GroupVersionResource) bool {
	list, err := r.discovery.ServerResourcesForGroupVersion(resource.GroupVersion().String())
	if err != nil {
		return apierrors.IsNotFound(err)
	}
	for _, served := range list.APIResources {
		if served.Name == resource.Resource {
			return false
		}
	}
	return true
}

func (r *Reader) mapping(kind schema.GroupKind) (*meta.RESTMapping, error) {
	if r.mapper != nil {
		if mapping, err := r.mapper.RESTMapping(kind); err == nil || time.Since(r.discovered) < refusedDelay {
			return mapping, err
		}
	}
	// Whatever discovery fails to give is reported as a kind that the mapper lacks.
	groups, _ := restmapper.GetAPIGroupResources(r.discovery)
	r.mapper, r.discovered = restmapper.NewDiscoveryRESTMapper(groups), time.Now()
	return r.mapper.RESTMapping(kind)
}
