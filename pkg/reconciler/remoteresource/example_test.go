package remoteresource_test

import (
	"fmt"

	"github.com/trimtab-dev/trimtab/pkg/reconciler/remoteresource"
)

// To run it beside your own controllers, pass it to sharedmain.Main. Its name is what --controllers takes.
func Example() {
	fmt.Println(remoteresource.Controller.Name())
	// Output: remoteresource
}
