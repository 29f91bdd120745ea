package admission

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"reflect"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
	"github.com/trimtab-dev/trimtab/pkg/internal/webhook"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
)

// Handler is an admission webhook for one kind. [Mutate] and [Validate] make one, for [Define].
type Handler struct{ hook *webhook.Hook }

// Mutate makes a handler that changes objects in place. It may see an object that it has already changed, so it
// should be idempotent. The function is called concurrently.
func Mutate[T reconciler.Object](mutate func(ctx context.Context, obj T) error, options ...Option) (*Handler, error) {
	return newHandler(mutate, true, options)
}

// Validate makes a handler that admits or denies objects, after all mutation. On a delete it gets the object that
// is to be deleted. Changes to the object are dropped. The function is called concurrently.
func Validate[T reconciler.Object](validate func(ctx context.Context, obj T) error, options ...Option) (*Handler, error) {
	return newHandler(validate, false, options)
}

func newHandler[T reconciler.Object](fn func(context.Context, T) error, mutating bool, options []Option) (*Handler, error) {
	objectType := reflect.TypeFor[T]()
	if objectType.Kind() != reflect.Pointer {
		return nil, fmt.Errorf("admission handler for %v: the type must be a pointer to a struct", objectType)
	}
	hook := &webhook.Hook{Mutating: mutating}
	for _, option := range options {
		if option.apply != nil {
			option.apply(hook)
		}
	}
	if hook.Kind.Empty() {
		var err error
		if hook.Kind, err = kube.KindOf(kube.New[T]()); err != nil {
			return nil, fmt.Errorf("admission handler for %v: the type does not tell its kind: pass admission.Kind", objectType)
		}
	}
	if fn != nil {
		hook.Admit = typed[T]{fn: fn, mutating: mutating}.admit
	}
	if err := hook.Validate(); err != nil {
		return nil, fmt.Errorf("admission handler for %s: %w", hook.Kind.Kind, err)
	}
	return &Handler{hook}, nil
}

// typed adapts a function of T to admission requests.
type typed[T reconciler.Object] struct {
	fn       func(context.Context, T) error
	mutating bool
}

func (t typed[T]) admit(ctx context.Context, req *admissionv1.AdmissionRequest) *admissionv1.AdmissionResponse {
	call := &call{request: req}
	patch, err := t.run(context.WithValue(ctx, callKey{}, call), call)
	resp := &admissionv1.AdmissionResponse{Allowed: err == nil, Warnings: call.takeWarnings()}
	if _, denied := errors.AsType[*denial](err); denied {
		resp.Result = &metav1.Status{
			Status: metav1.StatusFailure, Code: http.StatusForbidden, Reason: metav1.StatusReasonForbidden, Message: err.Error(),
		}
	} else if err != nil {
		return webhook.Undecided(err)
	}
	if len(patch) > 0 {
		resp.Patch, resp.PatchType = patch, new(admissionv1.PatchTypeJSONPatch)
	}
	return resp
}

// run calls the function, and returns the patch if it changed anything.
func (t typed[T]) run(ctx context.Context, call *call) ([]byte, error) {
	req := call.request
	raw := req.Object.Raw
	if req.Operation == admissionv1.Delete {
		raw = req.OldObject.Raw
	}
	obj, err := decode[T](raw, req)
	if err != nil {
		return nil, fmt.Errorf("reading the %s: %w", req.Kind.Kind, err)
	}
	if req.Operation != admissionv1.Create {
		if call.old, err = decode[T](req.OldObject.Raw, req); err != nil {
			return nil, fmt.Errorf("reading the old %s: %w", req.Kind.Kind, err)
		}
	}
	if !t.mutating {
		return nil, t.fn(ctx, obj)
	}

	before, err := json.Marshal(obj)
	if err != nil {
		return nil, fmt.Errorf("encoding the %s: %w", req.Kind.Kind, err)
	}
	if err := t.fn(ctx, obj); err != nil {
		return nil, err
	}
	after, err := json.Marshal(obj)
	if err != nil {
		return nil, fmt.Errorf("encoding the mutated %s: %w", req.Kind.Kind, err)
	}
	return makePatch(raw, before, after)
}

func decode[T reconciler.Object](raw []byte, req *admissionv1.AdmissionRequest) (T, error) {
	obj := kube.New[T]()
	if len(raw) == 0 {
		return obj, errors.New("the request does not hold it")
	}
	if err := kjson.Unmarshal(raw, obj); err != nil {
		return obj, err
	}
	// A request about a Namespace gives its name as the namespace.
	if isNamespace := req.Kind.Group == "" && req.Kind.Kind == "Namespace"; !isNamespace && obj.GetNamespace() == "" {
		obj.SetNamespace(req.Namespace)
	}
	return obj, nil
}
