// Package processtest runs definitions under sharedmain, for the framework's tests of webhooks and probes.
package processtest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"sync"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/trimtab-dev/trimtab/pkg/controller"
	"github.com/trimtab-dev/trimtab/pkg/localcluster/clustertest"
	"github.com/trimtab-dev/trimtab/pkg/sharedmain"
)

// Process is a process within the test's own, which listens on loopback.
type Process struct {
	sharedmain.Addresses
	// Stop waits until the process has drained. It is called when the test ends.
	Stop func()
}

// Run starts a process whose system namespace is the one given. It logs to the test.
func Run(t *testing.T, config *rest.Config, namespace string, definitions ...controller.Definition) Process {
	t.Helper()
	return RunWith(t, config, namespace, nil, definitions...)
}

// RunWith is Run with more flags.
func RunWith(t *testing.T, config *rest.Config, namespace string, flags []string, definitions ...controller.Definition) Process {
	t.Helper()
	ctx, cancel := context.WithCancel(context.Background())
	listening, done := make(chan sharedmain.Addresses, 1), make(chan error, 1)
	go func() {
		defer close(listening)
		done <- sharedmain.Process{
			Name: "test", Config: config, Log: t.Output(),
			Args: append([]string{
				"--system-namespace=" + namespace, "--leader-elect=false", "--log-level=warn",
				"--probe-address=127.0.0.1:0", "--metrics-address=0", "--debug-address=0",
			}, flags...),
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

// AwaitProbe waits until a probe's status code and body, with a space between them, match a regular expression.
func (p Process) AwaitProbe(t *testing.T, path, pattern string) {
	t.Helper()
	clustertest.Eventually(t, path, func() error {
		req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+p.Probes+path, nil)
		if err != nil {
			return err
		}
		resp, err := http.DefaultClient.Do(req)
		if err != nil {
			return err
		}
		defer resp.Body.Close()
		body, err := io.ReadAll(resp.Body)
		if got := fmt.Sprintf("%d %s", resp.StatusCode, body); !regexp.MustCompile(pattern).MatchString(got) {
			return errors.New(got)
		}
		return err
	})
}
