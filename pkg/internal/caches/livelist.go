package caches

import (
	"context"

	"go.uber.org/zap"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/tools/cache"

	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
)

const liveListPage = 2000

// liveList asks the server what an informer should hold: the children of an owner, one object, or with neither a whole
// namespace. It lists, because that is the one permission that an informer is sure to have.
type liveList struct {
	part *part
	name cache.ObjectName
	// owner is a UID.
	owner string
}

func (q liveList) covers(e *expectation) bool {
	if q.owner != "" {
		return q.owner == e.owner
	}
	return q.name == e.name || q.name.Name == "" && (q.name.Namespace == "" || q.name.Namespace == e.name.Namespace)
}

// listRequest is one list that a batch sends.
type listRequest struct {
	part *part
	name cache.ObjectName
	// owners, if there are any, narrow it to their children.
	owners []string
}

func (q listRequest) options() (metav1.ListOptions, error) {
	at := q.part.location.Load()
	byField, byLabel := at.fields, at.labels
	if q.name.Name != "" {
		byField = fields.OneTermEqualSelector(metav1.ObjectNameField, q.name.Name)
		if !at.fields.Empty() {
			byField = fields.AndSelectors(at.fields, byField)
		}
	}
	if len(q.owners) > 0 {
		owned, err := labels.NewRequirement(q.part.cache.sharding.Label, selection.In, q.owners)
		if err != nil {
			return metav1.ListOptions{}, err
		}
		byLabel = byLabel.Add(*owned)
	}
	return metav1.ListOptions{LabelSelector: byLabel.String(), FieldSelector: byField.String(), Limit: liveListPage}, nil
}

// run returns what the informer has yet to show. It also fills the stubs that should be held, and those of the asked owners.
func (q listRequest) run(ctx context.Context, asked sets.Set[string]) ([]expectation, error) {
	p, c := q.part, q.part.cache
	options, err := q.options()
	if err != nil {
		return nil, err
	}
	filling := p.store.hasStubs()
	var expected []expectation
	listed := map[cache.ObjectName]bool{}
	check := func(item runtime.Object) error {
		obj := item.(kube.Object)
		e := expectation{
			part: p, name: cache.MetaObjectToName(obj), owner: c.sharding.ownerUID(obj),
			effect: kube.Stored, version: obj.GetResourceVersion(), selected: true,
		}
		listed[e.name] = true
		// Checked first: once the watch has passed an object, it is either held or a stub.
		if !e.met() {
			expected = append(expected, e)
		}
		if filling {
			p.store.fill(obj, asked.Has(e.owner))
		}
		return nil
	}
	for {
		page, err := q.page(ctx, options, filling)
		switch {
		case err != nil && filling:
			if !c.Stopped() {
				c.registry.outages.Do(func() {
					c.registry.log.Warn("Cannot list the objects of a bucket; trying until it works", zap.String("watch", c.Name()), zap.Error(err))
				})
			}
			return nil, err
		case apierrors.IsForbidden(err) || apierrors.IsNotFound(err):
			return nil, nil // A cache that is refused fails its reads, so nobody acts on what it holds.
		case err != nil:
			return nil, err
		}
		list, err := meta.ListAccessor(page)
		if err != nil {
			return nil, err
		}
		each := meta.EachListItem
		if filling {
			each = meta.EachListItemWithAlloc // Or one held object would keep its whole page alive.
		}
		if err := each(page, check); err != nil {
			return nil, err
		}
		if options.Continue = list.GetContinue(); options.Continue == "" {
			return append(expected, q.leftovers(listed, list.GetResourceVersion())...), nil
		}
	}
}

// page has whole objects, or only their metadata.
func (q listRequest) page(ctx context.Context, options metav1.ListOptions, whole bool) (runtime.Object, error) {
	if whole {
		return q.part.source.page(ctx, options)
	}
	cluster := q.part.cache.cluster
	client, err := metadata.NewForConfigAndClient(cluster.Config, cluster.HTTP)
	if err != nil {
		return nil, err
	}
	return client.Resource(q.part.location.Load().resource).Namespace(q.name.Namespace).List(ctx, options)
}

// leftovers expects the cached objects that the server no longer lists to go.
func (q listRequest) leftovers(listed map[cache.ObjectName]bool, version string) []expectation {
	p := q.part
	var expected []expectation
	check := func(obj kube.Object) {
		name := cache.MetaObjectToName(obj)
		if !listed[name] && (q.name.Namespace == "" || q.name.Namespace == name.Namespace) {
			expected = append(expected, expectation{
				part: p, name: name, owner: p.cache.sharding.ownerUID(obj), effect: kube.Gone, uid: obj.GetUID(), version: version,
			})
		}
	}
	if q.name.Name != "" {
		if obj, ok := p.lookup(q.name); ok {
			check(obj)
		}
		return expected
	}
	owners := sets.New(q.owners...)
	for _, item := range p.candidates(q.name.Namespace, shape{}) {
		if obj := item.(kube.Object); len(owners) == 0 || !listed[cache.MetaObjectToName(obj)] && owners.Has(p.cache.sharding.ownerUID(obj)) {
			check(obj)
		}
	}
	return expected
}
