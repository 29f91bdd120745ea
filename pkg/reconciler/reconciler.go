package reconciler

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Object is a pointer to a generated or built-in type, to an Unstructured or to a PartialObjectMetadata.
type Object interface {
	metav1.Object
	runtime.Object
}

// Reconciler makes the world match one object.
type Reconciler[T Object] interface {
	// Reconcile gets a private, defaulted copy of an object that exists and is not being deleted. Changes to its status
	// are stored, even beside an error. Changes to anything else in it are not.
	//
	// A nil error means done until something changes. Any other is retried with backoff, but see [RequeueAfter] and
	// [Permanent]. ctx ends at the timeout, when the replica loses the key, and when Reconcile returns.
	Reconcile(ctx context.Context, obj T) error
}

// Finalizer is a [Reconciler] that has something to clean up. The framework adds a finalizer to each object before its
// first Reconcile.
type Finalizer[T Object] interface {
	// Finalize is called in place of Reconcile once the object is being deleted, until it returns nil. Only then is the
	// finalizer removed. It may be called again after succeeding. Under controller.Only it is also called for an object
	// that has ceased to be the controller's.
	Finalize(ctx context.Context, obj T) error
}

// Func is a [Reconciler] that needs no struct.
type Func[T Object] func(ctx context.Context, obj T) error

// Reconcile calls f.
func (f Func[T]) Reconcile(ctx context.Context, obj T) error { return f(ctx, obj) }
