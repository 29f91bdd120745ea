package revision

import (
	"context"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	appsv1client "k8s.io/client-go/kubernetes/typed/apps/v1"
	kubeclient "knative.dev/pkg/client/injection/kube/client"

	"github.com/trimtab-dev/trimtab/internal/render/sizedcache"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
	"github.com/trimtab-dev/trimtab/pkg/controller"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

// Reader opens what is stored. Its reads are tracked, and cost a request only for what was not opened lately.
type Reader struct {
	entries watch.Lister[entry]
	client  appsv1client.ControllerRevisionsGetter
	recent  *recent
	system  string
}

// NewReader is for a constructor.
func NewReader(ctx context.Context) *Reader {
	shared, err := controller.Shared(ctx, func(context.Context) (*recent, error) { return &recent{room: recentBytes}, nil })
	if err != nil {
		shared = &recent{room: recentBytes} // This is no constructor, which every read will say.
	}
	return &Reader{
		entries: watch.For(ctx, watch.Metadata(ctx, appsv1.SchemeGroupVersion.WithKind("ControllerRevision"), watch.Labels(LabelKind))),
		client:  kubeclient.Get(ctx).AppsV1(), recent: shared, system: watch.SystemNamespace(ctx),
	}
}

// Load returns an Application's revision or a binding's snapshot.
func (r *Reader) Load(ctx context.Context, namespace, name string) (Content, error) {
	return load[Content](ctx, r, namespace, name, func(stored metav1.Object) bool {
		kind := stored.GetLabels()[LabelKind]
		return kind == applicationKind || kind == bindingKind
	})
}

// LoadRevision returns one of app's own revisions, as a binding's pin must be.
func (r *Reader) LoadRevision(ctx context.Context, app *v1alpha1.Application, name string) (Content, error) {
	if _, ok := Number(app.Name, name); !ok {
		return Content{}, errorf(NotFound, "%q is not the name of a revision of Application %q, such as %s", name, app.Name, Name(app.Name, 1))
	}
	content, err := load[Content](ctx, r, app.Namespace, name, series{applicationKind, app}.has)
	if reasonOf(err) == NotFound {
		err = errorf(NotFound, "%v: `trimtab history %s -n %s` lists those there are", err, app.Name, app.Namespace)
	}
	return content, err
}

func load[T payload](ctx context.Context, r *Reader, namespace, name string, accept func(metav1.Object) bool) (value T, err error) {
	cached, err := r.entries.Get(ctx, namespace, name)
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
	stored, err := r.client.ControllerRevisions(namespace).Get(ctx, name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return value, errorf(NotFound, "revision %s does not exist", name)
	case err != nil:
		return value, fmt.Errorf("reading revision %s: %w", name, err)
	case !accept(stored):
		return value, errorf(NotFound, "revision %s does not exist, and the ControllerRevision of that name belongs to something else", name)
	}
	if value, err = unseal[T](stored); err != nil {
		return value, err
	}
	value = value.confine(namespace, r.system).(T)
	_, size, err := value.digest()
	r.recent.put(&opened{entry: entryOf(stored), value: value, size: size})
	return value, err
}

func entryOf(stored *appsv1.ControllerRevision) entry {
	e := &metav1.PartialObjectMetadata{ObjectMeta: stored.ObjectMeta}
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
	// run ends with the run that created the object, until when no cache need show it.
	run <-chan struct{}
}

func (o *opened) fresh() bool {
	select {
	case <-o.run:
		return false
	default:
		return o.run != nil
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
