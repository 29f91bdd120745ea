package definition_test

import (
	"fmt"

	"github.com/trimtab-dev/trimtab/pkg/controller"
	"github.com/trimtab-dev/trimtab/pkg/reconciler/definition"
)

// To run them beside your own controllers, pass them to sharedmain.Main. Their names are what --controllers takes.
func Example() {
	for _, d := range []controller.Definition{
		definition.ComponentController, definition.TraitController,
	} {
		fmt.Println(d.Name())
	}
	// Output:
	// component-definition
	// trait-definition
}
