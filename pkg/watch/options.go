package watch

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/trimtab-dev/trimtab/pkg/internal/caches"
	"github.com/trimtab-dev/trimtab/pkg/internal/host"
)

// Option narrows or slims an [Informer]. The zero Option changes nothing.
type Option struct {
	apply func(*settings) error
}

type settings struct {
	caches.Spec
	scope *host.Scope
}

// Labels caches only the objects that match a selector, written as for kubectl. The default is all.
func Labels(selector string) Option {
	return Option{func(s *settings) error {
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
	return Option{func(s *settings) error {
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
	return Option{func(s *settings) error {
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
	return Option{func(s *settings) error {
		s.ManagedFields = true
		return nil
	}}
}

// In watches another cluster. The default, and nil, is the one that the process runs against.
func In(cluster *Cluster) Option {
	return Option{func(s *settings) error {
		if cluster == nil {
			return nil
		}
		s.Cluster = host.ClusterOf(cluster)
		return s.Cluster.Err()
	}}
}
