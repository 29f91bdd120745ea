package remoteresource

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/trimtab-dev/trimtab/internal/app/targets"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
	"github.com/trimtab-dev/trimtab/pkg/children"
	"github.com/trimtab-dev/trimtab/pkg/health"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

var secretKind = schema.GroupKind{Kind: "Secret"}

// sight is what a reconcile saw of the object in one cluster.
type sight struct {
	health.Result
	// status is the object's own. It is shared with a cache.
	status map[string]any
}

func sightOf(obj *unstructured.Unstructured) *sight { return &sight{health.Of(obj), statusOf(obj)} }

func statusOf(obj *unstructured.Unstructured) (status map[string]any) {
	if obj.GroupVersionKind().GroupKind() != secretKind {
		status, _ = obj.Object["status"].(map[string]any)
	}
	return status
}

// visit delivers or observes in one cluster. The sight is nil if the object could not be seen.
func (p *parcel) visit(ctx context.Context, target targets.Target, in *children.Set) (*sight, error) {
	if p.owner.Spec.Policy == v1alpha1.PolicyObserveOnly {
		return observe(ctx, target.Cluster, p.manifest)
	}
	occupied, err := p.tenants.occupied(ctx, p.owner, target.Name, in)
	if err != nil {
		return nil, err
	}
	objs := append(slices.Clone(p.secrets), occupied.annotate(p.manifest))
	if p.keep {
		// What an earlier policy delivered under another name is not protected.
		objs = append(objs, children.HoldMatching(labels.Everything()))
	}
	live, err := in.Sync(ctx, p.owner, objs...)
	awaitNamespace(ctx, target.Cluster, err)
	if len(live) <= len(p.secrets) {
		return nil, err
	}
	child := live[len(p.secrets)]
	seen := &sight{Result: child.Status()}
	if obj, ok := child.Object.(*unstructured.Unstructured); ok {
		seen.status = statusOf(obj)
	} else if !child.Finished {
		return nil, err
	}
	if i := slices.IndexFunc(live, func(c children.Child) bool { return c.Outcome == children.Contested }); i >= 0 {
		seen.Result = health.Result{Status: health.Failed, Message: targets.Brief(live[i : i+1].Health().Message)}
	}
	return seen, err
}

// leave empties a cluster that is no longer picked, as far as the policy allows. What holds data is retained.
func (p *parcel) leave(ctx context.Context, _ targets.Target, in *children.Set) (waits string, err error) {
	if p.keep {
		return "", in.Release(ctx, p.owner)
	}
	_, err = in.Sync(ctx, p.owner)
	return "", err
}

// awaitNamespace has the owner reconciled again when a missing namespace comes. It is often another member's to create.
func awaitNamespace(ctx context.Context, cluster *watch.Cluster, err error) {
	if missing, ok := errors.AsType[*children.NamespaceError](err); ok {
		informer := watch.Metadata(ctx, corev1.SchemeGroupVersion.WithKind("Namespace"), watch.In(cluster), targets.Named(missing.Name))
		// Only the dependency matters. Retries cover for credentials that may not watch namespaces.
		_, _ = watch.For(ctx, informer).Get(ctx, "", missing.Name)
	}
}

// observe reads the object through a watch on it alone.
func observe(ctx context.Context, cluster *watch.Cluster, manifest *unstructured.Unstructured) (*sight, error) {
	kind, namespace, name := manifest.GroupVersionKind(), "", manifest.GetName()
	options := []watch.Option{watch.In(cluster), targets.Named(name)}
	// For a kind that is not served, the read below says so, and waits for it.
	switch namespaced, err := cluster.Namespaced(ctx, kind); {
	case err != nil && !meta.IsNoMatchError(err):
		return nil, err
	case namespaced:
		namespace = manifest.GetNamespace()
		options = append(options, watch.Namespaces(namespace))
	}
	if kind.GroupKind() == secretKind {
		return look(ctx, watch.Metadata(ctx, kind, options...), namespace, name, func(obj *metav1.PartialObjectMetadata) *sight {
			return &sight{Result: health.OfMetadata(obj)}
		})
	}
	return look(ctx, watch.Unstructured(ctx, kind, options...), namespace, name, sightOf)
}

func look[T reconciler.Object](ctx context.Context, informer watch.Informer[T], namespace, name string, judge func(T) *sight) (*sight, error) {
	obj, err := watch.For(ctx, informer).Get(ctx, namespace, name)
	if apierrors.IsNotFound(err) {
		return &sight{Result: health.Result{Status: health.InProgress, Message: "it does not exist, and the policy is ObserveOnly"}}, nil
	}
	if err != nil {
		return nil, err
	}
	return judge(obj), nil
}
