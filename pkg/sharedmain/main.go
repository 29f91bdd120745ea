package sharedmain

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"go.opentelemetry.io/otel"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"knative.dev/pkg/system"

	"github.com/trimtab-dev/trimtab/pkg/controller"
)

// Main runs controllers and admission handlers until a signal, and exits. The name is a DNS label, and goes into logs,
// Leases and webhook registrations. Flags that the program has put on flag.CommandLine are parsed too.
func Main(name string, definitions ...controller.Definition) {
	Process{Name: name}.Main(context.Background(), definitions...)
}

// Process is [Main] with choices. Only Name is required.
type Process struct {
	Name string
	// Namespace is the system namespace outside a cluster, and is created if it is missing. The default is the
	// kubeconfig's. --system-namespace, SYSTEM_NAMESPACE and a pod's own namespace come before it.
	Namespace string
	// Flags are parsed along with the process's own. Main defaults to flag.CommandLine.
	Flags *flag.FlagSet
	// Defaults changes the default values of flags, by name.
	Defaults map[string]string
	// Args is the command line without the program's name. Main defaults to the real one.
	Args []string
	// Config is used in place of a kubeconfig.
	Config *rest.Config
	// Log defaults to standard error.
	Log io.Writer
	// Listening is called once everything is built, with the addresses that were bound.
	Listening func(Addresses)
}

// Addresses are where a process listens, as host:port. One that is switched off is empty.
type Addresses struct {
	Probes, Metrics, Debug, Authentication string
}

// Main is [Process.Run] for a program's main. It also handles signals, points klog, OpenTelemetry's globals and
// SYSTEM_NAMESPACE at the process, and exits.
func (p Process) Main(ctx context.Context, definitions ...controller.Definition) {
	if p.Args == nil {
		p.Args = os.Args[1:]
	}
	if p.Flags == nil {
		p.Flags = flag.CommandLine
	}
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGTERM, os.Interrupt)
	context.AfterFunc(ctx, stop) // A second signal ends the process at once.
	err := p.run(ctx, definitions, setGlobals)
	if err == nil {
		os.Exit(0)
	}
	fmt.Fprintf(os.Stderr, "%s: %s\n", p.Name, strings.Join(strings.Fields(err.Error()), " "))
	if errors.As(err, &inputError{}) {
		os.Exit(2)
	}
	os.Exit(1)
}

// Run runs the process until ctx ends and it has drained. It sets no global, so several can share a program.
func (p Process) Run(ctx context.Context, definitions ...controller.Definition) error {
	return p.run(ctx, definitions, func(*process) {})
}

func setGlobals(p *process) {
	logger := p.logs.Logr()
	klog.SetLoggerWithOptions(logger, klog.ContextualLogger(true))
	otel.SetMeterProvider(p.telemetry.MeterProvider())
	otel.SetTracerProvider(p.telemetry.TracerProvider())
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { logger.Error(err, "OpenTelemetry") }))
	// Knative's system.Namespace panics without it.
	_ = os.Setenv(system.NamespaceEnvKey, p.connection.namespace)
}

// inputError is a fault in the command line or the kubeconfig.
type inputError struct{ error }

func (e inputError) Unwrap() error { return e.error }
