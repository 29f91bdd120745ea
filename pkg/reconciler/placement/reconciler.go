package placement

import (
	"context"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/trimtab-dev/trimtab/internal/app/targets"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
	"github.com/trimtab-dev/trimtab/pkg/children"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

type placementReconciler struct {
	targets   watch.Lister[*v1alpha1.Target]
	resources watch.Lister[*v1alpha1.RemoteResource]
	bindings  watch.Lister[*v1alpha1.ApplicationBinding]
	ledger    *ledger
}

func (r *placementReconciler) Reconcile(ctx context.Context, p *v1alpha1.Placement) error {
	group, err := targets.Group(p)
	if err != nil {
		return reconciler.Permanent(fmt.Errorf("resourceSelector: %w", err))
	}
	members, err := r.resources.List(ctx, p.Namespace, group)
	if err != nil {
		return err
	}
	s, err := r.observe(ctx, p, members)
	if err != nil {
		return err
	}
	picks, err := r.ledger.decide(p, s)
	if err != nil {
		return err
	}
	announce(ctx, s, p.Status.Targets, picks)
	p.Status.Targets = picks
	markScheduled(p, s)
	markGroup(p, members)
	if wait := s.nextChange(picks); wait > 0 {
		return reconciler.RequeueAfter(wait)
	}
	return nil
}

// observe gathers all that the choice depends on, apart from the load.
func (r *placementReconciler) observe(ctx context.Context, p *v1alpha1.Placement, members []*v1alpha1.RemoteResource) (*situation, error) {
	selector := labels.Everything()
	if p.Spec.TargetSelector != nil {
		var err error
		if selector, err = metav1.LabelSelectorAsSelector(p.Spec.TargetSelector.LabelSelector()); err != nil {
			return nil, reconciler.Permanent(fmt.Errorf("targetSelector: %w", err))
		}
	}
	all, err := r.targets.List(ctx, p.Namespace, nil)
	if err != nil {
		return nil, err
	}
	s := &situation{placement: p, selector: selector, now: time.Now()}
	for _, target := range all {
		s.candidates = append(s.candidates, candidateOf(target, selector))
	}
	if s.held = s.named(p.Status.Targets); len(s.held) > 0 {
		return s, nil
	}

	// A Placement that was lost and created again must not move what it had placed.
	var occupied []string
	for _, member := range members {
		occupied = append(occupied, children.ClustersOf(member)...)
	}
	bindings, err := r.bindings.ListBy(ctx, byPlacement, p.Namespace, p.Name)
	for _, binding := range bindings {
		occupied = append(occupied, children.ClustersOf(binding)...)
	}
	s.held = slices.DeleteFunc(s.named(occupied), func(c candidate) bool { return !c.matches })
	return s, err
}

var byPlacement = watch.NewIndex("spec.placement", func(b *v1alpha1.ApplicationBinding) []string { return []string{b.Spec.Placement} })

func announce(ctx context.Context, s *situation, before, after []string) {
	if added := without(after, before); len(added) > 0 {
		reconciler.Eventf(ctx, "Picked", "Picked %s", targets.Few(added))
	}
	for _, name := range without(before, after) {
		switch found := s.named([]string{name}); {
		case len(found) == 0:
			reconciler.Warningf(ctx, "Dropped", "Dropped %s, which no longer exists", name)
		case !found[0].matches:
			reconciler.Eventf(ctx, "Dropped", "Dropped %s, which no longer matches", name)
		case s.failed(found[0]):
			reconciler.Warningf(ctx, "FailedOver", "Dropped %s, which has not been ready for %s", name, s.placement.Spec.FailoverAfter.Duration)
		default:
			reconciler.Eventf(ctx, "Dropped", "Dropped %s, since fewer are asked for", name)
		}
	}
}

func without(names, others []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(others, name) })
}
