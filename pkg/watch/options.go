package watch

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/trimtab-dev/trimtab/pkg/internal/caches"
	"github.com/trimtab-dev/trimtab/pkg/internal/host"
	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
)

// Option narrows or slims an [Informer]. The zero Option changes nothing.
type Option struct {
	apply func(*caches.Spec) error
}

// Labels caches only the objects that match a selector, written as for kubectl. The default is all.
func Labels(selector string) Option {
	return Option{func(s *caches.Spec) error {
		parsed, err := labels.Parse(selector)
		if err != nil {
			return fmt.Errorf("label selector %q: %w", selector, err)
		}
		s.Labels = parsed.String()
		return nil
	}}
}

// Fields caches only the objects that match a field selector, written as for kubectl. The default is all.
func Fields(selector string) Option {
	return Option{func(s *caches.Spec) error {
		parsed, err := fields.ParseSelector(selector)
		if err != nil {
			return fmt.Errorf("field selector %q: %w", selector, err)
		}
		s.Fields = parsed.String()
		return nil
	}}
}

// Namespaces caches only these namespaces, with one watch each, so a Role in each is permission enough. A read in any
// other is an error. The default is all.
func Namespaces(first string, more ...string) Option {
	return Option{func(s *caches.Spec) error {
		s.Namespaces = slices.Compact(slices.Sorted(slices.Values(append([]string{first}, more...))))
		for _, namespace := range s.Namespaces {
			if problems := validation.IsDNS1123Label(namespace); len(problems) > 0 {
				return fmt.Errorf("namespace %q: %s", namespace, strings.Join(problems, "; "))
			}
		}
		return nil
	}}
}

// ManagedFields keeps metadata.managedFields, which caches drop by default.
func ManagedFields() Option {
	return Option{func(s *caches.Spec) error {
		s.ManagedFields = true
		return nil
	}}
}

// Transform caches what slim returns for each object. slim may change its argument, and may be given its own result
// again. An object's identity, version, generation, deletion time and finalizers are kept whatever it does; keep its
// labels if you select by them. Informers whose transforms have the same name are taken to be the same.
func Transform[T reconciler.Object](name string, slim func(T) T) Option {
	return Option{func(s *caches.Spec) error {
		if _, ok := s.Example.(T); !ok {
			return fmt.Errorf("transform %q is for %T", name, kube.New[T]())
		}
		if name == "" {
			return errors.New("a transform needs a name")
		}
		s.TransformName = name
		s.Transform = func(obj kube.Object) kube.Object { return slim(obj.(T)) }
		return nil
	}}
}

// In watches another cluster. The default, and nil, is the one that the process runs against.
func In(cluster *Cluster) Option {
	return Option{func(s *caches.Spec) error {
		if cluster == nil {
			return nil
		}
		s.Cluster = host.ClusterOf(cluster)
		return s.Cluster.Err()
	}}
}
