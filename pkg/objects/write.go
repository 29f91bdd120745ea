package objects

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	jsonpatch "github.com/evanphx/json-patch/v5"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
)

// Create stores a new object, and returns it as the server has it. A subresource such as "eviction" replies with
// no object, and the result is then a copy of obj.
func (c Client[T]) Create(ctx context.Context, obj T) (T, error) {
	e, err := c.endpoint(ctx, obj.GetNamespace(), false)
	if err != nil {
		return decode[T](nil, err)
	}
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(obj.DeepCopyObject())
	if err != nil {
		return decode[T](nil, err)
	}
	body := &unstructured.Unstructured{Object: content}
	// An unstructured object may be of another kind than its parent, as an Eviction is.
	if body.GetKind() == "" || len(c.subresource) == 0 {
		body.SetGroupVersionKind(c.body)
	}
	reply, err := e.Create(ctx, body, metav1.CreateOptions{FieldManager: c.manager}, c.subresource...)
	if err == nil && reply.GetKind() == "Status" && reply.GetAPIVersion() == "v1" {
		reply = body
	}
	return decode[T](reply, err)
}

// Patch stores what change does to a copy of obj, and returns the object as the server has it. It makes no request if
// nothing changes, and fails with a conflict if the server has another resourceVersion than obj. Fields that obj lacks
// are kept, unless they are in a list that changed or a map that was removed.
//
// If the kind has a status subresource, a change of status is sent to that, in a request of its own after the rest.
func (c Client[T]) Patch(ctx context.Context, obj T, change func(T)) (T, error) {
	changed := obj.DeepCopyObject().(T)
	change(changed)
	patch, err := mergePatch(obj, changed)
	if err != nil {
		return decode[T](nil, err)
	}
	if len(patch) == 0 {
		return changed, nil
	}
	e, err := c.endpoint(ctx, obj.GetNamespace(), false)
	if err != nil {
		return decode[T](nil, err)
	}
	status, changesStatus := patch["status"]
	if !changesStatus || !e.hasStatus {
		return c.patch(ctx, e, obj, patch, c.subresource...)
	}
	delete(patch, "status")
	if len(patch) > 0 {
		if obj, err = c.patch(ctx, e, obj, patch); err != nil {
			return obj, err
		}
	}
	return c.patch(ctx, e, obj, fields{"status": status}, "status")
}

// fields is a JSON object.
type fields map[string]json.RawMessage

func mergePatch(before, after reconciler.Object) (patch fields, _ error) {
	was, wasErr := json.Marshal(before)
	is, isErr := json.Marshal(after)
	if err := errors.Join(wasErr, isErr); err != nil {
		return nil, err
	}
	diff, err := jsonpatch.CreateMergePatch(was, is)
	if err != nil {
		return nil, err
	}
	err = json.Unmarshal(diff, &patch)
	return patch, err
}

func (c Client[T]) patch(ctx context.Context, e endpoint, obj T, patch fields, subresource ...string) (T, error) {
	var precondition struct {
		Metadata struct {
			ResourceVersion string    `json:"resourceVersion,omitempty"`
			UID             types.UID `json:"uid,omitempty"`
		} `json:"metadata"`
	}
	// No later object has the same version. A UID beside it would turn the conflict into "invalid".
	if obj.GetResourceVersion() != "" {
		precondition.Metadata.ResourceVersion = obj.GetResourceVersion()
	} else {
		precondition.Metadata.UID = obj.GetUID()
	}
	// Both always encode.
	changes, _ := json.Marshal(patch)
	condition, _ := json.Marshal(precondition)
	body, err := jsonpatch.MergeMergePatches(changes, condition)
	if err != nil {
		return decode[T](nil, err)
	}
	return decode[T](e.Patch(ctx, obj.GetName(), types.MergePatchType, body, metav1.PatchOptions{FieldManager: c.manager}, subresource...))
}

// Apply creates or updates an object by server-side apply, and takes the fields that it sets from other managers. The
// configuration is one of client-go's applyconfigurations, or a generated one.
func (c Client[T]) Apply(ctx context.Context, configuration runtime.ApplyConfiguration) (T, error) {
	body, err := json.Marshal(configuration)
	var target metav1.PartialObjectMetadata
	if err == nil {
		err = json.Unmarshal(body, &target)
	}
	if err != nil {
		return decode[T](nil, fmt.Errorf("encoding an apply configuration: %w", err))
	}
	e, err := c.endpoint(ctx, target.Namespace, false)
	if err != nil {
		return decode[T](nil, err)
	}
	return decode[T](e.Patch(ctx, target.Name, types.ApplyPatchType, body, metav1.PatchOptions{FieldManager: c.manager, Force: new(true)}, c.subresource...))
}

// Delete deletes an object, and its dependents in the background. It is no error if the object is already gone. If obj
// has a UID, another object of the same name is left alone.
func (c Client[T]) Delete(ctx context.Context, obj T) error {
	if err := c.whole("delete"); err != nil {
		return err
	}
	e, err := c.endpoint(ctx, obj.GetNamespace(), false)
	if err != nil {
		return err
	}
	options := metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}
	if uid := obj.GetUID(); uid != "" {
		options.Preconditions = &metav1.Preconditions{UID: &uid}
	}
	err = e.Delete(ctx, obj.GetName(), options)
	if apierrors.IsConflict(err) && options.Preconditions != nil {
		// The server also answers so for an object that is still there, such as a Namespace that is terminating.
		live, getErr := e.Get(ctx, obj.GetName(), metav1.GetOptions{})
		if apierrors.IsNotFound(getErr) || getErr == nil && live.GetUID() != obj.GetUID() {
			return nil
		}
	}
	if apierrors.IsNotFound(err) {
		return nil
	}
	return asStale(err)
}

// conflict is the server's own error, which the loop takes for a stale cache.
type conflict struct{ *apierrors.StatusError }

func (conflict) Is(target error) bool { return target == kube.ErrStale }

func asStale(err error) error {
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok && apierrors.IsConflict(err) {
		return conflict{status}
	}
	return err
}
