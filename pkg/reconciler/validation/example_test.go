package validation_test

import (
	"fmt"

	"github.com/trimtab-dev/trimtab/pkg/controller"
	"github.com/trimtab-dev/trimtab/pkg/reconciler/validation"
)

// To run them beside your own controllers, pass them to sharedmain.Main. Their names are what --controllers takes.
func Example() {
	for _, d := range []controller.Definition{
		validation.ApplicationWebhook, validation.BindingWebhook, validation.ComponentWebhook, validation.TraitWebhook,
	} {
		fmt.Println(d.Name())
	}
	// Output:
	// application-validation
	// binding-validation
	// component-definition-validation
	// trait-definition-validation
}
