package caches

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/tools/cache"

	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
)

const (
	surveyPage = 2000
	// surveyGather is how long a shared survey waits for company: a replica gains its buckets one after another.
	surveyGather  = 50 * time.Millisecond
	surveyTimeout = time.Minute
)

// survey asks the server what an informer should hold: one object, or with no name a whole namespace. It lists,
// because that is the one permission that an informer is sure to have.
type survey struct {
	part *part
	name cache.ObjectName
	// shared lets others who ask about the whole informer at about the same time use one list.
	shared bool
}

// sharedSurvey answers all who asked before it started.
type sharedSurvey struct {
	done     chan struct{}
	expected []expectation
	err      error
}

// join returns a survey that has not started yet. At most one runs at a time.
func (s survey) join(ctx context.Context) *sharedSurvey {
	p, c := s.part, s.part.cache
	c.mu.Lock()
	defer c.mu.Unlock()
	if p.nextSurvey != nil {
		return p.nextSurvey
	}
	next, last := &sharedSurvey{done: make(chan struct{})}, p.lastSurvey
	p.nextSurvey, p.lastSurvey = next, next
	go func() {
		defer close(next.done)
		if last != nil {
			<-last.done
		}
		time.Sleep(surveyGather)
		c.mu.Lock()
		p.nextSurvey = nil
		c.mu.Unlock()
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), surveyTimeout)
		defer cancel()
		defer context.AfterFunc(c.ctx, cancel)()
		next.expected, next.err = s.run(ctx)
	}()
	return next
}

// ask turns what is unsure into expectations, trying until ctx ends.
func (b *Barrier) ask(ctx context.Context) error {
	joined := make([]*sharedSurvey, len(b.unsure))
	for i, s := range b.unsure {
		if s.shared {
			joined[i] = s.join(ctx)
		}
	}
	for i, s := range b.unsure {
		if shared := joined[i]; shared != nil {
			select {
			case <-shared.done:
			case <-ctx.Done():
				return ctx.Err()
			}
			if b.expected = append(b.expected, shared.expected...); shared.err == nil {
				continue
			}
		}
		for attempt := 0; !s.part.cache.Stopped(); attempt++ {
			expected, err := s.run(ctx)
			// A cache that is refused fails its reads, so nobody acts on what it holds.
			if err == nil || apierrors.IsForbidden(err) || apierrors.IsNotFound(err) {
				b.expected = append(b.expected, expected...)
				break
			}
			if err := s.part.Pause(ctx, attempt); err != nil {
				return err
			}
		}
	}
	b.unsure = nil
	return nil
}

func (s survey) run(ctx context.Context) ([]expectation, error) {
	at, cluster := s.part.location.Load(), s.part.cache.cluster
	client, err := metadata.NewForConfigAndClient(cluster.Config, cluster.HTTP)
	if err != nil {
		return nil, err
	}
	selector := at.fields
	if s.name.Name != "" {
		if selector = fields.OneTermEqualSelector(metav1.ObjectNameField, s.name.Name); !at.fields.Empty() {
			selector = fields.AndSelectors(at.fields, selector)
		}
	}
	options := metav1.ListOptions{LabelSelector: at.labels.String(), FieldSelector: selector.String(), Limit: surveyPage}

	var expected []expectation
	listed := map[cache.ObjectName]bool{}
	for {
		page, err := client.Resource(at.resource).Namespace(s.name.Namespace).List(ctx, options)
		if err != nil {
			return nil, err
		}
		for i := range page.Items {
			item := &page.Items[i]
			e := expectation{part: s.part, name: cache.MetaObjectToName(item), effect: kube.Stored, version: item.ResourceVersion, selected: true}
			if listed[e.name] = true; !e.met() {
				expected = append(expected, e)
			}
		}
		if options.Continue = page.Continue; options.Continue == "" {
			return append(expected, s.leftovers(listed, page.ResourceVersion)...), nil
		}
	}
}

// leftovers expects the cached objects that the server no longer lists to go.
func (s survey) leftovers(listed map[cache.ObjectName]bool, version string) []expectation {
	var expected []expectation
	check := func(obj kube.Object) {
		if name := cache.MetaObjectToName(obj); !listed[name] && (s.name.Namespace == "" || name.Namespace == s.name.Namespace) {
			expected = append(expected, expectation{part: s.part, name: name, effect: kube.Gone, uid: obj.GetUID(), version: version})
		}
	}
	if s.name.Name == "" {
		for _, item := range s.part.candidates(s.name.Namespace, shape{}) {
			check(item.(kube.Object))
		}
	} else if obj, ok := s.part.lookup(s.name); ok {
		check(obj)
	}
	return expected
}
