// Command webhook runs Trimtab's bundled admission handlers.
package main

import (
	"context"

	"github.com/trimtab-dev/trimtab/internal/bundle"
)

func main() {
	program := bundle.Webhook()
	program.Main(context.Background(), program.Definitions...)
}
