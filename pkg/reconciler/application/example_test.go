package application_test

import (
	"fmt"

	"github.com/trimtab-dev/trimtab/pkg/reconciler/application"
)

// To run it beside your own controllers, pass it to sharedmain.Main. Its name is what --controllers takes.
func Example() {
	fmt.Println(application.Controller.Name())
	// Output: application
}
