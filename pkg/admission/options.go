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

// Option changes a default of [Mutate], [Validate] or [FromMethods]. The zero Option changes nothing.
type Option struct {
	apply func(*webhook.Hook)
}

// Kind names the kinds to handle. By default there is one, which comes from the type's GetGroupVersionKind method, or
// else from client-go's scheme. Unstructured and metadata-only types need it. [Request].Kind tells several apart.
func Kind(kinds ...schema.GroupVersionKind) Option {
	return Option{func(h *webhook.Hook) { h.Kinds = append(h.Kinds, kinds...) }}
}

// Subresources picks the subresources whose writes the handler sees too, as updates of the whole object: any of
// "scale", "status", "ephemeralcontainers", "resize", "finalize" and "approval".
//
// The default is "scale" for a validating handler with no [ObjectSelector] or [MatchCondition], and otherwise none.
// For "scale" the process needs get on the object, and on its CRD if it has one.
func Subresources(names ...string) Option {
	return Option{func(h *webhook.Hook) { h.Subresources = append([]string{}, names...) }}
}

// Resource picks requests as a webhook rule does, in place of [Kind]: each part can be "*", and the resource can name a
// subresource, as in "pods/eviction". The handler gets the object that the API server sends, here an Eviction. It can
// be given more than once.
func Resource(group, version, resource string) Option {
	return Option{func(h *webhook.Hook) {
		h.Rules = append(h.Rules, webhook.Rule{Rule: registrationv1.Rule{
			APIGroups: []string{group}, APIVersions: []string{version}, Resources: []string{resource},
		}})
	}}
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
