package operations

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"k8s.io/client-go/rest"

	"github.com/trimtab-dev/trimtab/internal/cli"
)

// attempt is one run of the command, through a proxy on loopback.
type attempt struct {
	args  []string
	stdin string
	// asked runs when the answer is read.
	asked func()
	// refuse gives the requests that are answered with a 403.
	refuse func(*http.Request) bool
	// interruptAt is the beginning of the first write that is not made, as "METHOD PATH".
	interruptAt string
	// meanwhile runs once, before the first write that begins so.
	meanwhile map[string]func()
}

// uninstall returns standard output, and the writes that were no dry run.
func (c cluster) uninstall(a attempt, wantCode int, wantMessages ...string) (stdout string, writes []string) {
	c.Helper()
	ctx, interrupt := context.WithCancel(c.Context())
	defer interrupt()
	server, err := url.Parse(c.Stack.Config().Host)
	c.Must(err)
	proxy := httputil.NewSingleHostReverseProxy(server)
	proxy.Transport, err = rest.TransportFor(c.Stack.Config())
	c.Must(err)
	proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	var mu sync.Mutex
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if a.refuse != nil && a.refuse(r) {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		if write := r.Method + " " + r.URL.Path; changes(r) {
			mu.Lock()
			defer mu.Unlock()
			if a.interruptAt != "" && strings.HasPrefix(write, a.interruptAt) {
				interrupt()
				return
			}
			for prefix, f := range a.meanwhile {
				if strings.HasPrefix(write, prefix) {
					delete(a.meanwhile, prefix)
					f()
				}
			}
			writes = append(writes, write)
		}
		proxy.ServeHTTP(w, r)
	}))
	kubeconfig := filepath.Join(c.TempDir(), "kubeconfig")
	c.Must(os.WriteFile(kubeconfig, []byte(`{current-context: c, contexts: [{name: c, context: {cluster: c}}], clusters: [{name: c, cluster: {server: "`+front.URL+`"}}]}`), 0o600))
	var out, messages strings.Builder
	code := cli.Run(ctx, append([]string{"uninstall", "--kubeconfig", kubeconfig}, a.args...), cli.Streams{In: keyboard{strings.NewReader(a.stdin), a.asked}, Out: &out, Err: &messages})
	front.Close()
	c.Logf("trimtab uninstall %s\n%s", a.args, &messages)
	if code != wantCode || slices.ContainsFunc(wantMessages, func(want string) bool { return !strings.Contains(messages.String(), want) }) {
		c.Fatalf("it exits with %d, want %d and the messages %q", code, wantCode, wantMessages)
	}
	for prefix := range a.meanwhile {
		c.Fatalf("it never sent %s", prefix)
	}
	return out.String(), writes
}

type keyboard struct {
	io.Reader
	asked func()
}

func (k keyboard) Read(p []byte) (int, error) {
	if k.asked != nil {
		k.asked()
	}
	return k.Reader.Read(p)
}

func changes(r *http.Request) bool {
	body, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(body))
	return r.Method != http.MethodGet && !r.URL.Query().Has("dryRun") && !bytes.Contains(body, []byte(`"dryRun":["All"]`))
}

func (c cluster) leavesAlone(a attempt, wantCode int, wantMessages ...string) string {
	c.Helper()
	stdout, writes := c.uninstall(a, wantCode, wantMessages...)
	if len(writes) > 0 {
		c.Fatalf("it must change nothing, and sent %q", writes)
	}
	return stdout
}
