// Command controller runs Trimtab's bundled reconcilers.
package main

import (
	"context"

	"github.com/trimtab-dev/trimtab/internal/process/bundle"
	"github.com/trimtab-dev/trimtab/internal/process/version"
)

func main() {
	paceCollector()
	program := bundle.Controller()
	program.Flags = version.WithFlag(program.Flags, program.Name)
	program.Main(context.Background(), program.Definitions...)
}
