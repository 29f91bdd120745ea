package webhook

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/metric/noop"
	"go.uber.org/zap"
	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	knativetls "knative.dev/pkg/network/tls"

	"github.com/trimtab-dev/trimtab/pkg/internal/secure"
)

// A Service sends requests to a stopping pod until its endpoints catch up. The server goes on answering until none
// has come for drainQuiet, or for drainLimit in all.
const (
	drainQuiet = 2 * time.Second
	drainLimit = 10 * time.Second
)

// tlsEnvPrefix is that of Knative's variables for TLS versions, cipher suites and curves.
const tlsEnvPrefix = "WEBHOOK_"

// Options configures a Server.
type Options struct {
	Client kubernetes.Interface
	// Dynamic reaches the CRDs. Only converters need it.
	Dynamic dynamic.Interface
	// Namespace and Component name the Secret and the webhook configurations.
	Namespace, Component string
	// Listener is a plain TCP listener. Run adds TLS, and closes it.
	Listener net.Listener
	// Service registers the hooks by this Service in Namespace, at port 443.
	Service string
	// URL registers them by this https base URL instead, for as long as the process runs.
	URL string
	// ClientCA, if set, is a file of the CAs that must have signed the certificate of a hook's caller.
	ClientCA string
	// Logger and MeterProvider default to ones that discard.
	Logger        *zap.Logger
	MeterProvider metric.MeterProvider
}

// SecretName is the name of the Secret that holds a component's certificate authorities.
func SecretName(component string) string { return component + "-certs" }

// ConfigurationName is the name of both of a component's webhook configurations.
func ConfigurationName(component, namespace string) string { return component + "." + namespace }

// Server serves and registers hooks and converters.
type Server struct {
	opts        Options
	instruments instruments
	keeper      *keeper
	tls         *tls.Config

	mu      sync.Mutex
	started bool
	routes  []*route

	conversionLog rate.Sometimes

	draining    atomic.Bool
	lastRequest atomic.Int64 // Unix nanoseconds
}

// New checks the options. It makes no request.
func New(opts Options) (*Server, error) {
	opts.URL = strings.TrimRight(opts.URL, "/")
	host, err := opts.host()
	if err != nil {
		return nil, fmt.Errorf("webhook server: %w", err)
	}
	if opts.Logger == nil {
		opts.Logger = zap.NewNop()
	}
	if opts.MeterProvider == nil {
		opts.MeterProvider = noop.NewMeterProvider()
	}
	instruments, err := newInstruments(opts.MeterProvider)
	if err != nil {
		return nil, fmt.Errorf("webhook metrics: %w", err)
	}
	s := &Server{opts: opts, instruments: instruments, keeper: newKeeper(opts, host), conversionLog: rate.Sometimes{Interval: logInterval}}
	if s.tls, err = knativetls.DefaultConfigFromEnv(tlsEnvPrefix); err != nil {
		return nil, err
	}
	if os.Getenv(tlsEnvPrefix+knativetls.MinVersionEnvKey) == "" {
		s.tls.MinVersion = tls.VersionTLS12
	}
	s.tls.NextProtos, s.tls.GetCertificate = []string{"http/1.1"}, s.keeper.certs.get
	// An API server cannot be given a certificate for conversions, so it is each hook that requires one.
	if err := secure.VerifyClients(s.tls, opts.ClientCA, tls.VerifyClientCertIfGiven); err != nil {
		return nil, fmt.Errorf("the webhook's client CA: %w", err)
	}
	return s, nil
}

// host checks the options and returns the name that the API server expects in the certificate.
func (o Options) host() (string, error) {
	if o.Client == nil || o.Listener == nil {
		return "", errors.New("a client and a listener are needed")
	}
	if (o.Service == "") == (o.URL == "") {
		return "", errors.New("give either a Service or a URL to register by")
	}
	if err := errors.Join(
		checkName("component", o.Component, validation.IsDNS1123Subdomain),
		checkName("namespace", o.Namespace, validation.IsDNS1123Label),
	); err != nil {
		return "", err
	}
	if o.Service != "" {
		return o.Service + "." + o.Namespace + ".svc", checkName("Service", o.Service, validation.IsDNS1123Label)
	}
	u, err := url.Parse(o.URL)
	if err != nil || u.Scheme != "https" || u.Hostname() == "" || u.User != nil || strings.ContainsAny(o.URL, "?#") {
		return "", fmt.Errorf("the URL %q is not of the form https://HOST[:PORT][/PATH]", o.URL)
	}
	return u.Hostname(), nil
}

func checkName(what, name string, check func(string) []string) error {
	if faults := check(name); len(faults) > 0 {
		return fmt.Errorf("the %s name %q is not valid: %s", what, name, faults[0])
	}
	return nil
}

