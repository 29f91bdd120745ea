package watch

import (
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"runtime"
	"sync/atomic"

	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
)

var (
	// capturing matches the names that Go gives to function literals and method values.
	capturing  = regexp.MustCompile(`\.func[\d.]+$|-fm$`)
	transforms atomic.Uint64
)

// Transform caches what slim returns for each object. slim may change its argument, and may be given its own result
// again. An object's identity, version, generation, deletion time and finalizers are kept whatever it does; keep its
// labels if you select by them.
//
// Informers share a cache only if both the name and the function are the same. A function literal or a method value may
// capture anything, so in a constructor it is the same only within one Option. In a reconcile, where it is made again
// each time, the name must tell apart whatever it captures.
func Transform[T reconciler.Object](name string, slim func(T) T) Option {
	if name == "" || slim == nil {
		return Option{func(*settings) error { return errors.New("a transform needs a name and a function") }}
	}
	code, serial := reflect.ValueOf(slim).Pointer(), transforms.Add(1)
	captures, identity := capturing.MatchString(runtime.FuncForPC(code).Name()), fmt.Sprintf("%s/%x", name, code)
	return Option{func(s *settings) error {
		if _, ok := s.Example.(T); !ok {
			return fmt.Errorf("transform %q is for %T", name, kube.New[T]())
		}
		switch {
		case !captures || s.scope == nil:
			s.TransformName = identity
		case s.scope.Building():
			s.TransformName = fmt.Sprint(identity, "#", serial)
		default:
			s.TransformName = identity + "/" + s.scope.Name
		}
		s.Transform = func(obj kube.Object) kube.Object { return slim(obj.(T)) }
		return nil
	}}
}
