package sharedmain

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap/zapcore"
	"k8s.io/apimachinery/pkg/util/validation"
	knative "knative.dev/pkg/controller"

	"github.com/trimtab-dev/trimtab/pkg/controller"
	"github.com/trimtab-dev/trimtab/pkg/internal/host"
	"github.com/trimtab-dev/trimtab/pkg/internal/loop"
)

// flags is the parsed command line.
type flags struct {
	kubeconfig, context, namespace string
	qps                            float64
	burst                          int

	controllers string
	workers     int
	resync      time.Duration

	leaderElect          bool
	buckets              int
	lease, drainTimeout  time.Duration
	logLevel             zapcore.Level
	logFormat            string
	legacyMetrics        bool
	probes, metrics      string
	metricsSecure        bool
	metricsCertDir       string
	debug, webhook       string
	service, externalURL string

	clientCA, authentication, authenticationCertDir string
}

func (f *flags) register(set *flag.FlagSet, names []string) {
	set.StringVar(&f.kubeconfig, "kubeconfig", "", "kubeconfig `file` (default: $KUBECONFIG, the pod's ServiceAccount, or ~/.kube/config)")
	set.StringVar(&f.context, "context", "", "kubeconfig context to use")
	set.StringVar(&f.namespace, "system-namespace", "", "`namespace` of the ConfigMaps, Leases and certificates (default: $SYSTEM_NAMESPACE, or the pod's own)")
	set.Float64Var(&f.qps, "kube-api-qps", 0, "requests a second for each client; 0 leaves the limit to the API server")
	set.IntVar(&f.burst, "kube-api-burst", 0, "requests at once above --kube-api-qps (default: twice that)")

	set.StringVar(&f.controllers, "controllers", "*", "which to run: a comma-separated `list` of NAME, -NAME and *, from "+strings.Join(names, ", "))
	set.IntVar(&f.workers, "workers", loop.DefaultWorkers, "reconciles at once, for each controller that does not set its own")
	set.DurationVar(&f.resync, "resync", knative.DefaultResyncPeriod, "how often every object is reconciled without a change; 0 for never")

	set.BoolVar(&f.leaderElect, "leader-elect", true, "share the keys with other replicas through Leases")
	set.IntVar(&f.buckets, "buckets", 1, "how many parts each controller's keys are split into")
	set.DurationVar(&f.lease, "lease-duration", 15*time.Second, "how long a silent replica keeps its buckets")
	set.DurationVar(&f.drainTimeout, "drain-timeout", 20*time.Second, "how long running reconciles get to finish after SIGTERM, or when their bucket moves")

	set.TextVar(&f.logLevel, "log-level", zapcore.InfoLevel, "debug, info, warn or error, where config-logging names no `level`")
	set.StringVar(&f.logFormat, "log-format", "json", "json or console")
	set.BoolVar(&f.legacyMetrics, "legacy-metrics", false, "also report Knative's former OpenCensus series")

	const forms = "; HOST:PORT, a PORT (on loopback outside a pod), or 0 for none"
	set.StringVar(&f.probes, "probe-address", "8080", "`address` of /healthz and /readyz"+forms)
	set.StringVar(&f.metrics, "metrics-address", "9090", "`address` of /metrics"+forms)
	set.BoolVar(&f.metricsSecure, "metrics-secure", false, "serve /metrics over TLS, to bearer tokens that Kubernetes allows to get that path")
	set.StringVar(&f.metricsCertDir, "metrics-cert-dir", "", "`directory` with the tls.crt and tls.key of --metrics-secure (default: a self-signed certificate)")
	set.StringVar(&f.debug, "debug-address", "127.0.0.1:8008", "`address` of /debug/"+forms)
	set.StringVar(&f.webhook, "webhook-address", "", "`address` of the admission handlers (default: :8443 in a pod, else a free loopback port)")
	set.StringVar(&f.service, "webhook-service", "", "register the handlers by this `Service` (default in a pod: the process's name)")
	set.StringVar(&f.externalURL, "webhook-url", "", "register the handlers by this https `URL` (default outside a pod: --webhook-address)")
	set.StringVar(&f.clientCA, "webhook-client-ca", "", "`file` of the CAs whose client certificates may call admission handlers and authenticators (default: none is needed)")
	set.StringVar(&f.authentication, "authentication-address", "8444", "`address` of the authenticators, if there are any")
	set.StringVar(&f.authenticationCertDir, "authentication-cert-dir", "", "`directory` with the tls.crt and tls.key of the authenticators")
}

