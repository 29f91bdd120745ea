package binding_test

import (
	"fmt"

	"github.com/trimtab-dev/trimtab/pkg/reconciler/binding"
)

// To run it beside your own controllers, pass it to sharedmain.Main. Its name is what --controllers takes.
func Example() {
	fmt.Println(binding.Controller.Name())
	// Output: binding
}
