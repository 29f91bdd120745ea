package application

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/trimtab-dev/trimtab/internal/app/definition"
	"github.com/trimtab-dev/trimtab/internal/app/delivery"
	"github.com/trimtab-dev/trimtab/internal/app/membership"
	"github.com/trimtab-dev/trimtab/internal/app/revision"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

type reconciler struct {
	definitions *definition.Resolver
	revisions   *revision.Store
	deliverer   *delivery.Deliverer
	bindings    watch.Lister[*v1alpha1.ApplicationBinding]
	finder      *membership.Finder
}

// Reconcile runs an Application's components, and reports on them, its bindings and what it selects. Every read is
// tracked, so a change to a definition, a member, the cluster's kinds or the ServiceAccount's permissions queues it again.
func (r *reconciler) Reconcile(ctx context.Context, app *v1alpha1.Application) error {
	defer delivery.Summarize(&app.Status.Status)
	bindings, err := r.bindingsOf(ctx, app)
	if err != nil {
		return err
	}
	delivered, retry := r.deliver(ctx, app, bindings)
	if !delivered.Known {
		return retry
	}
	found, err := r.find(ctx, app, append(delivered.Members, asMembers(app, bindings)...))
	if err != nil {
		return errors.Join(retry, err)
	}
	markMembers(app, found)
	markVisible(&app.Status, found.gaps)
	return retry
}

// findings are an Application's members, and what kept it from finding more.
type findings struct {
	members []membership.Member
	// selector is nil if it cannot be used, and unusable says why.
	selector labels.Selector
	unusable error
	gaps     []gap
}

// find adds what an Application selects to the members that it has anyway.
func (r *reconciler) find(ctx context.Context, app *v1alpha1.Application, own []membership.Member) (findings, error) {
	selector, unusable := membership.Selector(app.Spec.Selector.LabelSelector())
	if unusable != nil {
		return findings{members: own, unusable: unusable}, nil //nolint:nilerr // It is reported in a condition.
	}
	catalog, err := r.finder.Catalog(ctx)
	if err != nil {
		return findings{}, err
	}
	kinds, gaps := kindsOf(&app.Spec, catalog)
	found, err := r.finder.Find(ctx, catalog, queryOf(app, selector, kinds))
	if err != nil {
		return findings{}, err
	}
	counted := make(map[membership.Ref]bool, len(own))
	for _, m := range own {
		counted[m.Ref] = true
	}
	selected := slices.DeleteFunc(found.Members, func(m membership.Member) bool { return counted[m.Ref] })
	return findings{
		members:  membership.WithoutDescendants(ctx, catalog, append(selected, own...)),
		selector: selector, gaps: append(gaps, gapsOf(&app.Spec, catalog, found)...),
	}, nil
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
		Inferred: len(app.Spec.Kinds) == 0,
	}
	if app.Status.ObservedGeneration == app.Generation {
		for _, m := range app.Status.Members {
			q.Known = append(q.Known, membership.FromStatus(m).Ref)
		}
	}
	return q
}
