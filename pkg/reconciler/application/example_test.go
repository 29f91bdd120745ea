package application_test

import (
	"github.com/trimtab-dev/trimtab/pkg/reconciler/application"
	"github.com/trimtab-dev/trimtab/pkg/reconciler/definition"
	"github.com/trimtab-dev/trimtab/pkg/sharedmain"
)

// The whole main of a process that runs Applications, with room for controllers of your own. It takes the place of the
// bundled one: two processes of different names share no Leases, so give that --controllers=-NAME for each one here.
func Example() {
	sharedmain.Main("platform", application.Controller, definition.ComponentController, definition.TraitController)
}
