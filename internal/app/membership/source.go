package membership

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/trimtab-dev/trimtab/internal/app/revision"
	"github.com/trimtab-dev/trimtab/pkg/health"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

// source reads one kind. Opening one starts its informer, so open all that a reconcile needs before reading any.
type source interface {
	list(ctx context.Context, group watch.Group, namespace string, selector labels.Selector) ([]Member, error)
	get(ctx context.Context, namespace, name string) (Member, error)
}

var (
	metadataOnly = watch.Transform("member", slimMetadata)
	verdictOnly  = watch.Transform("member", slimWhole)
)

func open(ctx context.Context, kind Kind) source {
	if health.MetadataOnly(kind.GroupKind()) {
		return openMetadata(ctx, kind)
	}
	return typedSource[*unstructured.Unstructured]{kind, watch.For(ctx, watch.Unstructured(ctx, kind.GroupVersionKind, verdictOnly)), verdictOf}
}

// openMetadata serves any kind, but judges rightly only those that are ready by existing.
func openMetadata(ctx context.Context, kind Kind) source {
	return typedSource[*metav1.PartialObjectMetadata]{
		kind, watch.For(ctx, watch.Metadata(ctx, kind.GroupVersionKind, metadataOnly)),
		func(obj *metav1.PartialObjectMetadata) health.Result { return health.OfMetadata(obj) },
	}
}

type typedSource[T reconciler.Object] struct {
	kind   Kind
	lister watch.Lister[T]
	judge  func(T) health.Result
}

func (s typedSource[T]) list(ctx context.Context, group watch.Group, namespace string, selector labels.Selector) ([]Member, error) {
	objects, err := s.lister.InGroup(group).List(ctx, namespace, selector)
	members := make([]Member, 0, len(objects))
	for _, obj := range objects {
		// A revision records an Application, and is no part of one even if its kind is asked for.
		if s.kind.Kind != "ControllerRevision" && s.kind.Kind != "StoredRevision" || obj.GetLabels()[revision.LabelKind] == "" {
			members = append(members, s.member(obj))
		}
	}
	return members, err
}

func (s typedSource[T]) get(ctx context.Context, namespace, name string) (Member, error) {
	if !s.kind.Namespaced {
		namespace = ""
	}
	obj, err := s.lister.Get(ctx, namespace, name)
	if err != nil {
		return Member{}, err
	}
	return s.member(obj), nil
}

func (s typedSource[T]) member(obj T) Member {
	return Member{Ref: Ref{s.kind.GroupKind(), obj.GetNamespace(), obj.GetName()}, Health: s.judge(obj), Object: obj}
}

// slimWhole judges an object once, as it enters the cache, and keeps the verdict in place of its spec and status.
func slimWhole(obj *unstructured.Unstructured) *unstructured.Unstructured {
	// The server gives every object a creation time, and the result has none, so no object can bring its own verdict.
	if text(obj, "metadata", "creationTimestamp") == "" && text(obj, "verdict") != "" {
		return obj
	}
	slim := health.Trim(obj)
	result := health.Of(slim)
	slim.Object = map[string]any{
		"apiVersion": obj.GetAPIVersion(), "kind": obj.GetKind(), "metadata": slim.Object["metadata"], "verdict": string(result.Status),
	}
	if !result.Ready() {
		slim.Object["message"] = result.Message
		if awaited := awaitedApplications(obj); len(awaited) > 0 {
			slim.Object["awaits"] = awaited
		}
	}
	return slim
}

func verdictOf(slim *unstructured.Unstructured) health.Result {
	return health.Result{Status: health.Status(text(slim, "verdict")), Message: text(slim, "message")}
}
