// Package operations tests what an operator does, on a real control plane: monitoring, granting permissions and uninstalling.
// The tests share one installation, so they run one after another.
package operations

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/trimtab-dev/trimtab/internal/cli/demo"
	"github.com/trimtab-dev/trimtab/internal/process/bundle"
	"github.com/trimtab-dev/trimtab/internal/process/stack"
	"github.com/trimtab-dev/trimtab/test/internal/admin"
)

var (
	shared *stack.Stack
	// usedBy is the tests that have run on shared. It is nil if that is of no further use.
	usedBy map[string]bool
)

func start() (err error) {
	ctx := context.Background()
	if shared != nil {
		if err := shared.Stop(); err != nil {
			return err
		}
	}
	if shared, err = stack.Start(ctx, "", io.Discard); err != nil {
		return err
	}
	if err := shared.Install(ctx); err != nil {
		return err
	}
	if err := demo.Prepare(ctx, shared); err != nil {
		return err
	}
	return runPrograms(ctx)
}

func runPrograms(ctx context.Context) error {
	controller := bundle.Controller()
	controller.Args = []string{"--lease-duration=8s"}
	controller.Wrap = func(next http.RoundTripper) http.RoundTripper { return faulty{next} }
	if err := shared.Run(ctx, controller, bundle.Webhook()); err != nil {
		return err
	}
	return shared.StandIn(ctx)
}

// unplugged, while set, fails the controller's writes of revisions in the namespace faults.
var unplugged atomic.Bool

type faulty struct{ next http.RoundTripper }

func (f faulty) RoundTrip(req *http.Request) (*http.Response, error) {
	if unplugged.Load() && strings.HasSuffix(req.URL.Path, "/namespaces/faults/storedrevisions") {
		return nil, errors.New("unplugged")
	}
	return f.next.RoundTrip(req)
}

func TestMain(m *testing.M) {
	code := m.Run()
	if shared != nil {
		if err := shared.Stop(); err != nil {
			fmt.Fprintln(os.Stderr, err)
			code = 1
		}
	}
	os.Exit(code)
}

// cluster adds what these tests do to an administrator.
type cluster struct{ admin.Client }

func home(t *testing.T) cluster {
	if testing.Short() {
		t.Skip("needs a control plane")
	}
	if usedBy == nil || usedBy[t.Name()] {
		if err := start(); err != nil {
			t.Fatal(err)
		}
		usedBy = map[string]bool{}
	}
	usedBy[t.Name()] = true
	return connect(t, shared)
}

func connect(t *testing.T, s *stack.Stack) cluster { return cluster{admin.Connect(t, s)} }

func (c cluster) step(name string, f func(c cluster)) {
	c.Helper()
	if !c.Run(name, func(t *testing.T) { f(connect(t, c.Stack)) }) {
		c.FailNow()
	}
}
