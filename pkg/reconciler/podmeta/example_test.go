package podmeta_test

import (
	"github.com/trimtab-dev/trimtab/pkg/reconciler/podmeta"
	"github.com/trimtab-dev/trimtab/pkg/sharedmain"
)

// The whole of pod metadata in one process, which needs no CRD. It reads config-podmeta in its own system namespace.
func Example() {
	sharedmain.Main("podmeta", podmeta.Webhook, podmeta.PolicyWebhook, podmeta.Controller)
}
