package children

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"github.com/trimtab-dev/trimtab/pkg/children/internal/apply"
	"github.com/trimtab-dev/trimtab/pkg/children/internal/client"
	"github.com/trimtab-dev/trimtab/pkg/children/internal/inventory"
	"github.com/trimtab-dev/trimtab/pkg/children/internal/ownership"
	"github.com/trimtab-dev/trimtab/pkg/health"
	"github.com/trimtab-dev/trimtab/pkg/internal/caches"
	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
	"github.com/trimtab-dev/trimtab/pkg/internal/loop"
)

// view is the cache of a controller's children of one kind, and what has been worked out about each. A nil view has no notes.
type view struct {
	cache *caches.Cache

	mu    sync.Mutex
	notes map[cache.ObjectName]*note
}

// note only saves work: losing it costs no write. It never changes once a view has it.
type note struct {
	settled apply.Proof
	health  health.Result
	checked healthCheck
}

// healthCheck is all that a child's health depends on.
type healthCheck struct {
	version    string
	rules      *definition
	omitCounts bool
}

var noNote = &note{}

func (v *view) note(id ownership.ID) *note {
	if v == nil {
		return noNote
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	return cmp.Or(v.notes[cache.NewObjectName(id.Namespace, id.Name)], noNote)
}

func (v *view) amend(id ownership.ID, change func(*note)) {
	if v == nil {
		return
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	name := cache.NewObjectName(id.Namespace, id.Name)
	n := *cmp.Or(v.notes[name], noNote)
	change(&n)
	v.notes[name] = &n
}

// dropEvicted keeps the notes of the children that the cache still holds, in a new map since one does not shrink.
func (v *view) dropEvicted(c *caches.Cache) {
	v.mu.Lock()
	defer v.mu.Unlock()
	kept := map[cache.ObjectName]*note{}
	for name, n := range v.notes {
		if _, held := c.Lookup(name.Namespace, name.Name); held {
			kept[name] = n
		}
	}
	v.notes = kept
}

func ownerKey(child kube.Object) (loop.Key, bool) {
	owner, ok := ownership.OwnerOf(child)
	return loop.Key{Namespace: owner.Namespace, Name: owner.Name}, ok
}

type viewKey struct {
	cluster *kube.Cluster
	kind    schema.GroupVersionKind
	// namespace is empty for all.
	namespace string
	// foreign is set for the names and versions of all objects of the kind, in place of the controller's children.
	foreign bool
}

// views are those of one controller.
type views struct {
	group *setGroup
	// narrow is set in a process that may watch only namespace by namespace.
	narrow bool

	mu  sync.RWMutex
	all map[viewKey]*view
}

// open returns a running view. A pinned one runs for good, and any other while a key reads it.
func (vs *views) open(key viewKey, pinned bool) *view {
	vs.mu.RLock()
	v := vs.all[key]
	vs.mu.RUnlock()
	if v != nil && !v.cache.Stopped() {
		return v
	}

	vs.mu.Lock()
	defer vs.mu.Unlock()
	if v := vs.all[key]; v != nil && !v.cache.Stopped() {
		return v
	}
	v = &view{notes: map[cache.ObjectName]*note{}}
	spec := vs.spec(key)
	if !key.foreign {
		spec.Children = &caches.Children{Label: vs.group.label, Owner: ownerKey, Evicted: v.dropEvicted}
	}
	v.cache = vs.group.scope.Caches.Open(spec, pinned)
	if !key.foreign {
		v.cache.Subscribe(func(e caches.Event) {
			if key.kind.GroupKind() == ownership.Job {
				vs.group.owners.observeJob(e)
			}
			if e.New == nil {
				v.mu.Lock()
				defer v.mu.Unlock()
				delete(v.notes, cache.MetaObjectToName(e.Old))
			}
		})
	}
	put(&vs.all, key, v)
	v.cache.AfterStop(vs.dropStopped)
	return v
}

func (vs *views) dropStopped() {
	vs.mu.Lock()
	defer vs.mu.Unlock()
	maps.DeleteFunc(vs.all, func(_ viewKey, v *view) bool { return v.cache.Stopped() })
}

func (vs *views) spec(key viewKey) *caches.Spec {
	g := vs.group
	spec := &caches.Spec{Cluster: key.cluster, Kind: key.kind, Example: g.types[key.kind]}
	if key.namespace != "" {
		spec.Namespaces = []string{key.namespace}
	}
	if key.foreign {
		// The cache restores the name and the version.
		spec.Example, spec.TransformName = &metav1.PartialObjectMetadata{}, "children/foreign"
		spec.Transform = func(kube.Object) kube.Object { return &metav1.PartialObjectMetadata{} }
		return spec
	}
	spec.Labels, spec.ManagedFields, spec.TransformName = g.label, true, "children"
	spec.Transform = func(obj kube.Object) kube.Object { return client.Trim(g.scope.Name, obj) }
	if spec.Example == nil {
		spec.Example = &unstructured.Unstructured{}
	}
	return spec
}

// read calls f with the view of a place. Credentials that may not watch a whole cluster watch the one namespace.
func (vs *views) read(ctx context.Context, cluster *kube.Cluster, p inventory.Place, foreign bool, f func(*view) error) error {
	key := viewKey{cluster: cluster, kind: p.Kind, foreign: foreign}
	if vs.narrow && cluster == vs.group.scope.Host.Cluster {
		key.namespace = p.Namespace
	}
	err := vs.readView(ctx, key, f)
	if apierrors.IsForbidden(err) && key.namespace != p.Namespace {
		key.namespace = p.Namespace
		err = vs.readView(ctx, key, f)
	}
	return err
}

func (vs *views) readView(ctx context.Context, key viewKey, f func(*view) error) (err error) {
	for range 2 {
		if err := key.cluster.Err(); err != nil {
			return err
		}
		if err = f(vs.open(key, false)); !errors.Is(err, caches.ErrStopped) {
			break
		}
	}
	if meta.IsNoMatchError(err) {
		if _, unserved := key.cluster.Resource(ctx, key.kind); unserved == nil {
			// The CRD has just come, and the cache is still pausing between attempts.
			vs.group.scope.Host.Caches.Retry()
			err = kube.ErrStale
		}
	}
	return err
}

// list returns what has an owner's label in a place, and has any change to that reconcile the owner again.
func (vs *views) list(ctx context.Context, cluster *kube.Cluster, p inventory.Place, owner types.UID) (from *view, objs []kube.Object, err error) {
	err = vs.read(ctx, cluster, p, false, func(v *view) (err error) {
		from = v
		objs, err = v.cache.ChildrenOf(ctx, loop.ReaderFrom(ctx), p.Namespace, owner)
		return err
	})
	if err != nil {
		return nil, nil, describe(fmt.Errorf("watching %s: %w", p, client.Redact(p.Kind.GroupKind(), err)))
	}
	return from, objs, nil
}

// follow has the owner reconciled again when an object changes that is not among its children, and returns the
// object's version if it knows it. However many objects are followed, it takes one watch for each kind.
func (vs *views) follow(ctx context.Context, cluster *kube.Cluster, d *apply.Desired) (version string) {
	// Retries cover for a watch that fails.
	_ = vs.read(ctx, cluster, inventory.Place{Kind: d.Version, Namespace: d.Namespace}, true, func(v *view) error {
		obj, err := v.cache.Get(ctx, loop.ReaderFrom(ctx), d.Namespace, d.Name)
		if err == nil {
			version = obj.GetResourceVersion()
		}
		return err
	})
	return version
}
