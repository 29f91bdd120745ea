package instance

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/trimtab-dev/trimtab/internal/app/targets"
	"github.com/trimtab-dev/trimtab/internal/render"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
	"github.com/trimtab-dev/trimtab/pkg/children"
)

// listed returns what the plan has for a cluster.
func (r *run) listed(ctx context.Context, s site, entry v1alpha1.ClusterDelivery) (*listing, error) {
	stable, err := r.render(ctx, s, entry.Snapshot.Name)
	if err != nil {
		return nil, err
	}
	var candidate []render.Component
	keepUnlisted := false
	if entry.Canary.Name != "" {
		if candidate, err = r.render(ctx, s, entry.Canary.Name); err != nil {
			if waiting, _ := interrupted(err); waiting || !r.plan.Draining(s.name) {
				return nil, err
			}
			// A candidate that no longer renders must still lose its requests, and its canary stays until it has.
			candidate, keepUnlisted = nil, true
		}
	}
	var existing []*unstructured.Unstructured
	if entry.Canary.Name != "" {
		live, err := s.set.Peek(ctx, r.Owner, children.HoldMatching(nil))
		if err != nil && !targets.Failed(err) {
			return nil, err
		}
		for _, child := range live {
			existing = append(existing, asUnstructured(child))
		}
	}
	components, err := r.plan.Arrange(s.name, stable, candidate, existing)
	if err != nil {
		return nil, err
	}
	if r.plan.Provisional(r.Delivery.Desired) {
		l := newListing(components, entry.FinishedJobs)
		l.keepUnlisted = true
		live, err := s.set.Peek(ctx, r.Owner, l.entries()...)
		if err != nil && !targets.Failed(err) {
			return nil, err
		}
		// The sync meets the same failure, and explains it.
		keepUnlisted = keepUnlisted || err != nil && live == nil
		l.fill(live)
		components = append(components, storage(l.unlisted))
	}
	l := newListing(components, entry.FinishedJobs)
	l.keepUnlisted = keepUnlisted
	return l, nil
}

// storage holds those of the items whose pruning would take a volume along.
func storage(items []*item) render.Component {
	held := render.Component{Retiring: true}
	for _, it := range items {
		kind := it.child.Kind
		if kind.Group == corev1.GroupName && (kind.Kind == "PersistentVolumeClaim" || kind.Kind == "PersistentVolume" || kind.Kind == "Namespace") {
			u := &unstructured.Unstructured{}
			u.SetGroupVersionKind(kind)
			u.SetNamespace(it.child.Namespace)
			u.SetName(it.child.Name)
			held.Objects = append(held.Objects, render.Object{Manifest: u})
		}
	}
	return held
}
