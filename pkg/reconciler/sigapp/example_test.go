package sigapp_test

import (
	"fmt"

	"github.com/trimtab-dev/trimtab/pkg/reconciler/sigapp"
)

// To run it beside your own controllers, pass it to sharedmain.Main. Its name is what --controllers takes.
func Example() {
	fmt.Println(sigapp.Controller(&sigapp.Options{AdoptNamespaces: []string{"legacy"}}).Name())
	// Output: sig-app
}
