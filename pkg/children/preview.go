package children

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/trimtab-dev/trimtab/pkg/children/internal/apply"
	"github.com/trimtab-dev/trimtab/pkg/children/internal/client"
	"github.com/trimtab-dev/trimtab/pkg/children/internal/inventory"
	"github.com/trimtab-dev/trimtab/pkg/children/internal/ownership"
	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
)

// Preview looks at one set of a controller from outside it, for tools such as a diff. It reads from the server with the
// permissions of Config, and stores nothing.
type Preview struct {
	// Config reaches the cluster that has the children.
	Config *rest.Config
	// Controller and Set are their names. Cluster is what the owner calls that cluster, and is empty for its own.
	Controller, Set, Cluster string
	// ServiceAccount, as NAMESPACE/NAME, is impersonated wherever [Set.As] would have it. Config must be allowed to.
	ServiceAccount string
}

// noUID stands in for that of an owner that does not exist yet.
const noUID = "00000000-0000-0000-0000-000000000000"

// Children returns the live children in the places that the owner's inventory has. That leaves out the kinds that were
// given to [NewSet]. Each is Unlisted, with the outcome that it would have if nothing were listed.
func (p Preview) Children(ctx context.Context, owner reconciler.Object) (Live, error) {
	return p.Plan(ctx, owner)
}

// Plan is [Set.Plan] with a dry run of each write, so that it also tells of conflicts, refusals and replacements, and
// sets [Child.Result]. Those are outcomes: the error is for what could not be read. owner is the live one, or has no UID
// if it has yet to be created.
func (p Preview) Plan(ctx context.Context, owner reconciler.Object, objs ...reconciler.Object) (Live, error) {
	s, err := p.open(owner)
	if err != nil {
		return nil, err
	}
	defer s.client.Cluster.Close()
	l, err := s.list(ctx, objs)
	if err != nil {
		return nil, err
	}
	results := make([]kube.Object, len(l.items))
	for _, containers := range []bool{true, false} {
		for i, it := range l.items {
			if it.IsContainer() == containers {
				results[i] = l.dryRun(ctx, it)
			}
		}
	}
	live, err := l.plannedResult(ctx)
	for i, result := range results {
		live[i].Result = result
	}
	if p.ServiceAccount != "" {
		l.dryRunPrunes(ctx, live)
	}
	return live, errors.Join(append(l.scanErrors(), err)...)
}

// dryRunPrunes gives the outcome Forbidden to each child that would be pruned, if the server would refuse that.
func (l *listing) dryRunPrunes(ctx context.Context, live Live) {
	for _, left := range l.leftovers() {
		i := slices.IndexFunc(live, func(c Child) bool {
			return c.Outcome == Pruned && c.Object != nil && c.Object.GetUID() == left.Object.GetUID()
		})
		if i < 0 {
			continue
		}
		if _, err := l.client.Delete(ctx, left.Child, metav1.DeletePropagationBackground); apierrors.IsForbidden(err) {
			live[i].Outcome, live[i].Err = Forbidden, describe(err)
		}
	}
}

func (p Preview) open(owner reconciler.Object) (*session, error) {
	kind, err := kube.KindOf(owner)
	if err != nil {
		return nil, err
	}
	entries, err := inventory.Parse(owner.GetAnnotations()[ownership.InventoryPrefix+p.Controller])
	if err != nil {
		return nil, fmt.Errorf("reading the inventory of %s: %w", owner.GetName(), err)
	}
	cluster, err := kube.NewCluster(p.Cluster, p.Config, func(string, string, int) {})
	if err != nil {
		return nil, err
	}
	s := &session{def: &definition{name: p.Set}, client: client.Client{Cluster: cluster, Manager: p.Controller, Account: p.ServiceAccount, DryRun: true}}
	if i := slices.IndexFunc(entries, func(e inventory.Entry) bool { return e.Is(p.Set, p.Cluster) }); i >= 0 {
		s.entry = entries[i]
	}
	s.Scope = ownership.Scope{
		Owner:      &ownership.Owner{Kind: kind, Namespace: owner.GetNamespace(), Name: owner.GetName(), UID: cmp.Or(owner.GetUID(), noUID)},
		Controller: p.Controller, Set: p.Set, Cluster: p.Cluster, Account: s.entry.Account, Label: OwnerLabel(p.Controller),
	}
	return s, nil
}

// dryRun gives an item its outcome, and returns the object as it would be stored, if the server can tell.
func (l *listing) dryRun(ctx context.Context, it *item) kube.Object {
	newContainer := func(other *item) bool {
		return other.outcome == Created && (other.Contains(it.Ref) || other.defines(it))
	}
	if !it.held && it.live == nil && slices.ContainsFunc(l.items, newContainer) {
		it.outcome, it.err = Created, nil
	}
	if it.outcome != "" {
		return nil
	}
	before := it.live
	r := l.applier().Apply(ctx, &it.Desired, apply.Known{Live: before})
	if l.take(it, &r); r.Adopted {
		before = client.Trim(l.Controller, r.Foreign)
	}
	if it.live = before; it.outcome != Created && it.outcome != Updated {
		return nil
	}
	return r.Live
}
