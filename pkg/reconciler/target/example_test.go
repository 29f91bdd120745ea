package target_test

import (
	"github.com/trimtab-dev/trimtab/pkg/reconciler/target"
	"github.com/trimtab-dev/trimtab/pkg/sharedmain"
)

// A process that only reports which clusters answer.
func Example() {
	sharedmain.Main("clusters", target.Controller)
}
