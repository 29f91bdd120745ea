package definition_test

import (
	"github.com/trimtab-dev/trimtab/pkg/reconciler/definition"
	"github.com/trimtab-dev/trimtab/pkg/reconciler/validation"
	"github.com/trimtab-dev/trimtab/pkg/sharedmain"
)

// Beside their webhooks, a definition that does not compile is refused, rather than stored and reported.
func Example() {
	sharedmain.Main("platform",
		definition.ComponentController, validation.ComponentWebhook,
		definition.TraitController, validation.TraitWebhook)
}
