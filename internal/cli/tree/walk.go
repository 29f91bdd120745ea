package tree

import (
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/trimtab-dev/trimtab/pkg/health"
)

const (
	maxDepth = 8
	// maxNested and maxLookups bound one view: the members of nested Applications, and the objects read singly.
	maxNested  = 10_000
	maxLookups = 200
)

var (
	errMissing = errors.New("it no longer exists")
	errLookups = fmt.Errorf("only %d members are looked up", maxLookups)
)

// walk is the state of one Read.
type walk struct {
	*Reader
	roots     map[identity]*unstructured.Unstructured
	lookups   map[request]bool
	nested    int
	diagnosed int
}

// expand completes an Application's members. In seen, which covers one tree, the ancestors are true.
func (w *walk) expand(ctx context.Context, app *Node, seen map[identity]bool, depth int) {
	seen[app.identity()] = true
	defer func() { seen[app.identity()] = false }()
	// Sorting first spends the lookups on what is not ready.
	slices.SortStableFunc(app.Members, func(a, b Node) int { return rank(a) - rank(b) })
	for i := range app.Members {
		member := &app.Members[i]
		if app.Group == sigApps.Group {
			w.explain(ctx, member, app.Namespace)
		}
		if resource, ok := member.applicationResource(); ok && !member.remote() {
			w.descend(ctx, member, resource, seen, depth+1)
		}
	}
}

func rank(n Node) int {
	if n.Status == health.Ready {
		return 1
	}
	return 0
}

func (w *walk) descend(ctx context.Context, member *Node, resource schema.GroupVersionResource, seen map[identity]bool, depth int) {
	switch ancestor, repeated := seen[member.identity()]; {
	case ancestor:
		member.Collapsed = "a cycle"
	case repeated:
		member.Collapsed = "shown above"
	case depth > maxDepth:
		member.Collapsed = fmt.Sprintf("more than %d levels deep", maxDepth)
	case w.nested >= maxNested:
		member.Collapsed = fmt.Sprintf("more than %d nested members", maxNested)
	default:
		obj, err := w.lookUp(ctx, member, resource)
		if err != nil {
			member.Collapsed = err.Error()
			return
		}
		made := *member
		*member = describe(obj)
		member.Component, member.Cluster = made.Component, made.Cluster
		w.nested += len(member.Members)
		w.expand(ctx, member, seen, depth)
	}
}

// explain adds what an app.k8s.io status does not record: a component's namespace, and why it is not ready.
func (w *walk) explain(ctx context.Context, member *Node, namespace string) {
	mapping, err := w.mapping(schema.GroupKind{Group: member.Group, Kind: member.Kind})
	if err != nil || mapping.Scope.Name() == meta.RESTScopeNameNamespace {
		member.Namespace = namespace
	}
	if member.Status == health.Ready {
		return
	}
	var obj *unstructured.Unstructured
	if err == nil {
		obj, err = w.lookUp(ctx, member, mapping.Resource)
	}
	switch result := health.Of(obj); {
	case errors.Is(err, errMissing):
		member.Message = err.Error()
	case err != nil:
		member.Message = "reason unknown: " + err.Error()
	case result.Ready():
		member.Message = "ready now, but the Application's status does not say so yet"
	default:
		member.Status, member.Message = result.Status, result.Message
	}
}

func (w *walk) lookUp(ctx context.Context, member *Node, resource schema.GroupVersionResource) (*unstructured.Unstructured, error) {
	if obj := w.roots[member.identity()]; obj != nil {
		return obj, nil
	}
	req := request{resource: resource, namespace: member.Namespace, name: member.Name}
	switch {
	case member.Name == "":
		return nil, errors.New("the status gives it no name")
	case len(w.lookups) >= maxLookups && !w.lookups[req]:
		return nil, errLookups
	}
	w.lookups[req] = true
	found, err := w.source.fetch(ctx, req)
	switch {
	case apierrors.IsForbidden(err):
		return nil, errors.New("you may not read it")
	case err != nil && !apierrors.IsNotFound(err):
		return nil, err
	case len(found) == 0:
		return nil, errMissing
	}
	return found[0], nil
}
