package sigapp_test

import (
	"flag"

	"github.com/trimtab-dev/trimtab/pkg/reconciler/sigapp"
	"github.com/trimtab-dev/trimtab/pkg/sharedmain"
)

// A process that serves only app.k8s.io Applications. Main parses --adopt-namespaces along with its own flags.
func Example() {
	options := &sigapp.Options{}
	options.AddFlags(flag.CommandLine)
	sharedmain.Main("applications", sigapp.Controller(options))
}
