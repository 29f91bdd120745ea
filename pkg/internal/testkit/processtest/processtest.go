// Package processtest runs definitions under sharedmain, for the framework's tests of webhooks and probes.
package processtest

import (
	"context"
	"sync"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/trimtab-dev/trimtab/pkg/controller"
	"github.com/trimtab-dev/trimtab/pkg/sharedmain"
)

// Process is a process within the test's own, which listens on loopback and registers its webhooks by URL.
type Process struct {
	sharedmain.Addresses
	// Stop waits until the process has drained. It is called when the test ends.
	Stop func()
}

// Run starts a process whose system namespace is the one given. It logs to the test.
func Run(t *testing.T, config *rest.Config, namespace string, definitions ...controller.Definition) Process {
	t.Helper()
	ctx, cancel := context.WithCancel(context.Background())
	listening, done := make(chan sharedmain.Addresses, 1), make(chan error, 1)
	go func() {
		defer close(listening)
		done <- sharedmain.Process{
			Name: "test", Config: config, Log: t.Output(),
			Args: []string{
				"--system-namespace=" + namespace, "--leader-elect=false", "--log-level=warn",
				"--probe-address=127.0.0.1:0", "--metrics-address=0", "--debug-address=0",
			},
			Listening: func(a sharedmain.Addresses) { listening <- a },
		}.Run(ctx, definitions...)
	}()
	stop := sync.OnceFunc(func() {
		cancel()
		if err := <-done; err != nil {
			t.Error("the process ended with:", err)
		}
	})
	t.Cleanup(stop)
	addresses, ok := <-listening
	if !ok {
		t.FailNow()
	}
	return Process{addresses, stop}
}
