package resolver

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/cache"
	"knative.dev/pkg/apis"
	duckv1 "knative.dev/pkg/apis/duck/v1"
	"knative.dev/pkg/client/injection/ducks/duck/v1/addressable"
	knative "knative.dev/pkg/resolver"
	"knative.dev/pkg/tracker"

	"github.com/trimtab-dev/trimtab/pkg/reconciler"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

// Address resolves a destination that parent names. A reference with no namespace is to parent's, and one to another
// namespace is an error unless ctx has apis.AllowDifferentNamespace. The error for a missing object satisfies
// errors.IsNotFound.
func Address(ctx context.Context, parent reconciler.Object, destination duckv1.Destination) (*duckv1.Addressable, error) {
	within := apis.WithinParent(ctx, metav1.ObjectMeta{Namespace: parent.GetNamespace()})
	if parent.GetNamespace() == "" {
		within = apis.AllowDifferentNamespace(within)
	}
	destination = *destination.DeepCopy()
	destination.SetDefaults(within)
	if err := destination.Validate(within); err != nil {
		return nil, err
	}
	ctx = context.WithValue(ctx, addressable.Key{}, referent{destination.Ref})
	return knative.NewURIResolverFromTracker(ctx, noTracker{}).AddressableFromDestinationV1(ctx, destination, parent)
}

// referent is an informer factory whose lister has the one object that a reference names.
type referent struct{ ref *duckv1.KReference }

func (r referent) Get(ctx context.Context, resource schema.GroupVersionResource) (cache.SharedIndexInformer, cache.GenericLister, error) {
	informer := watch.Duck[*duckv1.AddressableType](ctx, schema.FromAPIVersionAndKind(r.ref.APIVersion, r.ref.Kind))
	obj, err := watch.For(ctx, informer).Get(ctx, r.ref.Namespace, r.ref.Name)
	if err != nil {
		return nil, nil, err
	}
	store := cache.NewIndexer(cache.MetaNamespaceKeyFunc, nil)
	return noEvents{}, cache.NewGenericLister(store, resource.GroupResource()), store.Add(obj)
}

// The read is what subscribes, so these take the resolver's own subscriptions and drop them.
type (
	noTracker struct{ tracker.Interface }
	noEvents  struct{ cache.SharedIndexInformer }
)

func (noTracker) TrackReference(tracker.Reference, any) error { return nil }
func (noTracker) OnChanged(any)                               {}

func (noEvents) AddEventHandler(cache.ResourceEventHandler) (cache.ResourceEventHandlerRegistration, error) {
	return nil, nil
}
