package target_test

import (
	"fmt"

	"github.com/trimtab-dev/trimtab/pkg/reconciler/target"
)

// To run it beside your own controllers, pass it to sharedmain.Main. Its name is what --controllers takes.
func Example() {
	fmt.Println(target.Controller.Name())
	// Output: target
}
