package webhook

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"runtime/debug"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

const (
	defaultTimeout = 10 * time.Second
	maxTimeout     = 30 * time.Second
	maxConditions  = 64
)

// Hook is one admission handler and the requests that it wants.
type Hook struct {
	// Name is unique in the process. The host makes it from the name of the definition.
	Name     string
	Mutating bool
	// Kinds are registered with their Subresources, once discovery has named their resources.
	Kinds        []schema.GroupVersionKind
	Subresources []string
	// OnlySubresources leaves out writes to the objects of Kinds themselves.
	OnlySubresources bool
	// Rules are registered as they are.
	Rules []Rule
	// Exact leaves out requests for other versions. By default the API server converts them.
	Exact bool
	// Operations is for Kinds, and for Rules that name none. It defaults to create and update.
	Operations []admissionv1.Operation
	// FailOpen admits a request on which the hook could not decide.
	FailOpen bool
	// Timeout is a whole number of seconds up to 30. It defaults to 10.
	Timeout  time.Duration
	Reinvoke bool
	// SideEffects registers the hook as NoneOnDryRun rather than None.
	SideEffects bool
	// A nil selector selects everything.
	NamespaceSelector, ObjectSelector *metav1.LabelSelector
	MatchConditions                   []registrationv1.MatchCondition
	// Dynamic, if set, takes the place of NamespaceSelector and MatchConditions.
	Dynamic *Dynamic
	// Admit answers one request, with Undecided if it cannot tell. Call it through Review.
	Admit func(context.Context, *admissionv1.AdmissionRequest) *admissionv1.AdmissionResponse
}

// undecided marks the result of [Undecided], to tell it from a denial with the same code.
const undecided metav1.CauseType = "HandlerUndecided"

// Undecided is the response of a hook that can neither admit nor deny, so that its failure policy applies.
func Undecided(cause error) *admissionv1.AdmissionResponse {
	return &admissionv1.AdmissionResponse{Result: &metav1.Status{
		Status:  metav1.StatusFailure,
		Code:    http.StatusInternalServerError,
		Reason:  metav1.StatusReasonInternalError,
		Message: cause.Error(),
		Details: &metav1.StatusDetails{Causes: []metav1.StatusCause{{Type: undecided, Message: cause.Error()}}},
	}}
}

// PanicError is a panic that Review recovered.
type PanicError struct {
	Value string
	Stack []byte
}

func (e *PanicError) Error() string { return "panic: " + e.Value }

// Review calls Admit. An error means that the hook panicked or could not decide: the caller applies FailOpen.
func (h *Hook) Review(ctx context.Context, req *admissionv1.AdmissionRequest) (resp *admissionv1.AdmissionResponse, err error) {
	defer func() {
		if value := recover(); value != nil {
			resp, err = nil, &PanicError{Value: fmt.Sprint(value), Stack: debug.Stack()}
		}
	}()
	resp = h.Admit(ctx, req)
	switch {
	case resp == nil:
		return nil, errors.New("the handler gave no response")
	case resp.Result != nil && apierrors.HasStatusCause(&apierrors.StatusError{ErrStatus: *resp.Result}, undecided):
		return nil, errors.New(resp.Result.Message)
	}
	return resp, nil
}

// Validate reports what the API server would refuse in the hook's registration, apart from its name and its CEL.
func (h *Hook) Validate() error {
	switch {
	case h.Admit == nil:
		return errors.New("there is no function to call")
	case h.Timeout < 0 || h.Timeout > maxTimeout || h.Timeout%time.Second != 0:
		return fmt.Errorf("the timeout %v is not a whole number of seconds from 1s to %v", h.Timeout, maxTimeout)
	case h.Reinvoke && !h.Mutating:
		return errors.New("only a mutating handler can be reinvoked")
	case h.Dynamic != nil && (h.NamespaceSelector != nil || len(h.MatchConditions) > 0):
		return errors.New("a dynamic registration has its own namespace selector and match condition")
	case len(h.MatchConditions) > maxConditions:
		return fmt.Errorf("there are %d match conditions, and the limit is %d", len(h.MatchConditions), maxConditions)
	}
	for _, kind := range h.Kinds {
		if kind.Version == "" || kind.Kind == "" {
			return fmt.Errorf("the kind %q needs a version and a name", kind)
		}
	}
	for _, op := range h.Operations {
		if op != admissionv1.Create && op != admissionv1.Update && op != admissionv1.Delete && op != admissionv1.Connect {
			return fmt.Errorf("the operation %q is not CREATE, UPDATE, DELETE or CONNECT", op)
		}
		if op == admissionv1.Delete && h.Mutating {
			return errors.New("a DELETE has no object to mutate: validate it instead")
		}
	}
	if _, err := metav1.LabelSelectorAsSelector(h.NamespaceSelector); err != nil {
		return fmt.Errorf("the namespace selector: %w", err)
	}
	if _, err := metav1.LabelSelectorAsSelector(h.ObjectSelector); err != nil {
		return fmt.Errorf("the object selector: %w", err)
	}
	return nil
}

func (h *Hook) operations() []admissionv1.Operation {
	if len(h.Operations) == 0 {
		return []admissionv1.Operation{admissionv1.Create, admissionv1.Update}
	}
	return h.Operations
}

func (h *Hook) timeout() time.Duration { return cmp.Or(h.Timeout, defaultTimeout) }
