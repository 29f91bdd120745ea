package remoteresource_test

import (
	"github.com/trimtab-dev/trimtab/pkg/reconciler/placement"
	"github.com/trimtab-dev/trimtab/pkg/reconciler/remoteresource"
	"github.com/trimtab-dev/trimtab/pkg/reconciler/target"
	"github.com/trimtab-dev/trimtab/pkg/sharedmain"
)

// Delivery to other clusters, without Applications.
func Example() {
	sharedmain.Main("fleet", target.Controller, placement.Controller, remoteresource.Controller)
}
