package sharedmain_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/trimtab-dev/trimtab/pkg/controller"
	"github.com/trimtab-dev/trimtab/pkg/internal/testkit"
	"github.com/trimtab-dev/trimtab/pkg/localcluster"
	"github.com/trimtab-dev/trimtab/pkg/localcluster/clustertest"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
	"github.com/trimtab-dev/trimtab/pkg/sharedmain"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

// childEnv makes the test binary a controller process, for what only a real one shows: signals and exit codes.
const childEnv = "SHAREDMAIN_TEST_CHILD"

func TestMain(m *testing.M) {
	if os.Getenv(childEnv) != "" {
		sharedmain.Main("child", widgets("gated", gated))
	}
	clustertest.Main(m)
}

type (
	widget = testkit.Widget
	spec   = testkit.WidgetSpec
)

var freePorts = []string{"--probe-address=127.0.0.1:0", "--metrics-address=127.0.0.1:0", "--debug-address=127.0.0.1:0"}

func newRig(t *testing.T) *testkit.Rig {
	t.Helper()
	t.Parallel()
	return testkit.New(t, clustertest.Shared(t, localcluster.Options{NoControllers: true}))
}

func widgets(name string, r reconciler.Func[*widget]) controller.Definition {
	return controller.Define(name, func(ctx context.Context) (*controller.Controller, error) {
		return controller.New(ctx, watch.Typed[*widget](ctx, watch.Namespaces(watch.SystemNamespace(ctx))), r)
	})
}

func copyValue(_ context.Context, w *widget) error {
	w.Status.Value = w.Spec.Value
	return nil
}

// output is a log that can be read while it is written.
type output struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

type running struct {
	sharedmain.Addresses
	log  *output
	stop func() error
}

// run starts a process in this one. A nil config is the administrator's.
func run(t testing.TB, rig *testkit.Rig, config *rest.Config, args []string, definitions ...controller.Definition) *running {
	t.Helper()
	if config == nil {
		config = rig.Options().Config
	}
	ctx, cancel := context.WithCancel(context.Background())
	listening, done := make(chan sharedmain.Addresses, 1), make(chan error, 1)
	r := &running{log: &output{}, stop: sync.OnceValue(func() error { cancel(); return <-done })}
	go func() {
		done <- sharedmain.Process{
			Name: "test", Namespace: rig.Namespace, Config: config, Log: r.log, Args: append(args, freePorts...),
			Listening: func(a sharedmain.Addresses) { listening <- a },
		}.Run(ctx, definitions...)
		close(listening)
	}()
	var ok bool
	if r.Addresses, ok = <-listening; !ok {
		t.Fatal(r.stop())
	}
	t.Cleanup(func() {
		if err := r.stop(); err != nil || t.Failed() {
			t.Errorf("the process ended with %v, and logged:\n%s", err, r.log)
		}
	})
	return r
}

// fetch returns a reply's code and body, as one text.
func fetch(t testing.TB, address, path string) string {
	t.Helper()
	req := testkit.Must(http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+address+path, nil))(t)
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return err.Error()
	}
	defer resp.Body.Close()
	return fmt.Sprintf("%d %s", resp.StatusCode, testkit.Must(io.ReadAll(resp.Body))(t))
}

// await waits until a text matches every pattern.
func await(t testing.TB, text func() string, patterns ...string) {
	t.Helper()
	clustertest.Eventually(t, strings.Join(patterns, " and "), func() error {
		got := text()
		for _, pattern := range patterns {
			if !regexp.MustCompile(pattern).MatchString(got) {
				return errors.New("no " + pattern + " in " + got)
			}
		}
		return nil
	})
}

func serves(t testing.TB, address, path string, patterns ...string) {
	t.Helper()
	await(t, func() string { return fetch(t, address, path) }, patterns...)
}

func shows(t *testing.T, rig *testkit.Rig, name, value string) {
	t.Helper()
	await(t, func() string { return rig.Get("Widget", name).Status.Value }, "^"+value+"$")
}

func apply(t *testing.T, rig *testkit.Rig, manifest string) {
	t.Helper()
	if err := rig.Cluster.Apply(t.Context(), []byte(strings.ReplaceAll(manifest, "NAMESPACE", rig.Namespace))); err != nil {
		t.Fatal(err)
	}
}
