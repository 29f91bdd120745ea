package webhook

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
)

const (
	fieldManager = "trimtab-webhook"
	// watchSeconds bounds how long a watch that died silently goes unnoticed.
	watchSeconds = 600
)

type apiObject interface {
	metav1.Object
	runtime.Object
}

// typedClient is the part of a generated client that object needs.
type typedClient[T apiObject] interface {
	Get(context.Context, string, metav1.GetOptions) (T, error)
	Update(context.Context, T, metav1.UpdateOptions) (T, error)
	Patch(context.Context, string, types.PatchType, []byte, metav1.PatchOptions, ...string) (T, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

// object is one object in the API. Every request carries its name, so RBAC can restrict them all by resourceNames.
type object[T apiObject] struct {
	client          typedClient[T]
	kind            schema.GroupVersionKind
	namespace, name string
	empty           T
}

// get returns an object without a resourceVersion if there is none.
func (o object[T]) get(ctx context.Context) (T, error) {
	live, err := o.client.Get(ctx, o.name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		live, _ = o.empty.DeepCopyObject().(T)
		return live, nil
	}
	return live, o.failed("get", err)
}

// put writes back what get returned. It fails with a conflict if someone else has written in between.
func (o object[T]) put(ctx context.Context, obj T) error {
	if obj.GetResourceVersion() != "" {
		_, err := o.client.Update(ctx, obj, metav1.UpdateOptions{FieldManager: fieldManager})
		return o.failed("update", err)
	}
	// A POST has no name for RBAC to check, but an apply has. With a version that cannot match, it only ever creates.
	obj.GetObjectKind().SetGroupVersionKind(o.kind)
	obj.SetNamespace(o.namespace)
	obj.SetName(o.name)
	obj.SetResourceVersion(strconv.FormatInt(math.MaxInt64, 10))
	body, err := json.Marshal(obj)
	if err == nil {
		_, err = o.client.Patch(ctx, o.name, types.ApplyPatchType, body, metav1.PatchOptions{FieldManager: fieldManager})
	}
	return o.failed("create", err)
}

func (o object[T]) watch(ctx context.Context) (watch.Interface, error) {
	w, err := o.client.Watch(ctx, watchByName(o.name))
	return w, o.failed("watch", err)
}

func watchByName(name string) metav1.ListOptions {
	return metav1.ListOptions{
		FieldSelector:  fields.OneTermEqualSelector(metav1.ObjectNameField, name).String(),
		TimeoutSeconds: new(int64(watchSeconds)),
		// Any starting point will do. Asking for the latest times out on an etcd that cannot report its progress.
		ResourceVersion: "0",
	}
}

func (o object[T]) failed(verb string, err error) error {
	if err == nil {
		return nil
	}
	return &requestError{verb: verb, object: o.kind.Kind + " " + o.name, cause: err}
}

type requestError struct {
	verb, object string
	cause        error
}

func (e *requestError) Error() string {
	return fmt.Sprintf("cannot %s %s: %v", e.verb, e.object, e.cause)
}

func (e *requestError) Unwrap() error { return e.cause }

// lostRace is true if another writer got there first.
func lostRace(err error) bool {
	failure, ok := errors.AsType[*requestError](err)
	return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || ok && failure.verb == "update" && apierrors.IsNotFound(err)
}

// refusedWrite is true if something is known to be wrong and the API server refuses the fix.
func refusedWrite(err error) bool {
	failure, ok := errors.AsType[*requestError](err)
	return ok && (failure.verb == "create" || failure.verb == "update" || failure.verb == "patch") &&
		(apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsNotFound(err))
}
