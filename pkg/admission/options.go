package admission

import (
	"fmt"
	"slices"
	"time"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/trimtab-dev/trimtab/pkg/internal/webhook"
)

// Option changes a default of [Mutate] or [Validate]. The zero Option changes nothing.
type Option struct {
	apply func(*webhook.Hook)
}

// Kind names the kind to handle. By default it comes from the type's GetGroupVersionKind method, or else from
// client-go's scheme. Unstructured and metadata-only types need it.
func Kind(kind schema.GroupVersionKind) Option {
	return Option{func(h *webhook.Hook) { h.Kind = kind }}
}

// Operations picks the operations to handle. The default is [Create] and [Update]. Only [Validate] takes [Delete].
func Operations(operations ...Operation) Option {
	return Option{func(h *webhook.Hook) { h.Operations = slices.Clone(operations) }}
}

// FailOpen admits a request unchanged when the handler is down or cannot decide. By default it is refused.
func FailOpen() Option {
	return Option{func(h *webhook.Hook) { h.FailOpen = true }}
}

// Timeout is how long the API server waits, in whole seconds up to 30. The default is 10 seconds.
func Timeout(timeout time.Duration) Option {
	return Option{func(h *webhook.Hook) { h.Timeout = timeout }}
}

// Reinvoke calls a mutating handler once more if a later webhook changes the object. By default it is called once.
func Reinvoke() Option {
	return Option{func(h *webhook.Hook) { h.Reinvoke = true }}
}

// SideEffects declares that the handler changes things outside the object, except when [Request].DryRun is set.
// By default it is declared to have no side effects.
func SideEffects() Option {
	return Option{func(h *webhook.Hook) { h.SideEffects = true }}
}

// NamespaceSelector limits the handler to namespaces with matching labels. The default is every namespace.
func NamespaceSelector(selector metav1.LabelSelector) Option {
	return Option{func(h *webhook.Hook) { h.NamespaceSelector = selector.DeepCopy() }}
}

// ObjectSelector limits the handler to objects whose old or new labels match. The default is every object.
func ObjectSelector(selector metav1.LabelSelector) Option {
	return Option{func(h *webhook.Hook) { h.ObjectSelector = selector.DeepCopy() }}
}

// MatchCondition limits the handler to requests for which the API server finds a CEL expression true, such as
// `request.name == "config"`. It can be given up to 64 times, and all must hold. By default there is none.
func MatchCondition(expression string) Option {
	return Option{func(h *webhook.Hook) {
		h.MatchConditions = append(h.MatchConditions, registrationv1.MatchCondition{
			Name:       fmt.Sprintf("condition-%d", len(h.MatchConditions)+1),
			Expression: expression,
		})
	}}
}
