// Command warmcluster starts and stops a local control plane, so that its binaries are installed before the tests
// run: a first build from source would outlast their deadlines, and they would hide its progress.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"

	"github.com/trimtab-dev/trimtab/pkg/localcluster"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	cluster, err := localcluster.Start(ctx, localcluster.Options{NoControllers: true, Progress: os.Stderr})
	if err == nil {
		fmt.Fprintln(os.Stderr, "Testing against Kubernetes", cluster.Version())
		err = cluster.Stop()
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}
