package sigapp

import (
	"context"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/trimtab-dev/trimtab/internal/app/access"
	"github.com/trimtab-dev/trimtab/internal/app/componentkind"
	"github.com/trimtab-dev/trimtab/internal/app/membership"
	"github.com/trimtab-dev/trimtab/pkg/apis/app/v1beta1"
)

// serviceAccount stands for an Application's author, since this API cannot name one.
const serviceAccount = "default"

type reconciler struct {
	finder          *membership.Finder
	reviewer        *access.Reviewer
	editor          editor
	adoptNamespaces []string
}

// Reconcile reports an Application's components, and brings their references to it in line with addOwnerRef.
func (r *reconciler) Reconcile(ctx context.Context, app *v1beta1.Application) error {
	catalog, err := r.finder.Catalog(ctx)
	if err != nil {
		return markUndecided(app, err)
	}
	s := selectionOf(app, catalog)
	found, err := r.finder.Find(ctx, catalog, s.query())
	if err != nil {
		return markUndecided(app, err)
	}
	markComponents(s, found)

	p, err := r.plan(ctx, s, found.Members)
	if err == nil {
		err = errors.Join(r.editor.release(ctx, p.releases), r.editor.adopt(ctx, app, p.adoptions))
	}
	markAdopted(s, p, err)
	return err
}

// selection is what an Application's spec means in one cluster.
type selection struct {
	app     *v1beta1.Application
	catalog *membership.Catalog
	// selector is nil if it is unusable, and unusable says why.
	selector labels.Selector
	unusable error
	kinds    []membership.Kind
	// adoptable has an entry for each of kinds.
	adoptable map[schema.GroupKind]bool
	// unresolved describes the entries that mean no one kind, and broken names the groups that could not be asked.
	unresolved, broken []string
}

func selectionOf(app *v1beta1.Application, catalog *membership.Catalog) selection {
	s := selection{app: app, catalog: catalog, adoptable: map[schema.GroupKind]bool{}}
	s.selector, s.unusable = membership.Selector(app.Spec.Selector)
	for _, entry := range app.Spec.ComponentKinds {
		meant, err := catalog.Index.Resolve(entry.Group, entry.Kind)
		switch group := componentkind.Group(entry.Group); {
		case err != nil && slices.Contains(catalog.Broken, group):
			s.broken = appendNew(s.broken, group)
		case err != nil:
			s.unresolved = appendNew(s.unresolved, membership.Clip(err.Error()))
		default:
			kind, _ := catalog.Lookup(meant.Kind.GroupKind)
			s.kinds = appendNew(s.kinds, kind)
			// What could not be found again to be released is not adopted.
			s.adoptable[kind.GroupKind()] = s.adoptable[kind.GroupKind()] || meant.Adoptable && membership.Ownable(kind)
		}
	}
	return s
}

func (s selection) query() membership.Query {
	q := membership.Query{
		Self:           membership.Ref{GroupKind: membership.SIGApplication, Namespace: s.app.Namespace, Name: s.app.Name},
		ServiceAccount: serviceAccount, Selector: s.selector,
	}
	if s.selector == nil {
		return q
	}
	q.Kinds = s.kinds
	if s.app.Status.ObservedGeneration == s.app.Generation {
		for _, c := range s.app.Status.Components {
			q.Known = append(q.Known, membership.Ref{GroupKind: schema.GroupKind{Group: c.Group, Kind: c.Kind}, Namespace: s.app.Namespace, Name: c.Name})
		}
	}
	return q
}

func appendNew[T comparable](list []T, item T) []T {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}