// parseFlags returns flag.ErrHelp after printing the help.
func (p Process) parseFlags(definitions []controller.Definition) (*flags, error) {
	f := &flags{}
	set := flag.NewFlagSet(p.Name, flag.ContinueOnError)
	set.SetOutput(io.Discard)
	f.register(set, namesOf(definitions))
	if p.Flags != nil {
		// Libraries put flags such as kubeconfig on the command line as they are linked. Ours stand.
		p.Flags.VisitAll(func(theirs *flag.Flag) {
			if set.Lookup(theirs.Name) == nil {
				set.Var(theirs.Value, theirs.Name, theirs.Usage)
			}
		})
	}
	for name, value := range p.Defaults {
		if err := set.Set(name, value); err != nil {
			return nil, fmt.Errorf("the default of --%s: %w", name, err)
		}
		set.Lookup(name).DefValue = value
	}

	err := set.Parse(p.Args)
	switch {
	case errors.Is(err, flag.ErrHelp):
		set.SetOutput(os.Stdout)
		set.Usage()
		return nil, err
	case err == nil && set.NArg() > 0:
		err = fmt.Errorf("unexpected argument %q", set.Arg(0))
	case err == nil:
		err = f.validate()
	}
	if err != nil {
		return nil, inputError{fmt.Errorf("%w (see --help)", err)}
	}
	return f, nil
}

func (f *flags) validate() error {
	switch {
	case f.workers < 1:
		return fmt.Errorf("--workers must be at least 1, not %d", f.workers)
	case f.buckets < 1 || f.buckets > 128:
		return fmt.Errorf("--buckets must be from 1 to 128, not %d", f.buckets)
	case f.lease < time.Second || f.lease > time.Hour:
		return fmt.Errorf("--lease-duration must be from 1s to 1h, not %s", f.lease)
	case f.resync < 0 || f.drainTimeout < 0:
		return errors.New("--resync and --drain-timeout cannot be negative")
	case !(f.qps >= 0) || f.burst < 0:
		return errors.New("--kube-api-qps and --kube-api-burst cannot be negative")
	case f.burst > 0 && f.qps == 0:
		return errors.New("--kube-api-burst needs --kube-api-qps")
	case f.logFormat != "json" && f.logFormat != "console":
		return fmt.Errorf("--log-format must be json or console, not %q", f.logFormat)
	case f.metricsCertDir != "" && !f.metricsSecure:
		return errors.New("--metrics-cert-dir needs --metrics-secure")
	case f.service != "" && f.externalURL != "":
		return errors.New("give --webhook-service or --webhook-url, not both")
	case f.namespace != "" && len(validation.IsDNS1123Label(f.namespace)) > 0:
		return fmt.Errorf("--system-namespace %q is not a valid namespace", f.namespace)
	}
	return nil
}

func namesOf(definitions []controller.Definition) []string {
	names := make([]string, len(definitions))
	for i, d := range definitions {
		names[i] = d.Name()
	}
	return names
}

// pick applies --controllers. A list that only leaves some out starts from all.
func pick(list string, definitions []controller.Definition) ([]controller.Definition, error) {
	if err := host.Check(definitions); err != nil {
		return nil, err
	}
	names := namesOf(definitions)
	chosen := map[string]bool{}
	var all, someIn, someOut bool
	for item := range strings.SplitSeq(list, ",") {
		name, out := strings.CutPrefix(strings.TrimSpace(item), "-")
		switch {
		case name == "" && !out:
		case name == "*" && !out:
			all = true
		case !slices.Contains(names, name):
			return nil, inputError{fmt.Errorf("--controllers: there is no %q; choose from %s", name, strings.Join(names, ", "))}
		default:
			chosen[name] = !out
			someIn, someOut = someIn || !out, someOut || out
		}
	}
	picked := slices.DeleteFunc(slices.Clone(definitions), func(d controller.Definition) bool {
		if in, named := chosen[d.Name()]; named {
			return !in
		}
		return !all && (someIn || !someOut)
	})
	if len(picked) == 0 {
		return nil, inputError{fmt.Errorf("--controllers=%q leaves nothing to run", list)}
	}
	return picked, nil
}
