package children

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"

	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
)

const (
	// writeTimeout leaves admission webhooks the 30 s that they may take.
	writeTimeout = 35 * time.Second
	readTimeout  = 15 * time.Second
	// tries is how often a write is judged again while others keep changing its object.
	tries = 4

	metadataList = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json"
)

var errContended = fmt.Errorf("it keeps changing: %w", kube.ErrStale)

// do makes a request about one child, as the job's account.
func (j *job) do(ctx context.Context, r ref, request *rest.Request) ([]byte, error) {
	if j.account != "" {
		request.SetHeader(transport.ImpersonateUserHeader, "system:serviceaccount:"+strings.Replace(j.account, "/", ":", 1))
	}
	if r.kind == secretKind {
		// An admission webhook's warning may quote the data, and would be logged.
		request.WarningHandlerWithContext(rest.NoWarnings{})
	}
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	body, err := kube.Body(ctx, request)
	return body, redact(r.kind, err)
}

// send is do for a request whose reply is the child.
func (j *job) send(ctx context.Context, r ref, request *rest.Request) (kube.Object, error) {
	var obj kube.Object = &unstructured.Unstructured{}
	if example := j.examples[r.resource.GroupVersion().WithKind(r.kind.Kind)]; example != nil {
		obj = emptyLike(example)
	}
	if kube.BuiltIn(obj) {
		request.SetHeader("Accept", kube.AcceptProtobuf)
	}
	body, err := j.do(ctx, r, request)
	if err != nil {
		return nil, err
	}
	if kube.Decode(body, obj) != nil {
		return nil, fmt.Errorf("the server's reply is no %s that fits %T", r.kind.Kind, obj)
	}
	return j.slim(obj), nil
}

// get returns nil for an object that does not exist.
func (j *job) get(ctx context.Context, r ref) (kube.Object, error) {
	obj, err := j.send(ctx, r, j.conn.REST.Get().AbsPath(r.path()))
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return obj, err
}

// patchMetadata merges changes into the very version of an object that was judged.
func (j *job) patchMetadata(ctx context.Context, f found, changes map[string]any) (kube.Object, error) {
	changes["resourceVersion"] = f.obj.GetResourceVersion()
	body, err := json.Marshal(map[string]any{"metadata": changes})
	if err != nil {
		return nil, err
	}
	return j.send(ctx, f.ref, j.conn.REST.Patch(types.MergePatchType).AbsPath(f.path()).Param("fieldManager", j.scope.Name).Body(body))
}

// delete removes the very version of an object that was judged, and reports whether it lingers.
func (j *job) delete(ctx context.Context, f found) (lingers bool, err error) {
	body, err := json.Marshal(metav1.DeleteOptions{
		TypeMeta:      metav1.TypeMeta{APIVersion: "v1", Kind: "DeleteOptions"},
		Preconditions: &metav1.Preconditions{UID: new(f.obj.GetUID()), ResourceVersion: new(f.obj.GetResourceVersion())},
		// By default a Job leaves its pods behind.
		PropagationPolicy: new(metav1.DeletePropagationBackground),
	})
	if err != nil {
		return false, err
	}
	body, err = j.do(ctx, f.ref, j.conn.REST.Delete().AbsPath(f.path()).SetHeader("Content-Type", "application/json").Body(body))
	// The reply is the object or a Status.
	var reply metav1.PartialObjectMetadata
	return err == nil && (json.Unmarshal(body, &reply) != nil || terminating(&reply)), err
}

// insist calls act with the latest state of an object, until no other writer comes between. It does nothing once the
// object is gone, or is no longer in the set that it was found in.
func (j *job) insist(ctx context.Context, f found, act func(found) error) error {
	set := markOf(f.obj).set
	for range tries {
		err := act(f)
		if apierrors.IsNotFound(err) {
			return nil
		}
		if !apierrors.IsConflict(err) {
			return err
		}
		if f.obj, err = j.get(ctx, f.ref); err != nil || f.obj == nil || j.setOf(f.id, f.obj) != set {
			return err
		}
	}
	return errContended
}

// list asks the server for metadata with the connection's own rights, which include list on all that is watched.
func list(ctx context.Context, conn *kube.Cluster, path, param, selector string) ([]kube.Object, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	body, err := kube.Body(ctx, conn.REST.Get().AbsPath(path).Param(param, selector).SetHeader("Accept", metadataList))
	if err != nil {
		return nil, redact(schema.GroupKind{}, err)
	}
	var reply metav1.PartialObjectMetadataList
	if json.Unmarshal(body, &reply) != nil || !strings.HasSuffix(reply.Kind, "List") {
		return nil, errors.New("the server's reply is no list")
	}
	objs := make([]kube.Object, len(reply.Items))
	for i := range reply.Items {
		objs[i] = &reply.Items[i]
	}
	return objs, nil
}

