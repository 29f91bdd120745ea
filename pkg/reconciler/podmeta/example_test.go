package podmeta_test

import (
	"fmt"

	"github.com/trimtab-dev/trimtab/pkg/controller"
	"github.com/trimtab-dev/trimtab/pkg/reconciler/podmeta"
)

// To run them beside your own controllers, pass them to sharedmain.Main. Their names are what --controllers takes.
func Example() {
	for _, d := range []controller.Definition{
		podmeta.Controller, podmeta.PolicyWebhook, podmeta.Webhook,
	} {
		fmt.Println(d.Name())
	}
	// Output:
	// podmeta
	// podmeta-policy
	// podmeta-admission
}
