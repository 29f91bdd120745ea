package runner

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/trimtab-dev/trimtab/pkg/controller"
	"github.com/trimtab-dev/trimtab/pkg/internal/host"
	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
	"github.com/trimtab-dev/trimtab/pkg/internal/webhook"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/apiserver"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/cluster"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/compare"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/objects"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/realcluster"
)

// Config is a table's options. Package reconcilertest documents them.
type Config struct {
	objects.Loader
	CRDs, RBAC, Given                       []runtime.Object
	ServiceAccount, AdmissionServiceAccount string
	Context                                 func(context.Context) context.Context
	Ignore                                  []string
	Explore, Hosted, Workloads              bool
	OwnerPermissions                        bool
}

// Setting is what the rows of a table share, loaded.
type Setting struct {
	Config
	// Real is nil for rows that run in memory.
	Real *realcluster.Pool
	// Ignored matches the fields of Config.Ignore.
	Ignored compare.Ignored

	crds, rbac, shared []document
	// users gives who each process runs as, or nothing for an administrator.
	users map[string]string
	// implied holds the kinds that get a CRD in every row, unless the row brings its own.
	implied []schema.GroupVersionKind
	// controllers and handlers run in two processes, so that admission goes on while the controllers are down.
	controllers, handlers []controller.Definition
	converters            []*webhook.Converter
	// finalizers are the native controllers', which the handlers' process would know in production.
	finalizers []string
	// These are set by the run that checks the webhooks for the whole table.
	checkedRegistration, checkedRoundTrips atomic.Bool
}

// NewSetting loads a table's options, and builds each definition once.
func NewSetting(config Config, pool *realcluster.Pool, definitions []controller.Definition) (s *Setting, err error) {
	s = &Setting{Config: config, Real: pool}
	if s.crds, err = s.Load(s.CRDs...); err != nil {
		return nil, fmt.Errorf("Options.CRDs: %w", err)
	}
	s.crds = slices.DeleteFunc(s.crds, func(d document) bool { return d.GroupVersionKind() != objects.CRDKind })
	if len(s.CRDs) > 0 && len(s.crds) == 0 {
		return nil, fmt.Errorf("Options.CRDs holds no CustomResourceDefinition of %s", objects.CRDKind.GroupVersion())
	}
	if s.shared, err = s.Load(s.Given...); err != nil {
		return nil, fmt.Errorf("Options.Given: %w", err)
	}
	if err = s.loadRBAC(); err != nil {
		return nil, fmt.Errorf("Options.RBAC: %w", err)
	}
	if s.Ignored, err = compare.Ignore(s.Ignore...); err != nil {
		return nil, fmt.Errorf("Options.Ignore: %w", err)
	}
	s.sortDefinitions(definitions)
	return s, nil
}

// sortDefinitions builds each definition over an empty cluster, to learn whether it is a handler and what it watches.
// If that fails it counts as a controller, and the rows tell whether it also fails in theirs.
func (s *Setting) sortDefinitions(definitions []controller.Definition) {
	var watched []schema.GroupVersionKind
	// What a constructor leaks here it also leaks in each row, which reports it.
	inBubble(func() {
		ctx, cancel := context.WithCancel(context.Background())
		defer cancel()
		if s.Context != nil {
			ctx = s.Context(ctx)
		}
		empty := cluster.NewMemory("", apiserver.Options{})
		defer empty.Close()
		for _, d := range definitions {
			h, err := host.New(ctx, host.Options{Config: empty.Config(cluster.RowClient, ""), Namespace: s.Namespace, Scheme: s.Scheme, Manual: true}, d)
			if err != nil {
				s.controllers = append(s.controllers, d)
				continue
			}
			scope := h.Scopes[0]
			if scope.ServesWebhooks() {
				s.handlers = append(s.handlers, d)
			}
			if scope.Loop != nil || !scope.ServesWebhooks() {
				s.controllers = append(s.controllers, d)
			}
			s.converters, watched = append(s.converters, scope.Converters...), append(watched, s.watchedKinds(h)...)
			s.finalizers = append(s.finalizers, h.Finalizers...)
			h.Stop()
		}
	})
	for _, c := range s.converters {
		for _, version := range c.Versions() {
			watched = append(watched, c.Kind.WithVersion(version))
		}
	}
	// A table that gives CRDs can have rows about a kind that the cluster lacks.
	if len(s.crds) == 0 {
		s.implied = slices.Concat(watched, objects.SchemeKinds(s.Scheme))
		slices.SortFunc(s.implied, func(a, b schema.GroupVersionKind) int { return strings.Compare(a.String(), b.String()) })
	}
}

// watchedKinds returns the kinds that the constructors of a host asked for.
func (s *Setting) watchedKinds(h *host.Host) (kinds []schema.GroupVersionKind) {
	for _, c := range h.Caches.All() {
		if spec := c.Spec(); spec != nil {
			kinds = append(kinds, spec.Kind)
		} else if example := exampleOf(c.Informers()[0]); example != nil {
			if kind, err := s.KindOf(example); err == nil {
				kinds = append(kinds, kind)
			}
		}
	}
	return kinds
}

// exampleOf returns an empty object of the type that a generated informer holds. client-go has no method for that, so
// it is nil if the informer's fields ever change, and the row must then name an object of the kind or give its CRD.
func exampleOf[I any](informer I) runtime.Object {
	value := reflect.Indirect(reflect.ValueOf(informer))
	if value.Kind() != reflect.Struct {
		return nil
	}
	field := value.FieldByName("objectType")
	if field.Kind() != reflect.Interface || field.Elem().Kind() != reflect.Pointer {
		return nil
	}
	example, _ := reflect.TypeAssert[kube.Object](reflect.New(field.Elem().Type().Elem()))
	return example
}
