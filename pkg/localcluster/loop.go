package localcluster

import (
	"context"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
)

type object interface {
	metav1.Object
	runtime.Object
}

// A loop reconciles the objects of one core resource for a stand-in.
type loop[T object] struct {
	store    cache.Store
	informer cache.Controller
	queue    workqueue.TypedRateLimitingInterface[string]
}

func newLoop[T object](core corev1client.CoreV1Interface, resource string) *loop[T] {
	l := &loop[T]{queue: workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedItemBasedRateLimiter[string]())}
	enqueue := func(obj any) { l.queue.Add(cache.MetaObjectToName(obj.(T)).String()) }
	var example T
	l.store, l.informer = cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewListWatchFromClient(core.RESTClient(), resource, metav1.NamespaceAll, fields.Everything()),
		ObjectType:    example,
		Handler:       cache.ResourceEventHandlerFuncs{AddFunc: enqueue, UpdateFunc: func(_, obj any) { enqueue(obj) }},
	})
	return l
}

// start calls reconcile for each object that changes, until ctx ends. An error other than NotFound is retried.
func (l *loop[T]) start(ctx context.Context, running *sync.WaitGroup, workers int, reconcile func(context.Context, T) error) {
	running.Go(func() {
		defer l.queue.ShutDown()
		l.informer.RunWithContext(ctx)
	})
	for range workers {
		running.Go(func() { l.work(ctx, reconcile) })
	}
}

func (l *loop[T]) work(ctx context.Context, reconcile func(context.Context, T) error) {
	for {
		key, shutDown := l.queue.Get()
		if shutDown {
			return
		}
		obj, exists, err := l.store.GetByKey(key)
		if exists {
			err = reconcile(ctx, obj.(T))
		}
		if err != nil && !apierrors.IsNotFound(err) {
			l.queue.AddRateLimited(key)
		} else {
			l.queue.Forget(key)
		}
		l.queue.Done(key)
	}
}
