package webhook

import (
	"context"
	"errors"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	"k8s.io/client-go/kubernetes"
	"knative.dev/pkg/logging"

	"github.com/trimtab-dev/trimtab/pkg/localcluster/clustertest"
)

// offline are options for a server that is never run.
func offline() Options {
	return Options{Client: &kubernetes.Clientset{}, Listener: &net.TCPListener{}, Namespace: "ns", Component: component, Service: "svc"}
}

func TestBadOptions(t *testing.T) {
	for want, edit := range map[string]func(*Options){
		"a client and a listener":   func(o *Options) { o.Listener = nil },
		"either a Service or a URL": func(o *Options) { o.URL = "https://localhost" },
		`component name "My App"`:   func(o *Options) { o.Component = "My App" },
		`namespace name ""`:         func(o *Options) { o.Namespace = "" },
		`Service name "a.b"`:        func(o *Options) { o.Service = "a.b" },
		`URL "http://localhost"`:    func(o *Options) { o.Service, o.URL = "", "http://localhost" },
		`URL "https://localhost?a"`: func(o *Options) { o.Service, o.URL = "", "https://localhost?a" },
	} {
		opts := offline()
		edit(&opts)
		_, err := New(opts)
		if err := wantError(err, want); err != nil {
			t.Error(err)
		}
	}
}

func TestBadHooks(t *testing.T) {
	s := must(New(offline()))(t)
	add := func(name string) error { return s.Add(&Hook{Name: name, Kinds: configMaps, Admit: allow}, nil) }
	if err := errors.Join(
		add("a"),
		wantError(add("a"), "two admission handlers are named a"),
		wantError(add("a/b"), `handler name "a/b"`),
		wantError(s.Add(&Hook{Name: "b"}, nil), "handler b: there is no function"),
	); err != nil {
		t.Error(err)
	}
}

func TestAdmissionByURL(t *testing.T) {
	r := newRig(t)
	broken := func(context.Context, *admissionv1.AdmissionRequest) *admissionv1.AdmissionResponse { panic("boom") }
	var openCalls atomic.Int64
	open := r.hook("open", false, func(context.Context, *admissionv1.AdmissionRequest) *admissionv1.AdmissionResponse {
		openCalls.Add(1)
		return Undecided(errors.New("no idea"))
	})
	open.FailOpen = true
	p := r.replica("", r.hook("deny", false, deny), r.hook("broken", false, broken), open,
		r.hook("stamp", true, func(ctx context.Context, req *admissionv1.AdmissionRequest) *admissionv1.AdmissionResponse {
			logging.FromContext(ctx).Info(ctx.Value(inheritedKey{}))
			return stamp(ctx, req)
		}))
	var synced atomic.Bool
	if err := p.Add(r.hook("cold", true, stamp), func() error {
		if !synced.Load() {
			return errors.New("the cache is cold")
		}
		return nil
	}); err != nil {
		t.Fatal(err)
	}
	p.start().settle()

	clustertest.Eventually(t, "a mutation", func() error { return r.stamped("stamp") })
	if p.logs.FilterMessage("inherited").FilterLoggerName("stamp").Len() == 0 {
		t.Error("the handler's context lacks its logger, or the values of Run's")
	}
	r.awaitRefusal("deny", "denied the request: not today")
	r.awaitRefusal("broken", "could not decide: panic: boom")
	if logs := p.logs.FilterMessageSnippet("panicked").All(); len(logs) != 1 || !strings.Contains(logs[0].ContextMap()["stack"].(string), "server_test.go") {
		t.Errorf("got the logs %v, want one panic with its stack", logs)
	}
	if _, err := r.submit("open"); err != nil || openCalls.Load() != 1 {
		t.Errorf("fail-open: got the error %v after %d calls, want none after 1", err, openCalls.Load())
	}
	r.awaitRefusal("cold", "the cache is cold")
	synced.Store(true)
	if err := r.stamped("cold"); err != nil {
		t.Error(err)
	}

	p.stop()
	if m, v := r.mutating().Webhooks, r.validating().Webhooks; len(m)+len(v) != 0 {
		t.Errorf("after the exit these are still registered: %v %v", m, v)
	}
}

func TestADeadURLBlocksNothing(t *testing.T) {
	r := newRig(t)
	p := r.replica("", r.hook("deny", false, deny)).start().settle()
	r.awaitRefusal("deny", "not today")
	// As in a crash, the port stops answering while the registration stays.
	registered := r.validating()
	p.stop()
	registered.ResourceVersion = r.validating().ResourceVersion
	if err := p.keeper.registrar.validating.put(t.Context(), registered); err != nil {
		t.Fatal(err)
	}
	clustertest.Eventually(t, "the API server to call the dead URL and carry on", func() error {
		must(r.submit("deny"))(t)
		metrics := must(r.admin.Discovery().RESTClient().Get().AbsPath("/metrics").DoRaw(t.Context()))(t)
		if !strings.Contains(string(metrics), `webhook_fail_open_count{name="deny.`+r.name) {
			return errors.New("it has not failed open")
		}
		return nil
	})
}

func TestARequestUnderWayOutlivesRun(t *testing.T) {
	r := newRig(t)
	entered, release := make(chan struct{}), make(chan struct{})
	slow := r.hook("slow", true, func(ctx context.Context, req *admissionv1.AdmissionRequest) *admissionv1.AdmissionResponse {
		close(entered)
		<-release
		return stamp(ctx, req)
	})
	slow.Timeout = 30 * time.Second
	p := r.replica("", slow, r.hook("stamp", true, stamp)).start().settle()
	clustertest.Eventually(t, "the registration", func() error { return r.stamped("stamp") })

	result := make(chan error)
	go func() { result <- r.stamped("slow") }()
	<-entered
	go p.stop()
	clustertest.Eventually(t, "the port to close", func() error {
		conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", p.opts.Listener.Addr().String())
		if err == nil {
			return errors.Join(errors.New("it is open"), conn.Close())
		}
		return nil
	})
	close(release)
	if err := errors.Join(<-result, wantError(p.Problem(), "stopping")); err != nil {
		t.Error(err)
	}
}
