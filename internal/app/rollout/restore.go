package rollout

import (
	"context"
	"encoding/json"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-dev/trimtab/internal/app/revision"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
)

// annotationHeldBack is on an owner whose desired snapshot has been rolled back, or is yet to be rolled out in full. It
// holds a [v1alpha1.RolledBack]. A backup keeps it where it drops the status.
const annotationHeldBack = "revisions.trimtab.dev/held-back"

func (p *Planner) annotate(ctx context.Context, owner metav1.Object, held v1alpha1.RolledBack) error {
	var value []byte
	if held.Candidate != held.Stable {
		value, _ = json.Marshal(held) // It holds only strings.
	}
	if err := revision.Annotate(ctx, p.client, owner, map[string]string{annotationHeldBack: string(value)}); err != nil {
		return fmt.Errorf("recording the stable revision: %w", err)
	}
	return nil
}

// restored returns an owner's Delivery. If a restore has emptied it, what was held back counts as rolled back: how far
// its rollout had come is lost, and it must not reach every cluster at once.
func restored(owner metav1.Object, delivery *v1alpha1.Delivery) *v1alpha1.Delivery {
	if delivery.RolledBack != nil || delivery.ObservedPlan != "" || running(delivery).Name != "" {
		return delivery
	}
	var held v1alpha1.RolledBack
	if json.Unmarshal([]byte(owner.GetAnnotations()[annotationHeldBack]), &held) != nil || held.Stable.Name == "" {
		return delivery
	}
	with := *delivery
	with.RolledBack = &held
	return &with
}
