package validation_test

import (
	"github.com/trimtab-dev/trimtab/pkg/reconciler/validation"
	"github.com/trimtab-dev/trimtab/pkg/sharedmain"
)

// The process serves the handlers over TLS, makes their certificates and registers them.
func Example() {
	sharedmain.Main("platform-webhook",
		validation.ApplicationWebhook, validation.BindingWebhook, validation.ComponentWebhook, validation.TraitWebhook)
}
