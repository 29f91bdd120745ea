package caches

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/tools/cache"

	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
)

const liveListPage = 2000

// liveList asks the server what an informer should hold: one object, or with no name a whole namespace. It lists,
// because that is the one permission that an informer is sure to have.
type liveList struct {
	part *part
	name cache.ObjectName
}

func (q liveList) covers(name cache.ObjectName) bool {
	return q.name == name || q.name.Name == "" && (q.name.Namespace == "" || q.name.Namespace == name.Namespace)
}

// run returns what the informer has yet to show.
func (q liveList) run(ctx context.Context) ([]expectation, error) {
	at, cluster := q.part.location.Load(), q.part.cache.cluster
	client, err := metadata.NewForConfigAndClient(cluster.Config, cluster.HTTP)
	if err != nil {
		return nil, err
	}
	selector := at.fields
	if q.name.Name != "" {
		selector = fields.OneTermEqualSelector(metav1.ObjectNameField, q.name.Name)
		if !at.fields.Empty() {
			selector = fields.AndSelectors(at.fields, selector)
		}
	}
	options := metav1.ListOptions{LabelSelector: at.labels.String(), FieldSelector: selector.String(), Limit: liveListPage}

	var expected []expectation
	listed := map[cache.ObjectName]bool{}
	for {
		page, err := client.Resource(at.resource).Namespace(q.name.Namespace).List(ctx, options)
		if apierrors.IsForbidden(err) || apierrors.IsNotFound(err) {
			return nil, nil // A cache that is refused fails its reads, so nobody acts on what it holds.
		}
		if err != nil {
			return nil, err
		}
		for i := range page.Items {
			item := &page.Items[i]
			e := expectation{part: q.part, name: cache.MetaObjectToName(item), effect: kube.Stored, version: item.ResourceVersion, selected: true}
			listed[e.name] = true
			if !e.met() {
				expected = append(expected, e)
			}
		}
		if page.Continue == "" {
			return append(expected, q.leftovers(listed, page.ResourceVersion)...), nil
		}
		options.Continue = page.Continue
	}
}

// leftovers expects the cached objects that the server no longer lists to go.
func (q liveList) leftovers(listed map[cache.ObjectName]bool, version string) []expectation {
	var expected []expectation
	check := func(obj kube.Object) {
		if name := cache.MetaObjectToName(obj); !listed[name] && q.covers(name) {
			expected = append(expected, expectation{part: q.part, name: name, effect: kube.Gone, uid: obj.GetUID(), version: version})
		}
	}
	if q.name.Name == "" {
		for _, item := range q.part.candidates(q.name.Namespace, shape{}) {
			check(item.(kube.Object))
		}
	} else if obj, ok := q.part.lookup(q.name); ok {
		check(obj)
	}
	return expected
}
