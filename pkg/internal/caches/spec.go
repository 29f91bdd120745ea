package caches

import (
	"reflect"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/cache"

	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
)

// Spec describes a cache that the registry makes itself. It must not change after [User.Open].
type Spec struct {
	// Cluster defaults to the process's own.
	Cluster *kube.Cluster
	Kind    schema.GroupVersionKind
	// Example is an empty object of the Go type to hold.
	Example kube.Object
	// Namespaces is sorted, and empty for all.
	Namespaces     []string
	Labels, Fields string
	ManagedFields  bool
	// Duck is set if the Go type fits many kinds, so that each object has to say which it is.
	Duck bool
	// TransformName stands for Transform when specs are compared, since functions cannot be.
	TransformName string
	Transform     func(kube.Object) kube.Object
	// Children, if set, makes the cache a sharded one. Only one user may open it, for one namespace or for all.
	Children *Children
}

type specKey struct {
	cluster                               *kube.Cluster
	kind                                  schema.GroupVersionKind
	goType                                reflect.Type
	namespaces, labels, fields, transform string
	managedFields, duck                   bool
}

func (s *Spec) key(home *kube.Cluster) specKey {
	if s.Cluster != nil {
		home = s.Cluster
	}
	return specKey{home, s.Kind, reflect.TypeOf(s.Example), strings.Join(s.Namespaces, ","), s.Labels, s.Fields, s.TransformName, s.ManagedFields, s.Duck}
}

func (s *Spec) transform(obj kube.Object) kube.Object {
	if partial, ok := obj.(*metav1.PartialObjectMetadata); ok {
		partial.SetGroupVersionKind(s.Kind)
		// kubectl copies the whole object here, a Secret's data included.
		delete(partial.Annotations, corev1.LastAppliedConfigAnnotation)
	}
	if s.Duck {
		obj.GetObjectKind().SetGroupVersionKind(s.Kind)
	}
	if s.Transform == nil {
		return obj
	}
	// The framework relies on these, whatever a transform keeps.
	namespace, name, uid, version := obj.GetNamespace(), obj.GetName(), obj.GetUID(), obj.GetResourceVersion()
	generation, deleted, finalizers := obj.GetGeneration(), obj.GetDeletionTimestamp(), obj.GetFinalizers()
	obj = s.Transform(obj)
	obj.SetNamespace(namespace)
	obj.SetName(name)
	obj.SetUID(uid)
	obj.SetResourceVersion(version)
	obj.SetGeneration(generation)
	obj.SetDeletionTimestamp(deleted)
	obj.SetFinalizers(finalizers)
	return obj
}

func (r *Registry) newOwned(spec *Spec, key specKey) *Cache {
	c := r.newCache(key.cluster)
	c.spec, c.key = spec, key
	c.keepManagedFields.Store(spec.ManagedFields)
	if spec.Children != nil {
		c.byOwner = &FieldIndex{spec.Children.Label, func(obj kube.Object) []string { return []string{c.sharding.ownerUID(obj)} }}
	}
	namespaces := spec.Namespaces
	if len(namespaces) == 0 {
		namespaces = []string{metav1.NamespaceAll}
	}
	for _, namespace := range namespaces {
		indexers := cache.Indexers{}
		// Children are read by owner.
		if spec.Children == nil {
			indexers[cache.NamespaceIndex] = cache.MetaNamespaceIndexFunc
		}
		p := &part{cache: c}
		p.source = &source{part: p, namespace: namespace}
		p.informer = cache.NewSharedIndexInformerWithOptions(p.source.listWatch(), spec.Example,
			cache.SharedIndexInformerOptions{
				ResyncPeriod:      r.resync,
				ObjectDescription: spec.Kind.String(),
				Indexers:          indexers,
			})
		c.parts = append(c.parts, p)
	}
	return c
}
