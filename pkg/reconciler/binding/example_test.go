package binding_test

import (
	"github.com/trimtab-dev/trimtab/pkg/reconciler/application"
	"github.com/trimtab-dev/trimtab/pkg/reconciler/binding"
	"github.com/trimtab-dev/trimtab/pkg/sharedmain"
)

// A binding runs the revisions that its Application's controller stores, so host the two together.
func Example() {
	sharedmain.Main("platform", application.Controller, binding.Controller)
}
