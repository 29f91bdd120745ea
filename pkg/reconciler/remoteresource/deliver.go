package remoteresource

import (
	"context"
	"fmt"
	"slices"
	"strings"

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

// sight is what a run saw of the object in one cluster.
type sight struct {
	health.Result
	// status is the object's own. It is shared with a cache.
	status map[string]any
}

func sightOf(obj *unstructured.Unstructured) *sight {
	s := &sight{Result: health.Of(obj)}
	if obj.GroupVersionKind().GroupKind() != secretKind {
		s.status, _ = obj.Object["status"].(map[string]any)
	}
	return s
}

// visit delivers or observes in one cluster. The sight is nil if the object could not be seen.
func (p *parcel) visit(ctx context.Context, target targets.Target, in *children.Set) (*sight, error) {
	if p.owner.Spec.Policy == v1alpha1.PolicyObserveOnly {
		return observe(ctx, target.Cluster, p.manifest)
	}
	occupied, err := p.tenants.survey(ctx, p.owner, target.Name, in)
	if err != nil {
		return nil, err
	}
	objs := slices.Concat(p.secrets, occupied.guard(p.manifest))
	if p.keep {
		// What an earlier policy delivered under another name is not protected.
		objs = append(objs, children.HoldMatching(labels.Everything()))
	}
	live, err := in.Sync(ctx, p.owner, objs...)
	p.awaitNamespace(ctx, target.Cluster, err)
	if len(live) > len(p.secrets) {
		if obj, ok := live[len(p.secrets)].Object.(*unstructured.Unstructured); ok {
			return sightOf(obj), err
		}
	}
	return nil, err
}

// leave empties a cluster that is no longer picked, as far as the policy and the tenants allow.
func (p *parcel) leave(ctx context.Context, target targets.Target, in *children.Set) (waits string, err error) {
	occupied, err := p.tenants.survey(ctx, p.owner, target.Name, in)
	switch {
	case err != nil:
		return "", err
	case p.keep || occupied.stays(ctx):
		return "", in.Release(ctx, p.owner)
	case len(occupied) > 0:
		return "kept while " + occupied[0].String(), nil
	}
	_, err = in.Sync(ctx, p.owner)
	return "", err
}

// awaitNamespace has the run repeated when the manifest's namespace comes, if that is what err is about. It is often
// another member's to create.
func (p *parcel) awaitNamespace(ctx context.Context, cluster *watch.Cluster, err error) {
	namespace := p.manifest.GetNamespace()
	if err != nil && strings.Contains(err.Error(), fmt.Sprintf("namespaces %q not found", namespace)) {
		informer := watch.Metadata(ctx, corev1.SchemeGroupVersion.WithKind("Namespace"), watch.In(cluster), targets.Named(namespace))
		// Only the dependency matters. Retries cover for credentials that may not watch namespaces.
		_, _ = watch.For(ctx, informer).Get(ctx, "", namespace)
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
