package placement_test

import (
	"github.com/trimtab-dev/trimtab/pkg/reconciler/placement"
	targets "github.com/trimtab-dev/trimtab/pkg/reconciler/target"
	"github.com/trimtab-dev/trimtab/pkg/sharedmain"
)

// A process that only schedules: it probes Targets and picks among them, and leaves the delivery to another.
func Example() {
	sharedmain.Main("scheduler", targets.Controller, placement.Controller)
}
