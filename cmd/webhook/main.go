// Command webhook runs Trimtab's bundled admission handlers.
package main

import (
	"context"

	"github.com/trimtab-dev/trimtab/internal/process/bundle"
	"github.com/trimtab-dev/trimtab/internal/process/version"
)

func main() {
	program := bundle.Webhook()
	program.Flags = version.WithFlag(program.Flags, program.Name)
	program.Main(context.Background(), program.Definitions...)
}
