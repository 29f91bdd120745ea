// Command controller runs Trimtab's bundled reconcilers.
package main

import (
	"context"

	"github.com/trimtab-dev/trimtab/internal/bundle"
)

func main() {
	program := bundle.Controller()
	program.Main(context.Background(), program.Definitions...)
}