// uncached returns what the server has of the owner's in a place.
func (j *job) uncached(ctx context.Context, s *scan) ([]found, error) {
	objs, err := list(ctx, j.conn, s.resource.Path(s.namespace, ""), "labelSelector", j.selector.String())
	if apierrors.IsNotFound(err) {
		// The CRD has gone or changed, which the next attempt finds out.
		j.conn.Forget(s.resource.GroupVersionResource)
		err = kube.ErrStale
	}
	if err != nil {
		return nil, fmt.Errorf("listing %s: %w", s.place, err)
	}
	return j.sift(s, objs), nil
}

// findOwner asks the server for the metadata of an owner, and returns nil if that one no longer exists.
func (f *family) findOwner(ctx context.Context, o *owner) (kube.Object, error) {
	resource, err := f.home.Resource(ctx, o.kind)
	if err != nil {
		return nil, err
	}
	byName := fields.OneTermEqualSelector(metav1.ObjectNameField, o.name).String()
	objs, err := list(ctx, f.home, resource.Path(o.namespace, ""), "fieldSelector", byName)
	if err != nil || len(objs) == 0 || objs[0].GetUID() != o.uid {
		return nil, err
	}
	return objs[0], nil
}

// confirm fails if the run has an outdated owner. It comes before each step that could cost an object: the owner may
// list it again by now, or have been deleted with the wish to leave its children behind.
func (j *job) confirm(ctx context.Context) error {
	j.state.mu.Lock()
	defer j.state.mu.Unlock()
	now, err := j.findOwner(ctx, &j.owner)
	if err != nil {
		return fmt.Errorf("checking that the owner is unchanged: %w", err)
	}
	seen := j.state.run.Subject.Object()
	if now == nil || terminating(now) != j.owner.terminating || edited(seen, now) {
		return fmt.Errorf("the owner has changed: %w", kube.ErrStale)
	}
	return nil
}

// edited ignores a change of status where it can: a kind with no generation, such as ConfigMap, has only its version.
func edited(was, is metav1.Object) bool {
	if is.GetResourceVersion() == was.GetResourceVersion() {
		return is.GetGeneration() != was.GetGeneration()
	}
	return is.GetGeneration() == 0 || is.GetGeneration() != was.GetGeneration() ||
		!maps.Equal(is.GetLabels(), was.GetLabels()) || !maps.Equal(is.GetAnnotations(), was.GetAnnotations())
}

func (j *job) resource(ctx context.Context, kind schema.GroupVersionKind) (kube.Resource, error) {
	if j.cluster != "" {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, readTimeout)
		defer cancel()
	}
	resource, err := j.conn.Resource(ctx, kind)
	return resource, redact(schema.GroupKind{}, err)
}

// locate finds a place's kind in any version that is still served. If there is none, its objects went with it.
func (j *job) locate(ctx context.Context, p place) (resource kube.Resource, served bool, err error) {
	if resource, err = j.resource(ctx, p.kind); meta.IsNoMatchError(err) {
		resource, err = j.otherVersion(ctx, p.kind)
	}
	if meta.IsNoMatchError(err) {
		return resource, false, nil
	}
	return resource, err == nil && (resource.Namespaced || p.namespace == ""), err
}

func (j *job) otherVersion(ctx context.Context, kind schema.GroupVersionKind) (kube.Resource, error) {
	var group metav1.APIGroup
	if kind.Group != "" {
		limited, cancel := context.WithTimeout(ctx, readTimeout)
		defer cancel()
		body, err := kube.Body(limited, j.conn.REST.Get().AbsPath("/apis", kind.Group))
		if err == nil {
			err = json.Unmarshal(body, &group)
		}
		if err != nil && !apierrors.IsNotFound(err) {
			return kube.Resource{}, fmt.Errorf("discovering the versions of %s: %w", kind.Group, redact(schema.GroupKind{}, err))
		}
	}
	for _, v := range group.Versions {
		if resource, err := j.resource(ctx, kind.GroupKind().WithVersion(v.Version)); !meta.IsNoMatchError(err) {
			return resource, err
		}
	}
	return kube.Resource{}, &meta.NoKindMatchError{GroupKind: kind.GroupKind()}
}

// passing reports whether a server has failed in a way that another attempt is likely to mend.
func passing(err error) bool {
	return apierrors.IsInternalError(err) || apierrors.IsTooManyRequests(err) || apierrors.IsTimeout(err) ||
		apierrors.IsServerTimeout(err) || errors.Is(err, kube.ErrStale)
}

// unanswered reports whether a request got no reply at all.
func unanswered(err error) bool {
	_, ok := errors.AsType[*url.Error](err)
	return ok || errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled)
}
