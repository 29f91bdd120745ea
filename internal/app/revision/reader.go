package revision

import (
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	kubeclient "knative.dev/pkg/client/injection/kube/client"

	"github.com/trimtab-dev/trimtab/internal/render/sizedcache"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
	"github.com/trimtab-dev/trimtab/pkg/client/injection/client"
	"github.com/trimtab-dev/trimtab/pkg/controller"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

// Reader opens what is stored. Its reads are tracked, and cost a request only for what was not opened lately.
type Reader struct {
	entries, legacy watch.Lister[entry]
	client          Client
	recent          *recent
	system          string
}

// NewReader is for a constructor.
func NewReader(ctx context.Context) *Reader {
	shared, err := controller.Shared(ctx, func(context.Context) (*recent, error) { return &recent{room: recentBytes}, nil })
	if err != nil {
		shared = &recent{room: recentBytes} // This is not a constructor, which every read will say.
	}
	entries := watch.For(ctx, watch.Metadata(ctx, v1alpha1.SchemeGroupVersion.WithKind("StoredRevision"), watch.Labels(LabelKind)))
	entries.OnChange(shared.dropDeleted)
	return &Reader{
		entries: entries,
		legacy:  watch.For(ctx, watch.Metadata(ctx, appsv1.SchemeGroupVersion.WithKind(legacyKind), watch.Labels(LabelKind))),
		client:  Client{client.Get(ctx).TrimtabV1alpha1(), kubeclient.Get(ctx).AppsV1()}, recent: shared, system: watch.SystemNamespace(ctx),
	}
}

// Load returns an Application's revision or a binding's snapshot.
func (r *Reader) Load(ctx context.Context, namespace, name string) (Content, error) {
	return load[Content](ctx, r, namespace, name, func(stored metav1.Object) bool {
		kind := stored.GetLabels()[LabelKind]
		return kind == applicationKind || kind == bindingKind
	})
}

// LoadRevision returns one of app's own revisions by its name.
func (r *Reader) LoadRevision(ctx context.Context, app *v1alpha1.Application, name string) (Content, error) {
	if _, ok := Number(app.Name, name); !ok {
		return Content{}, errorf(NotFound, "%q is not the name of a revision of Application %q, such as %s", name, app.Name, Name(app.Name, 1))
	}
	content, err := load[Content](ctx, r, app.Namespace, name, series{applicationKind, app}.has)
	if reasonOf(err) == NotFound {
		err = errorf(NotFound, "%v: %s", err, seeHistory(app))
	}
	return content, err
}

// cached returns what the caches have under a series' labels, and apart from that the ControllerRevisions. A
// StoredRevision hides the ControllerRevision of its name from all.
func (r *Reader) cached(ctx context.Context, of series) (all, legacy []entry, err error) {
	old, err := r.legacy.List(ctx, of.owner.GetNamespace(), of.selector())
	if err != nil {
		return nil, nil, err
	}
	all, err = r.entries.List(ctx, of.owner.GetNamespace(), of.selector())
	for _, e := range old {
		e = legacyEntry(e.ObjectMeta)
		legacy = append(legacy, e)
		if !slices.ContainsFunc(all, func(known entry) bool { return known.Name == e.Name }) {
			all = append(all, e)
		}
	}
	return all, legacy, err
}

func load[T payload[T]](ctx context.Context, r *Reader, namespace, name string, accept func(metav1.Object) bool) (value T, err error) {
	cached, err := r.entries.Get(ctx, namespace, name)
	if apierrors.IsNotFound(err) {
		if cached, err = r.legacy.Get(ctx, namespace, name); err == nil {
			cached = legacyEntry(cached.ObjectMeta)
		}
	}
	if err != nil && !apierrors.IsNotFound(err) {
		return value, err
	}
	if known := r.recent.get(namespace, name); known != nil {
		if cached == nil && known.fresh() {
			cached = known.entry
		}
		if value, ok := known.value.(T); ok && cached != nil && cached.UID == known.entry.UID && accept(cached) {
			return value, nil
		}
	}
	// The cache may be behind, and only the server can say that a revision is gone.
	stored, err := r.client.get(ctx, namespace, name)
	switch {
	case apierrors.IsNotFound(err):
		return value, errorf(NotFound, "revision %s does not exist", name)
	case err != nil:
		return value, fmt.Errorf("reading revision %s: %w", name, err)
	case !accept(stored):
		return value, errorf(NotFound, "revision %s does not exist, and the object of that name belongs to something else", name)
	}
	if value, err = unseal[T](stored); err != nil {
		return value, err
	}
	value = value.confine(namespace, r.system)
	_, size, err := value.digest()
	r.recent.put(&opened{entry: entryOf(stored), value: value, size: size})
	return value, err
}

func entryOf(stored *v1alpha1.StoredRevision) entry {
	e := &metav1.PartialObjectMetadata{TypeMeta: stored.TypeMeta, ObjectMeta: stored.ObjectMeta}
	e.ManagedFields = nil
	return e
}

// recentBytes bounds what a process keeps open, counted as JSON.
const recentBytes = 32 << 20

type opened struct {
	entry entry
	// value is a Content or a Version.
	value any
	size  int
	// recorded is nil unless value is an Application's newest revision.
	recorded *recorded
	// done ends with the reconcile that created the object, until when no cache need show it.
	done <-chan struct{}
}

func (o *opened) fresh() bool {
	select {
	case <-o.done:
		return false
	default:
		return o.done != nil
	}
}

// metadataBytes allows for an object's metadata and its maps, beyond what the cache counts for any entry.
const metadataBytes = 1792

// recent holds what was opened last.
type recent struct {
	items sizedcache.Cache[types.NamespacedName, *opened]
	room  int64
}

func (r *recent) get(namespace, name string) *opened {
	found, _ := r.items.Get(types.NamespacedName{Namespace: namespace, Name: name})
	return found
}

func (r *recent) put(o *opened) {
	r.items.Put(types.NamespacedName{Namespace: o.entry.Namespace, Name: o.entry.Name}, o, o.size+metadataBytes, r.room)
}

// dropDeleted frees a deleted revision at once, and not only when its room is needed.
func (r *recent) dropDeleted(before, after entry) {
	if after != nil {
		return
	}
	if known := r.get(before.Namespace, before.Name); known != nil && known.entry.UID == before.UID {
		r.items.Remove(types.NamespacedName{Namespace: before.Namespace, Name: before.Name})
	}
}
