package tree

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
)

const (
	requestTimeout = 30 * time.Second
	pageSize       = 500
	// gatherDelay makes one view of a burst of events.
	gatherDelay = 50 * time.Millisecond
	// A broken watch is replaced after brokenDelay. What is absent or forbidden is asked for again after refusedDelay.
	brokenDelay  = time.Second
	refusedDelay = 10 * time.Second
)

// request asks for one object or, without a name, for all.
type request struct {
	resource        schema.GroupVersionResource
	namespace, name string
	// labels and fields narrow a request for all.
	labels, fields string
}

func (r request) options() metav1.ListOptions {
	if r.name == "" {
		return metav1.ListOptions{LabelSelector: r.labels, FieldSelector: r.fields}
	}
	return metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("metadata.name", r.name).String()}
}

type answer struct {
	objects map[types.UID]*unstructured.Unstructured
	err     error
	used    bool
	stop    context.CancelFunc
}

// source remembers answers and, when following, keeps them true. Unlike an
// informer, it returns a refusal to the caller rather than logging it.
type source struct {
	client   dynamic.Interface
	follow   bool
	changed  chan struct{}
	watchers sync.WaitGroup

	mu      sync.Mutex
	answers map[request]*answer
}

func newSource(client dynamic.Interface, follow bool) *source {
	return &source{client: client, follow: follow, changed: make(chan struct{}, 1), answers: map[request]*answer{}}
}

func (s *source) fetch(ctx context.Context, req request) ([]*unstructured.Unstructured, error) {
	s.mu.Lock()
	a := s.answers[req]
	s.mu.Unlock()
	if a == nil {
		a = s.ask(ctx, req)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	a.used = true
	return slices.Collect(maps.Values(a.objects)), a.err
}

func (s *source) ask(ctx context.Context, req request) *answer {
	a := &answer{objects: map[types.UID]*unstructured.Unstructured{}}
	ctx, a.stop = context.WithCancel(ctx)
	var version string
	if version, a.err = s.load(ctx, req, a); a.err != nil {
		clear(a.objects)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.answers[req] = a
	if s.follow {
		s.watchers.Go(func() { s.keep(ctx, req, a, version) })
	}
	return a
}

// load returns the version to watch from, if there is one.
func (s *source) load(ctx context.Context, req request, a *answer) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	client, opts := s.client.Resource(req.resource).Namespace(req.namespace), req.options()
	for opts.Limit = pageSize; req.name == "" || s.follow; {
		page, err := client.List(ctx, opts)
		if req.name != "" && apierrors.IsForbidden(err) {
			break
		} else if err != nil {
			return "", err
		}
		for i := range page.Items {
			a.put(&page.Items[i])
		}
		if opts.Continue = page.GetContinue(); opts.Continue == "" {
			return page.GetResourceVersion(), nil
		}
	}
	obj, err := client.Get(ctx, req.name, metav1.GetOptions{})
	if err == nil {
		a.put(obj)
	}
	return "", err
}

func (a *answer) put(obj *unstructured.Unstructured) {
	obj.SetManagedFields(nil)
	a.objects[obj.GetUID()] = obj
}

// keep updates an answer for as long as it can, and then forgets it, so that it is asked for again.
func (s *source) keep(ctx context.Context, req request, a *answer, version string) {
	err, delay := a.err, brokenDelay
	if version != "" {
		err = s.watch(ctx, req, a, version)
	}
	if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
		delay = refusedDelay
	}
	if pause(ctx, delay) {
		s.update(func() {
			if a.stop(); s.answers[req] == a {
				delete(s.answers, req)
			}
		})
	}
}

func (s *source) watch(ctx context.Context, req request, a *answer, version string) error {
	opts := req.options()
	opts.ResourceVersion = version
	watcher, err := s.client.Resource(req.resource).Namespace(req.namespace).Watch(ctx, opts)
	if err != nil {
		return err
	}
	defer watcher.Stop()
	for event := range watcher.ResultChan() {
		obj, ok := event.Object.(*unstructured.Unstructured)
		switch {
		case !ok || event.Type == watch.Error:
			return apierrors.FromObject(event.Object)
		case event.Type == watch.Deleted:
			s.update(func() { delete(a.objects, obj.GetUID()) })
		default:
			s.update(func() { a.put(obj) })
		}
	}
	return nil
}

func (s *source) update(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
	select {
	case s.changed <- struct{}{}:
	default:
	}
}

// dropUnused forgets what has not been fetched since it was last called.
func (s *source) dropUnused() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for req, a := range s.answers {
		if !a.used {
			a.stop()
			delete(s.answers, req)
		}
		a.used = false
	}
}

func (s *source) close() {
	s.mu.Lock()
	for _, a := range s.answers {
		a.stop()
	}
	s.mu.Unlock()
	s.watchers.Wait()
}

// pause reports whether the time passed before ctx ended.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
