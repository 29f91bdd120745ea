package rollout_test

import (
	"github.com/trimtab-dev/trimtab/pkg/reconciler/application"
	"github.com/trimtab-dev/trimtab/pkg/reconciler/binding"
	"github.com/trimtab-dev/trimtab/pkg/reconciler/rollout"
	"github.com/trimtab-dev/trimtab/pkg/sharedmain"
)

// The controller only decides each step, so it goes with those that apply them.
func Example() {
	sharedmain.Main("platform", application.Controller, binding.Controller, rollout.Controller)
}
