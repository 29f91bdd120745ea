package targets

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
	"github.com/trimtab-dev/trimtab/pkg/message"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

// Placed is where an owner's children belong. The zero value is "in no other cluster".
type Placed struct {
	// Targets are those picked, sorted by name.
	Targets []Target
	// Undecided, if not empty, says why there is no choice to follow. What is delivered must then stay where it is.
	Undecided string
}

// Target is a cluster, as its Target's status has it.
type Target struct {
	Name string
	// Version is such as v1.36.3, and stays while the cluster does not answer.
	Version string
	Ready   bool
	// Cluster is the connection. It is set only for [Work.Sync].
	Cluster *watch.Cluster

	missing, terminating bool
}

// Placed is a tracked read of a Placement's choice. One that is missing, has yet to see its spec, or has found no
// Target is Undecided.
func (p *Pool) Placed(ctx context.Context, namespace, placement string) (Placed, error) {
	found, err := p.placements.Get(ctx, namespace, placement)
	switch {
	case apierrors.IsNotFound(err):
		return Placed{Undecided: fmt.Sprintf("Placement %s does not exist", placement)}, nil
	case err != nil:
		return Placed{}, err
	case found.Status.ObservedGeneration < found.Generation || len(found.Status.Targets) == 0:
		why := fmt.Sprintf("Placement %s has yet to pick its Targets", placement)
		if c := found.Status.GetCondition(v1alpha1.ConditionScheduled); c.IsFalse() && found.Status.ObservedGeneration == found.Generation {
			why = fmt.Sprintf("Placement %s has picked no Target: %s", placement, c.Message)
		}
		return Placed{Undecided: why}, nil
	}
	picked, err := p.Lookup(ctx, namespace, found.Status.Targets)
	return Placed{Targets: picked}, err
}

// Lookup is a tracked read of Targets by name. One that does not exist is not Ready.
func (p *Pool) Lookup(ctx context.Context, namespace string, names []string) ([]Target, error) {
	all := make([]Target, len(names))
	for i, name := range names {
		switch found, err := p.targets.Get(ctx, namespace, name); {
		case apierrors.IsNotFound(err):
			all[i] = Target{Name: name, missing: true}
		case err != nil:
			return nil, err
		default:
			all[i] = Target{Name: name, Version: found.Status.Version, Ready: IsReady(found), terminating: found.DeletionTimestamp != nil}
		}
	}
	return all, nil
}

// Group returns the selector of a Placement's RemoteResources. One that is missing, empty or invalid matches none.
func Group(placement *v1alpha1.Placement) (labels.Selector, error) {
	selector, err := metav1.LabelSelectorAsSelector(placement.Spec.ResourceSelector.LabelSelector())
	if err != nil || selector.Empty() {
		return labels.Nothing(), err
	}
	return selector, nil
}

// Few joins the first five items for a message, and counts the rest.
func Few(items []string) string { return message.Join(items, ", ", 5) }
