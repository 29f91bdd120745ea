package admission

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"unicode"

	admissionv1 "k8s.io/api/admission/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/trimtab-dev/trimtab/pkg/reconciler"
)

// Operation is what a request does to its object.
type Operation = admissionv1.Operation

// The operations that a handler can take.
const (
	Create = admissionv1.Create
	Update = admissionv1.Update
	Delete = admissionv1.Delete
	// Connect is for [Resource], as with "pods/exec".
	Connect = admissionv1.Connect
)

// Request describes the request that a handler is deciding.
type Request struct {
	// UID identifies this call. A reinvocation has another.
	UID       types.UID
	Operation Operation
	// Kind is that of the handler's object.
	Kind schema.GroupVersionKind
	// Subresource is empty unless the request is for one.
	Subresource string
	// Namespace is the request's. An object that arrives without one is given it before the handler is called.
	Namespace string
	// Name is empty while an object with generateName is being mutated.
	Name string
	User authenticationv1.UserInfo
	// DryRun is true if nothing will be stored. The handler must then change nothing outside the object.
	DryRun bool
}

type callKey struct{}

// call is the state of one call of a handler.
type call struct {
	request *admissionv1.AdmissionRequest
	old     reconciler.Object

	mu       sync.Mutex
	warnings []string
}

// RequestFrom describes the request of the handler that was given ctx. Outside a handler it is the zero Request.
func RequestFrom(ctx context.Context) Request {
	c, ok := ctx.Value(callKey{}).(*call)
	if !ok {
		return Request{}
	}
	req := c.request
	return Request{
		UID:         req.UID,
		Operation:   req.Operation,
		Kind:        schema.GroupVersionKind(req.Kind),
		Subresource: req.SubResource,
		Namespace:   req.Namespace,
		Name:        req.Name,
		User:        req.UserInfo,
		DryRun:      req.DryRun != nil && *req.DryRun,
	}
}

// Old returns the stored version of the handler's object, on an update or a delete. Pass the handler's own object:
// it fixes the type, so that asking for the wrong one cannot look like a create.
func Old[T reconciler.Object](ctx context.Context, _ T) (old T, ok bool) {
	if c, inHandler := ctx.Value(callKey{}).(*call); inHandler {
		old, ok = c.old.(T)
	}
	return old, ok
}

// Warnf adds a warning that the client shows, whether the request is admitted or denied. Outside a handler it does
// nothing. Control characters become spaces, since the API server drops a warning that has any.
func Warnf(ctx context.Context, format string, args ...any) {
	c, ok := ctx.Value(callKey{}).(*call)
	if !ok {
		return
	}
	text := strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, fmt.Sprintf(format, args...))
	c.mu.Lock()
	defer c.mu.Unlock()
	c.warnings = append(c.warnings, text)
}

func (c *call) takeWarnings() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.warnings)
}

// Denyf returns the error by which a handler refuses a request, whatever its failure policy. It formats like
// fmt.Errorf, and can be wrapped or joined: the client sees the text of the whole error.
func Denyf(format string, args ...any) error { return &denial{fmt.Errorf(format, args...)} }

type denial struct{ reason error }

func (d *denial) Error() string { return d.reason.Error() }
func (d *denial) Unwrap() error { return d.reason }
