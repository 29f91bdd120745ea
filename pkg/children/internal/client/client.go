// Package client makes the requests about children. Every write names the version of the object that it was decided on,
// and no error quotes a Secret.
package client

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"

	"github.com/trimtab-dev/trimtab/pkg/children/internal/ownership"
	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
)

const (
	// writeTimeout leaves admission webhooks the 30 s that they may take.
	writeTimeout = 35 * time.Second
	readTimeout  = 15 * time.Second
	// Attempts is how often a write is decided again while others keep changing its object.
	Attempts = 4
)

// ErrContended ends the last of the Attempts.
var ErrContended = fmt.Errorf("it keeps changing: %w", kube.ErrStale)

// Client writes one controller's children in one cluster.
type Client struct {
	Cluster *kube.Cluster
	// Manager is the controller's name. Account is the ServiceAccount to impersonate, as NAMESPACE/NAME, or empty.
	Manager, Account string
	// Types has an empty object for each kind whose replies are decoded into a Go type.
	Types map[schema.GroupVersionKind]kube.Object
	// DryRun keeps the server from storing anything.
	DryRun bool
}

// Dry returns the client with DryRun set.
func (c Client) Dry() Client {
	c.DryRun = true
	return c
}

// Get returns an object with all its managedFields, or nil if it does not exist.
func (c Client) Get(ctx context.Context, r ownership.Ref) (*unstructured.Unstructured, error) {
	obj := &unstructured.Unstructured{}
	if err := c.decode(ctx, r, c.Cluster.REST.Get().AbsPath(r.Path()), obj); err != nil {
		if apierrors.IsNotFound(err) {
			err = nil
		}
		return nil, err
	}
	return obj, nil
}

// Apply is a forced server-side apply.
func (c Client) Apply(ctx context.Context, r ownership.Ref, body []byte) (kube.Object, error) {
	request := c.Cluster.REST.Patch(types.ApplyPatchType).AbsPath(r.Path()).Param("force", "true")
	// An apply refuses unknown fields regardless. All that validation adds is a second parse of the body, to find repeated keys.
	return c.write(ctx, r, c.Manager, request.Param("fieldValidation", metav1.FieldValidationIgnore).Body(body))
}

// Create stands in for an apply of an absent object.
func (c Client) Create(ctx context.Context, r ownership.Ref, body []byte) (kube.Object, error) {
	request := c.Cluster.REST.Post().AbsPath(r.Resource.Path(r.Namespace, "")).SetHeader("Content-Type", runtime.ContentTypeJSON)
	return c.write(ctx, r, c.Manager+ownership.MergeSuffix, request.Param("fieldValidation", metav1.FieldValidationStrict).Body(body))
}

// Merge sends a merge patch that stands in for an apply.
func (c Client) Merge(ctx context.Context, r ownership.Ref, patch []byte) (kube.Object, error) {
	request := c.Cluster.REST.Patch(types.MergePatchType).AbsPath(r.Path())
	return c.write(ctx, r, c.Manager+ownership.MergeSuffix, request.Param("fieldValidation", metav1.FieldValidationStrict).Body(patch))
}

// PatchMetadata merges changes into the metadata of a child.
func (c Client) PatchMetadata(ctx context.Context, child ownership.Child, changes map[string]any) (kube.Object, error) {
	changes["resourceVersion"] = child.Object.GetResourceVersion()
	body, err := json.Marshal(map[string]any{"metadata": changes})
	if err != nil {
		return nil, err
	}
	return c.write(ctx, child.Ref, c.Manager, c.Cluster.REST.Patch(types.MergePatchType).AbsPath(child.Path()).Body(body))
}

// Delete deletes a child, and returns it if it is still terminating.
func (c Client) Delete(ctx context.Context, child ownership.Child, policy metav1.DeletionPropagation) (kube.Object, error) {
	options := metav1.DeleteOptions{
		TypeMeta:          metav1.TypeMeta{APIVersion: "v1", Kind: "DeleteOptions"},
		Preconditions:     &metav1.Preconditions{UID: new(child.Object.GetUID()), ResourceVersion: new(child.Object.GetResourceVersion())},
		PropagationPolicy: &policy,
	}
	if c.DryRun {
		options.DryRun = []string{metav1.DryRunAll}
	}
	body, err := json.Marshal(options)
	if err != nil {
		return nil, err
	}
	body, err = c.do(ctx, child.Ref, c.Cluster.REST.Delete().AbsPath(child.Path()).SetHeader("Content-Type", runtime.ContentTypeJSON).Body(body))
	// The reply is the object or a Status.
	if reply := c.empty(child.Ref); err == nil && kube.Decode(body, reply) == nil && ownership.Terminating(reply) {
		return Trim(c.Manager, reply), nil
	}
	return nil, err
}

func (c Client) write(ctx context.Context, r ownership.Ref, manager string, request *rest.Request) (kube.Object, error) {
	if request.Param("fieldManager", manager); c.DryRun {
		request.Param("dryRun", metav1.DryRunAll)
	}
	obj := c.empty(r)
	if err := c.decode(ctx, r, request, obj); err != nil {
		return nil, err
	}
	return Trim(c.Manager, obj), nil
}

func (c Client) empty(r ownership.Ref) kube.Object {
	if example := c.Types[r.Resource.GroupVersion().WithKind(r.Kind.Kind)]; example != nil {
		return EmptyLike(example)
	}
	return &unstructured.Unstructured{}
}

func (c Client) decode(ctx context.Context, r ownership.Ref, request *rest.Request, into kube.Object) error {
	if kube.BuiltIn(into) {
		request.SetHeader("Accept", kube.AcceptProtobuf)
	}
	body, err := c.do(ctx, r, request)
	if err == nil && kube.Decode(body, into) != nil {
		return fmt.Errorf("cannot decode the server's reply as a %s into %T", r.Kind.Kind, into)
	}
	return err
}

func (c Client) do(ctx context.Context, r ownership.Ref, request *rest.Request) ([]byte, error) {
	if c.Account != "" {
		request.SetHeader(transport.ImpersonateUserHeader, "system:serviceaccount:"+strings.Replace(c.Account, "/", ":", 1))
	}
	if r.Kind == ownership.Secret {
		// An admission webhook's warning may quote the data, and would be logged.
		request.WarningHandlerWithContext(rest.NoWarnings{})
	}
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	body, err := kube.Body(ctx, request)
	return body, Redact(r.Kind, err)
}

// Trim drops other managers' fields from obj, and kubectl's copy of it, which would put a Secret's data in its metadata.
func Trim(manager string, obj kube.Object) kube.Object {
	// A clone lets go of the others' entries.
	obj.SetManagedFields(slices.Clone(slices.DeleteFunc(obj.GetManagedFields(), func(e metav1.ManagedFieldsEntry) bool {
		return !ownership.IsManager(manager, e)
	})))
	if annotations := obj.GetAnnotations(); annotations[corev1.LastAppliedConfigAnnotation] != "" {
		delete(annotations, corev1.LastAppliedConfigAnnotation)
		obj.SetAnnotations(annotations)
	}
	return obj
}

// EmptyLike returns a zero object of the same Go type.
func EmptyLike(obj kube.Object) kube.Object {
	empty, _ := reflect.TypeAssert[kube.Object](reflect.New(reflect.TypeOf(obj).Elem()))
	return empty
}
