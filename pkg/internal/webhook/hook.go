// Package webhook serves admission hooks over TLS, and keeps their certificates and their registration in order.
//
// A hook that is unready, slow or broken gets its failure policy and holds up no other. Replicas share certificate
// authorities through one Secret, and none changes to a new authority before the API server trusts it. The Secret and
// the two webhook configurations are watched by name, repaired when they drift, and not written when they are right.
package webhook

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"runtime/debug"
	"slices"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

const (
	defaultTimeout = 10 * time.Second
	maxTimeout     = 30 * time.Second
	maxConditions  = 64
)

// Hook is one admission handler and the requests that it wants.
type Hook struct {
	// Name is set by the host, from the name of the definition.
	Name     string
	Mutating bool
	Kind     schema.GroupVersionKind
	// Operations defaults to create and update.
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
	// Admit answers one request, with Undecided if it cannot tell. Call it through Review.
	Admit func(context.Context, *admissionv1.AdmissionRequest) *admissionv1.AdmissionResponse
}

// Undecided is the response of a hook that can neither admit nor deny, so that its failure policy applies.
func Undecided(cause error) *admissionv1.AdmissionResponse {
	return &admissionv1.AdmissionResponse{Result: &metav1.Status{
		Status:  metav1.StatusFailure,
		Code:    http.StatusInternalServerError,
		Reason:  metav1.StatusReasonInternalError,
		Message: cause.Error(),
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
	case !resp.Allowed && resp.Result != nil && resp.Result.Code >= http.StatusInternalServerError:
		return nil, errors.New(resp.Result.Message)
	}
	return resp, nil
}

// Validate reports what the API server would refuse in the hook's registration, apart from its name and its CEL.
func (h *Hook) Validate() error {
	switch {
	case h.Admit == nil:
		return errors.New("there is no function to call")
	case h.Kind.Version == "" || h.Kind.Kind == "":
		return fmt.Errorf("the kind %q needs a version and a name", h.Kind)
	case h.Timeout < 0 || h.Timeout > maxTimeout || h.Timeout%time.Second != 0:
		return fmt.Errorf("the timeout %v is not a whole number of seconds from 1s to %v", h.Timeout, maxTimeout)
	case h.Reinvoke && !h.Mutating:
		return errors.New("only a mutating handler can be reinvoked")
	case len(h.MatchConditions) > maxConditions:
		return fmt.Errorf("there are %d match conditions, and the limit is %d", len(h.MatchConditions), maxConditions)
	}
	for _, op := range h.Operations {
		if op != admissionv1.Create && op != admissionv1.Update && op != admissionv1.Delete {
			return fmt.Errorf("the operation %q is not CREATE, UPDATE or DELETE", op)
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

// Matches says whether the API server would send req to the hook, given the labels of the request's namespace.
// It does not evaluate MatchConditions, which would link CEL into every binary.
func (h *Hook) Matches(req *admissionv1.AdmissionRequest, namespaceLabels map[string]string) bool {
	if schema.GroupVersionKind(req.Kind) != h.Kind || req.SubResource != "" || !slices.Contains(h.operations(), req.Operation) {
		return false
	}
	objectLabels := labelsOf(req.Object.Raw, req.OldObject.Raw)
	if h.Kind.GroupKind() == (schema.GroupKind{Kind: "Namespace"}) {
		// A Namespace is selected by its own labels.
		if len(objectLabels) > 0 && !selects(h.NamespaceSelector, objectLabels[0]) {
			return false
		}
	} else if req.Namespace != "" && !selects(h.NamespaceSelector, namespaceLabels) {
		return false
	}
	return h.ObjectSelector == nil ||
		slices.ContainsFunc(objectLabels, func(set labels.Set) bool { return selects(h.ObjectSelector, set) })
}

func (h *Hook) operations() []admissionv1.Operation {
	if len(h.Operations) == 0 {
		return []admissionv1.Operation{admissionv1.Create, admissionv1.Update}
	}
	return h.Operations
}

func (h *Hook) timeout() time.Duration { return cmp.Or(h.Timeout, defaultTimeout) }

// labelsOf returns the labels of each object that is present.
func labelsOf(objects ...[]byte) []labels.Set {
	var sets []labels.Set
	for _, raw := range objects {
		var object *metav1.PartialObjectMetadata
		if json.Unmarshal(raw, &object) == nil && object != nil {
			sets = append(sets, object.Labels)
		}
	}
	return sets
}

func selects(selector *metav1.LabelSelector, set labels.Set) bool {
	if selector == nil {
		return true
	}
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	return err == nil && parsed.Matches(set)
}
