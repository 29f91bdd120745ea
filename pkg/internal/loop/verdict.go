package loop

import (
	"errors"
	"reflect"
	"time"

	"knative.dev/pkg/controller"

	"github.com/trimtab-dev/trimtab/pkg/internal/instruments"
	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
)

// Verdict is what a reconciler's error asks for.
type Verdict struct {
	Result instruments.Result
	// Backoff asks for a retry, later each time.
	Backoff bool
	// Again asks for another reconcile After a delay.
	Again bool
	After time.Duration
}

// Knative's predicates look through joined errors, where one requeue would hide a real failure beside it.
var (
	permanentType = reflect.TypeOf(controller.NewPermanentError(nil))
	requeueType   = reflect.TypeOf(controller.NewRequeueImmediately())
	skipType      = reflect.TypeOf(controller.NewSkipKey(""))
)

// Judge reads an error made with Knative's constructors, which package reconciler also uses. Joined errors get the
// worst result and the soonest reconcile that any of them asks for.
func Judge(err error) Verdict {
	if err == nil {
		return Verdict{}
	}
	for ; err != nil; err = errors.Unwrap(err) {
		switch reflect.TypeOf(err) {
		case permanentType:
			return Verdict{Result: instruments.Permanent}
		case requeueType:
			_, after := controller.IsRequeueKey(err)
			return Verdict{Result: instruments.Requeue, Again: true, After: after}
		case skipType:
			return Verdict{}
		case reflect.TypeFor[*panicError]():
			return Verdict{Result: instruments.Panic, Backoff: true}
		}
		if joined, ok := err.(interface{ Unwrap() []error }); ok && len(joined.Unwrap()) > 0 {
			return judgeAll(joined.Unwrap())
		}
		if aggregate, ok := err.(interface{ Errors() []error }); ok && len(aggregate.Errors()) > 0 {
			return judgeAll(aggregate.Errors())
		}
		if errors.Unwrap(err) == nil && errors.Is(err, kube.ErrStale) {
			return Verdict{Result: instruments.Requeue, Backoff: true}
		}
	}
	return Verdict{Result: instruments.Error, Backoff: true}
}

func judgeAll(errs []error) Verdict {
	var all Verdict
	for _, err := range errs {
		one := Judge(err)
		all.Result = max(all.Result, one.Result)
		all.Backoff = all.Backoff || one.Backoff
		if one.Again && (!all.Again || one.After < all.After) {
			all.Again, all.After = true, one.After
		}
	}
	return all
}
