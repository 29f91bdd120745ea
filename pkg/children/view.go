package children

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/cache"

	"github.com/trimtab-dev/trimtab/pkg/internal/caches"
	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
	"github.com/trimtab-dev/trimtab/pkg/internal/loop"
)

type viewKey struct {
	cluster *kube.Cluster
	kind    schema.GroupVersionKind
	// namespace is empty for all.
	namespace string
}

// view is the cache of a controller's children of one kind, and what has been worked out about each.
type view struct {
	cache *caches.Cache

	mu    sync.Mutex
	notes map[cache.ObjectName]note
}

// note only saves work: losing it costs no write.
type note struct {
	settled proof
	// health is that of the version healthAt.
	health   Health
	healthAt string
}

func (v *view) note(i id) note {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.notes[cache.NewObjectName(i.namespace, i.name)]
}

func (v *view) amend(i id, change func(*note)) {
	v.mu.Lock()
	defer v.mu.Unlock()
	name := cache.NewObjectName(i.namespace, i.name)
	n := v.notes[name]
	change(&n)
	v.notes[name] = n
}

// open returns a running view. A pinned one runs for good, and any other while a key reads it.
func (f *family) open(key viewKey, pinned bool) *view {
	f.mu.RLock()
	v := f.views[key]
	f.mu.RUnlock()
	if v != nil && !v.cache.Stopped() {
		return v
	}

	f.mu.Lock()
	defer f.mu.Unlock()
	maps.DeleteFunc(f.views, func(_ viewKey, v *view) bool { return v.cache.Stopped() })
	if v := f.views[key]; v != nil {
		return v
	}
	spec := &caches.Spec{
		Cluster: key.cluster, Kind: key.kind, Example: f.examples[key.kind], Labels: f.label, ManagedFields: true,
		TransformName: "children", Transform: f.slim,
	}
	if spec.Example == nil {
		spec.Example = &unstructured.Unstructured{}
	}
	if key.namespace != "" {
		spec.Namespaces = []string{key.namespace}
	}
	v = &view{cache: f.scope.Caches.Open(spec, pinned), notes: map[cache.ObjectName]note{}}
	v.cache.Subscribe(func(e caches.Event) {
		if e.New == nil {
			v.mu.Lock()
			defer v.mu.Unlock()
			delete(v.notes, cache.MetaObjectToName(e.Old))
		}
	})
	f.views[key] = v
	return v
}

// slim drops other managers' fields, and kubectl's copy of the object, which would put a Secret's data in its metadata.
func (f *family) slim(obj kube.Object) kube.Object {
	obj.SetManagedFields(f.entryOf(obj))
	if annotations := obj.GetAnnotations(); annotations[corev1.LastAppliedConfigAnnotation] != "" {
		delete(annotations, corev1.LastAppliedConfigAnnotation)
		obj.SetAnnotations(annotations)
	}
	return obj
}

// cached returns what has the owner's label in a place, and makes any change to that run the owner again. Credentials
// that may not watch a whole cluster watch the one namespace.
func (j *job) cached(ctx context.Context, p place) (*view, []kube.Object, error) {
	key := viewKey{cluster: j.conn, kind: p.kind}
	if j.narrow && j.cluster == "" {
		key.namespace = p.namespace
	}
	v, objs, err := j.read(ctx, key, p.namespace)
	if apierrors.IsForbidden(err) && key.namespace != p.namespace {
		key.namespace = p.namespace
		v, objs, err = j.read(ctx, key, p.namespace)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("watching %s: %w", p, redact(p.kind.GroupKind(), err))
	}
	return v, objs, nil
}

func (j *job) read(ctx context.Context, key viewKey, namespace string) (v *view, objs []kube.Object, err error) {
	for range 2 {
		if err := j.conn.Err(); err != nil {
			return nil, nil, err
		}
		v = j.open(key, false)
		if objs, err = caches.ListSelected[kube.Object](ctx, v.cache, loop.ReaderFrom(ctx), namespace, j.selector); !errors.Is(err, caches.ErrStopped) {
			break
		}
	}
	if meta.IsNoMatchError(err) {
		if _, unserved := j.conn.Resource(ctx, key.kind); unserved == nil {
			// The CRD has just come, and the cache is still pausing between attempts.
			j.scope.Host.Caches.Retry()
			err = kube.ErrStale
		}
	}
	return v, objs, err
}
