package admission

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-dev/trimtab/pkg/internal/webhook"
)

// Selection is the part of a handler's registration that can follow its configuration. The zero value selects every
// request.
type Selection struct {
	// None takes the handler out of the webhook configuration.
	None bool
	// NamespaceSelector and MatchCondition are as the options of those names.
	NamespaceSelector metav1.LabelSelector
	MatchCondition    string
	// First has a mutating handler called before other programs' webhooks. The API server calls them in the order of
	// their configurations' names, so the handler moves to the configuration 0-PROCESS.NAMESPACE.
	First bool
}

// Registration holds a handler's current [Selection]. It is safe for concurrent use.
//
// The API server follows a change a moment later, and a table ignores it, so the handler must still check that a
// request is one for it.
type Registration struct{ dynamic webhook.Dynamic }

// NewRegistration returns one for [Dynamic]. Until the first Set, the handler stays registered as other replicas left
// it, or not at all. registered is called whenever a new selection has been written. It may be nil, and must not block.
func NewRegistration(registered func()) *Registration {
	return &Registration{webhook.Dynamic{OnRegistered: registered}}
}

// Set replaces the selection, and does not wait for the write. Among replicas, the latest change wins.
func (r *Registration) Set(s Selection) {
	r.dynamic.Set(webhook.Selection{None: s.None, NamespaceSelector: s.NamespaceSelector, MatchCondition: s.MatchCondition, First: s.First})
}

// Pending reports whether the latest selection has yet to be written.
func (r *Registration) Pending() bool { return r.dynamic.Pending() }

// Dynamic registers the handler as r says, in place of [NamespaceSelector] and [MatchCondition]. For a mutating handler,
// the process needs its permissions on the MutatingWebhookConfiguration 0-PROCESS.NAMESPACE too.
func Dynamic(r *Registration) Option {
	return Option{func(h *webhook.Hook) { h.Dynamic = &r.dynamic }}
}
