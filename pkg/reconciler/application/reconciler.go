package application

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/trimtab-dev/trimtab/internal/membership"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
)

type reconciler struct {
	finder *membership.Finder
}

// Reconcile reports what an Application selects. Every read is tracked, so a change to a member, to the cluster's kinds
// or to the ServiceAccount's rights runs it again.
func (r *reconciler) Reconcile(ctx context.Context, app *v1alpha1.Application) error {
	selector, err := membership.Selector(app.Spec.Selector.LabelSelector())
	if err != nil {
		markUnselected(&app.Status, err)
		return nil
	}
	catalog, err := r.finder.Catalog(ctx)
	if err != nil {
		return err
	}
	kinds, unusable := kindsOf(&app.Spec, catalog)
	found, err := r.finder.Find(ctx, catalog, queryOf(app, selector, kinds))
	if err != nil {
		return err
	}
	markMembers(&app.Status, selector, membership.WithoutDescendants(ctx, catalog, found.Members))
	markVisible(&app.Status, append(unusable, gapsOf(&app.Spec, catalog, found)...))
	return nil
}

// kindsOf returns the kinds to select from, and says which of those that the spec names cannot be used.
func kindsOf(spec *v1alpha1.ApplicationSpec, catalog *membership.Catalog) (kinds []membership.Kind, unusable []gap) {
	if len(spec.Kinds) == 0 {
		return slices.DeleteFunc(slices.Clone(catalog.Inferred), func(k membership.Kind) bool { return !k.Namespaced && !spec.ClusterScoped }), nil
	}
	for _, entry := range spec.Kinds {
		name := schema.GroupKind(entry)
		switch kind, served := catalog.Lookup(name); {
		case !served && slices.Contains(catalog.Broken, name.Group):
			unusable = append(unusable, gap{reasonUnavailable, membership.DescribeUnavailable(nil, name.String()), true})
		case !served:
			unusable = append(unusable, gap{reasonNotServed, notServed(name, catalog), true})
		case !kind.Namespaced && !spec.ClusterScoped:
			unusable = append(unusable, gap{reasonClusterScoped, fmt.Sprintf("%s is cluster-scoped: set spec.clusterScoped", name), true})
		case !slices.Contains(kinds, kind):
			kinds = append(kinds, kind)
		}
	}
	return kinds, unusable
}

func notServed(name schema.GroupKind, catalog *membership.Catalog) string {
	if meant, err := catalog.Index.Resolve(name.Group, name.Kind); err == nil {
		return fmt.Sprintf("the cluster does not serve %s: in spec.kinds, write {group: %q, kind: %s}", name, meant.Kind.Group, meant.Kind.Kind)
	}
	return fmt.Sprintf("the cluster does not serve %s: install its CustomResourceDefinition, or take it out of spec.kinds", name)
}

func queryOf(app *v1alpha1.Application, selector labels.Selector, kinds []membership.Kind) membership.Query {
	q := membership.Query{
		Self:           membership.Ref{GroupKind: membership.Application, Namespace: app.Namespace, Name: app.Name},
		ServiceAccount: app.Spec.ServiceAccountName, Selector: selector, Kinds: kinds, Namespaces: app.Spec.Namespaces,
	}
	if app.Status.ObservedGeneration == app.Generation {
		for _, m := range app.Status.Members {
			q.Known = append(q.Known, membership.Ref{GroupKind: schema.GroupKind{Group: m.Group, Kind: m.Kind}, Namespace: m.Namespace, Name: m.Name})
		}
	}
	return q
}
