package controller

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/util/workqueue"

	"github.com/trimtab-dev/trimtab/pkg/internal/loop"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
)

// Option changes a default of [New] or [ForKeys]. The zero Option changes nothing.
type Option struct {
	apply func(*settings) error
}

type settings struct {
	loop       loop.Spec
	finalizer  string
	conditions []string
	foreign    bool
	optional   bool
	// These are the functions given to [Only], [When] and [Priority], whose types New checks.
	only, when, priority any
	sources              []func(context.Context, *Controller) error
}

func settingsOf(options []Option) (*settings, error) {
	s := &settings{}
	for _, option := range options {
		if option.apply == nil {
			continue
		}
		if err := option.apply(s); err != nil {
			return nil, err
		}
	}
	return s, nil
}

func positive[N int | time.Duration](what string, value N, set func(*settings)) Option {
	return Option{func(s *settings) error {
		if value <= 0 {
			return fmt.Errorf("%s must be above zero, not %v", what, value)
		}
		set(s)
		return nil
	}}
}

// Workers is how many keys are reconciled at once. The default is the process's --workers, which is 4.
//
// A namespace that finds every worker taken by others gets its share on top, so up to three times as many can be active
// for a while. One namespace never has more than n, and Workers(1) is always one at a time.
func Workers(n int) Option {
	return positive("the number of workers", n, func(s *settings) { s.loop.Workers = n })
}

// Timeout ends the context of a reconcile. The default is 2 minutes.
func Timeout(d time.Duration) Option {
	return positive("the timeout", d, func(s *settings) { s.loop.Timeout = d })
}

// Backoff is the delay before a failed key's first retry, and the most that it doubles to. The defaults are 10 ms and
// 5 minutes.
func Backoff(first, most time.Duration) Option {
	return positive("a backoff", min(first, most), func(s *settings) {
		s.loop.MinBackoff, s.loop.MaxBackoff, s.loop.RateLimiter = first, most, nil
	})
}

// RateLimiter gives the delay before each retry, for what [Backoff] cannot express, such as a limit over all keys. Of
// the two options, the later counts. Changes are never delayed. The limiter must not block or call the controller.
func RateLimiter(limiter workqueue.TypedRateLimiter[types.NamespacedName]) Option {
	return Option{func(s *settings) error {
		if limiter == nil {
			return errors.New("the option RateLimiter needs a limiter")
		}
		s.loop.RateLimiter = limiter
		return nil
	}}
}

// When reconciles an object only for the updates of it that matter, such as watch.GenerationChanged. It still is when it
// is created, resynced or deleted, when it loses the controller's finalizer, and when something that it read changes.
// The function must not block or change its arguments. By default every update matters.
func When[T reconciler.Object](matters func(before, after T) bool) Option {
	return Option{func(s *settings) error {
		if matters == nil {
			return errors.New("the option When needs a function")
		}
		s.when = matters
		return nil
	}}
}

// Priority orders the keys that wait for a worker: higher first, whatever queued them. Within a priority, fresh changes
// still overtake resyncs and namespaces take turns. One turn in ten goes to the lower priorities, so none starves. The
// function must not block, change its argument or call the controller. By default every key has the priority 0.
func Priority[T any](of func(obj T) int) Option {
	return Option{func(s *settings) error {
		if of == nil {
			return errors.New("the option Priority needs a function")
		}
		s.priority = of
		return nil
	}}
}

// prioritize hands the function of [Priority] to the loop.
func prioritize[T any](s *settings, find func(loop.Key) (T, bool)) error {
	if s.priority == nil {
		return nil
	}
	of, ok := s.priority.(func(T) int)
	if !ok {
		return fmt.Errorf("the option Priority needs a function of %v, and has a %T", reflect.TypeFor[T](), s.priority)
	}
	s.loop.Priority = func(key loop.Key) int {
		if obj, ok := find(key); ok {
			return of(obj)
		}
		return 0
	}
	return nil
}

// ConsistentReads makes each read through package watch show what the controller has written before it, in the same
// reconcile or for another key. A read waits on its worker, and only for writes that it could show. After [CacheWait]
// it fails, and the key is retried. By default a reconcile sees the writes of its key's earlier reconciles, and no read
// waits.
func ConsistentReads() Option {
	return Option{func(s *settings) error {
		s.loop.ConsistentReads = true
		return nil
	}}
}

// CacheWait is how long a key waits for the caches to show its own writes before it is reconciled anyway. The default
// is 30 s.
func CacheWait(d time.Duration) Option {
	return positive("the wait for caches", d, func(s *settings) { s.loop.CacheWait = d })
}

// FinalizerName is the finalizer that a reconciler with a Finalize method gets. The default is trimtab.dev/NAME. When
// you take over from another framework, give the name that your objects already have.
func FinalizerName(name string) Option {
	return Option{func(s *settings) error {
		if problems := validation.IsQualifiedName(name); len(problems) > 0 {
			return fmt.Errorf("%q cannot name a finalizer: %s", name, strings.Join(problems, "; "))
		}
		s.finalizer = name
		return nil
	}}
}

// Only limits the controller to the objects for which mine is true, such as those of one class. It is asked before each
// Reconcile, and its reads are tracked. An error of its own fails the reconcile, and nothing is done.
//
// Other objects get no finalizer, status or reconcile. One that still has the finalizer is given to Finalize although
// it is not being deleted, and then loses it, so controllers that divide a kind need finalizers of different names. Its
// children stay until it goes, unless Finalize syncs them away. The finalizer of package children may stay either way.
func Only[T reconciler.Object](mine func(ctx context.Context, obj T) (bool, error)) Option {
	return Option{func(s *settings) error {
		if s.only = mine; mine == nil {
			return errors.New("the option Only needs a function")
		}
		return nil
	}}
}

// Conditions declares the metav1.Conditions that the controller keeps, in a typed or an unstructured object. Each
// starts as Unknown. top sums the object up: it returns to Unknown for a new generation until the reconciler sets it,
// and shows a failure that the reconciler did not. A type with Knative's duck status declares them itself.
func Conditions(top string, others ...string) Option {
	return Option{func(s *settings) error {
		s.conditions = append([]string{top}, others...)
		return nil
	}}
}

// Foreign says that another controller is in charge of the kind. This one then leaves observedGeneration and conditions
// as its reconciler does. That is the default for built-in and unstructured kinds without [Conditions].
func Foreign() Option {
	return Option{func(s *settings) error {
		s.foreign = true
		return nil
	}}
}

// Optional is for a controller whose CRD need not be installed. While it is not, the readiness reply says so but does
// not fail. By default a missing CRD makes the process unready.
func Optional() Option {
	return Option{func(s *settings) error {
		s.optional = true
		return nil
	}}
}