// Add adds a hook, before Run. While ready (which may be nil) returns an error, the hook's failure policy applies.
func (s *Server) Add(hook *Hook, ready func() error) error {
	if err := checkName("handler", hook.Name, validation.IsDNS1123Subdomain); err != nil {
		return err
	}
	if err := hook.Validate(); err != nil {
		return fmt.Errorf("admission handler %s: %w", hook.Name, err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.started {
		return fmt.Errorf("admission handler %s was added after the server started", hook.Name)
	}
	if s.route(hook.Name) != nil {
		return fmt.Errorf("two admission handlers are named %s", hook.Name)
	}
	s.routes = append(s.routes, newRoute(hook, ready, s.opts.Logger))
	s.keeper.hooks = append(s.keeper.hooks, hook)
	if hook.Dynamic != nil {
		hook.Dynamic.attach(s.keeper.poke)
	}
	s.instruments.zero(hook.Name, admissionResults)
	return nil
}

// AddConverter adds the converter of a kind that has none, before Run.
func (s *Server) AddConverter(converter *Converter) {
	s.keeper.converters = append(s.keeper.converters, converter)
	s.instruments.zero(converter.Name, conversionResults)
}

func (s *Server) converter(kind schema.GroupKind) *Converter {
	for _, c := range s.keeper.converters {
		if c.Kind == kind {
			return c
		}
	}
	return nil
}

func (s *Server) route(name string) *route {
	for _, r := range s.routes {
		if r.hook.Name == name {
			return r
		}
	}
	return nil
}

// Problem is nil while the server has a certificate and is registered. Otherwise it is one line that says why not.
// What blocks a single hook is left to HookProblem, since an unready pod would take every hook out of its Service.
func (s *Server) Problem() error {
	if s.draining.Load() {
		return errors.New("the webhook server is stopping")
	}
	return s.keeper.problems.ofServer()
}

// HookProblem says why the named hook alone is not registered, such as a missing CRD. It is nil if nothing does.
func (s *Server) HookProblem(name string) error {
	err := s.keeper.problems.ofPart(name)
	if r := s.route(name); err == nil && r != nil && r.hook.Dynamic != nil && r.hook.Dynamic.starting() {
		return errors.New("the webhook is not registered yet")
	}
	return err
}

// ConverterProblem is HookProblem for the converter of a kind.
func (s *Server) ConverterProblem(kind schema.GroupKind) error {
	return s.keeper.problems.ofPart(kind.String())
}

// Run serves until ctx ends, then finishes the requests under way. A registration by URL is withdrawn first; one by
// Service stays. Handlers inherit the values of ctx, but not its end.
func (s *Server) Run(ctx context.Context) error {
	if err := s.start(); err != nil {
		return err
	}
	detached := context.WithoutCancel(ctx)
	// Any port scan or TCP probe fails a handshake, so these are not worth more than the debug level.
	errorLog, err := zap.NewStdLogAt(s.opts.Logger, zap.DebugLevel)
	if err != nil {
		return err
	}
	server := &http.Server{
		Handler:           http.HandlerFunc(s.serveHTTP),
		BaseContext:       func(net.Listener) context.Context { return detached },
		ErrorLog:          errorLog,
		ReadHeaderTimeout: defaultTimeout,
		ReadTimeout:       maxTimeout,
		WriteTimeout:      2 * maxTimeout,
		// Longer than the API server's 90 s, so that it is never the one surprised by a closed connection.
		IdleTimeout: 2 * time.Minute,
	}
	closeUnusedOnShutdown(server)

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	served := make(chan error, 1)
	go func() {
		defer stop()
		served <- server.Serve(tls.NewListener(s.opts.Listener, s.tls))
	}()
	s.keeper.run(ctx)

	s.drain(detached, server)
	if err := <-served; !errors.Is(err, http.ErrServerClosed) {
		return fmt.Errorf("serving admission requests: %w", err)
	}
	return nil
}

func (s *Server) start() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.started {
		return errors.New("the webhook server has already run")
	}
	s.started = true
	return nil
}

func (s *Server) drain(ctx context.Context, server *http.Server) {
	s.draining.Store(true)
	if s.opts.URL != "" {
		s.keeper.withdraw(ctx)
	} else if s.lastRequest.Load() != 0 {
		for wait, end := drainQuiet, time.Now().Add(drainLimit); wait > 0; {
			time.Sleep(wait)
			wait = min(time.Until(time.Unix(0, s.lastRequest.Load()).Add(drainQuiet)), time.Until(end))
		}
	}
	ctx, cancel := context.WithTimeout(ctx, maxTimeout)
	defer cancel()
	if err := server.Shutdown(ctx); err != nil {
		s.opts.Logger.Warn("Admission requests were cut short", zap.Error(errors.Join(err, server.Close())))
	}
}
