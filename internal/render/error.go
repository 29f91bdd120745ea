package render

import "fmt"

// Reason classifies an [Error], and is a condition's reason.
type Reason string

// Why a component does not render.
const (
	// InvalidProperties is a property that is wrong, missing or unknown.
	InvalidProperties Reason = "InvalidProperties"
	// InvalidTemplate is a definition that does not compile or evaluate, or whose output is not Kubernetes objects.
	InvalidTemplate Reason = "InvalidTemplate"
	// Refused is a template that set errs, or a chart that called fail or required.
	Refused Reason = "RefusedByTemplate"
	// TraitNotAllowed is a breach of appliesToWorkloads or conflictsWith.
	TraitNotAllowed Reason = "TraitNotAllowed"
	// PatchFailed is a trait's patch that does not fit.
	PatchFailed Reason = "PatchFailed"
	// LimitExceeded is a render that took too much time or memory, or wrote too much.
	LimitExceeded Reason = "RenderLimitExceeded"
	// InvalidChart is a chart that may not be fetched, does not match its pin, or uses what is not supported.
	InvalidChart Reason = "InvalidChart"
)

// Error is a fault of a definition or of its properties. Its message names the component, where there is one.
type Error struct {
	Reason  Reason `json:"reason"`
	Message string `json:"message"`
	// Incomplete is set if the properties that are given fit, and required ones are missing.
	Incomplete bool `json:"incomplete,omitempty"`
}

// Errorf returns an [*Error].
func Errorf(reason Reason, format string, args ...any) error {
	return &Error{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string { return e.Message }

// Overridable reports whether an Application that runs nothing itself may leave the fault for its bindings to fix.
func (e *Error) Overridable() bool { return e.Incomplete || e.Reason == Refused }
