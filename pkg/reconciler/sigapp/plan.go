package sigapp

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-dev/trimtab/internal/app/access"
	"github.com/trimtab-dev/trimtab/internal/app/membership"
)

// maxReviewsByName bounds how many components are asked about one by one, where their kind as a whole is denied.
const maxReviewsByName = 100

// plan is the references to change, and what stands in the way of others.
type plan struct {
	adoptions, releases []edit
	// denied are the resources that the namespace may not delete, and unpatchable those that the controller may not patch.
	denied, unpatchable []string
	// unwatchable are the kinds on which references cannot be looked for.
	unwatchable []membership.Kind
	// held are the objects that keep a reference because they would be collected without it.
	held []string
}

func (r *reconciler) plan(ctx context.Context, s selection, components []membership.Member) (*plan, error) {
	p := &plan{}
	if err := r.planAdoptions(ctx, s, components, p); err != nil {
		return p, err
	}
	return p, r.planReleases(ctx, s, p)
}

func (r *reconciler) planAdoptions(ctx context.Context, s selection, components []membership.Member, p *plan) error {
	author, reviews := access.Account{Namespace: s.app.Namespace, Name: serviceAccount}, 0
	trusted := slices.Contains(r.adoptNamespaces, s.app.Namespace)
	for _, m := range components {
		if !s.mayAdopt(m) {
			continue
		}
		e := editOf(s, m, adopted(m.Object.GetOwnerReferences(), s.app))
		deletion := access.Action{Verb: "delete", Resource: e.resource.GroupResource(), Namespace: m.Namespace}
		allowed, err := trusted, error(nil)
		if !allowed {
			allowed, err = r.reviewer.May(ctx, author, deletion)
		}
		if err == nil && !allowed && reviews < maxReviewsByName {
			deletion.Name, reviews = m.Name, reviews+1
			allowed, err = r.reviewer.May(ctx, author, deletion)
		}
		switch {
		case err != nil:
		case !allowed:
			p.denied = appendNew(p.denied, deletion.Resource.String())
		case !owns(s.app, m.Object):
			p.adoptions, err = r.appendPermitted(ctx, p, p.adoptions, e)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// planReleases starts from the references that exist, so it finds those left by an earlier spec or another controller.
func (r *reconciler) planReleases(ctx context.Context, s selection, p *plan) error {
	owned, unwatchable, err := membership.Owned(ctx, s.catalog, s.app)
	if err != nil {
		return err
	}
	p.unwatchable = unwatchable
	for _, m := range owned {
		refs := m.Object.GetOwnerReferences()
		kept := slices.DeleteFunc(slices.Clone(refs), func(ref metav1.OwnerReference) bool { return !s.keeps(m, ref) })
		switch {
		case len(kept) == len(refs):
		case !membership.Collectable(ctx, s.catalog, m.Namespace, kept):
			if p.releases, err = r.appendPermitted(ctx, p, p.releases, editOf(s, m, kept)); err != nil {
				return err
			}
		case m.Namespace == s.app.Namespace:
			p.held = append(p.held, m.String())
		}
	}
	return nil
}

// appendPermitted asks first, so that a missing role costs one review and not a refused patch for each object and run.
func (r *reconciler) appendPermitted(ctx context.Context, p *plan, edits []edit, e edit) ([]edit, error) {
	patch := access.Action{Verb: "patch", Resource: e.resource.GroupResource(), Namespace: e.Namespace}
	allowed, err := r.reviewer.May(ctx, access.Account{}, patch)
	if allowed {
		return append(edits, e), nil
	}
	if err == nil && !e.foreign {
		p.unpatchable = appendNew(p.unpatchable, patch.Resource.String())
	}
	return edits, err
}
