package sharedmain

import (
	"cmp"
	"context"
	"errors"
	"net"
	"slices"
	"strconv"
	"time"

	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"

	"github.com/trimtab-dev/trimtab/pkg/internal/host"
	"github.com/trimtab-dev/trimtab/pkg/internal/webhook"
)

func (p *process) newWebhook(ctx context.Context, client kubernetes.Interface) (*webhook.Server, error) {
	scopes := slices.DeleteFunc(slices.Clone(p.host.Scopes), func(s *host.Scope) bool { return !s.ServesWebhooks() })
	if len(scopes) == 0 {
		return nil, nil
	}
	address := "127.0.0.1:0"
	if p.connection.inPod {
		address = ":8443"
	}
	listener, err := p.servers.bind(ctx, "webhook-address", cmp.Or(p.flags.webhook, address), p.connection.inPod)
	if err != nil {
		return nil, err
	}
	if listener == nil {
		return nil, inputError{errors.New("--webhook-address cannot be 0: leave the handlers out with --controllers")}
	}
	options := webhook.Options{
		Client: client, Dynamic: dynamic.New(p.host.Cluster.REST), Namespace: p.connection.namespace, Component: p.name, Listener: listener,
		Service: p.flags.service, URL: p.flags.externalURL, ClientCA: p.flags.clientCA,
		Logger: p.logs.Root(), MeterProvider: p.telemetry.MeterProvider(),
	}
	switch {
	case options.Service != "" || options.URL != "":
	case p.connection.inPod:
		options.Service = p.name
	default:
		options.URL = "https://" + dialable(listener.Addr().(*net.TCPAddr))
	}
	p.flags.service = options.Service
	server, err := webhook.New(options)
	if err != nil {
		return nil, inputError{err}
	}
	for _, s := range scopes {
		for _, hook := range s.Hooks {
			if err := server.Add(hook, s.Ready); err != nil {
				return nil, err
			}
		}
		for _, converter := range s.Converters {
			server.AddConverter(converter)
		}
	}
	return server, nil
}

// handlerGrace is how long a process that converts stays unready for an admission handler whose caches are not filled.
const handlerGrace = 30 * time.Second

// mayAwaitConversion reports whether a definition that has not started may be waiting for this process's own
// conversion, which the API server cannot reach until the pod is ready. The first list then hangs, and does not fail.
func (p *process) mayAwaitConversion(s *host.Scope) bool {
	converts := slices.ContainsFunc(p.host.Scopes, func(s *host.Scope) bool { return len(s.Converters) > 0 })
	return converts && (len(s.Hooks) == 0 || time.Since(p.created) > handlerGrace)
}

// unregistered says why one of a definition's webhooks is not registered, or is nil.
func (p *process) unregistered(s *host.Scope) (err error) {
	for _, hook := range s.Hooks {
		err = cmp.Or(err, p.webhook.HookProblem(hook.Name))
	}
	for _, converter := range s.Converters {
		err = cmp.Or(err, p.webhook.ConverterProblem(converter.Kind))
	}
	return err
}

func dialable(address *net.TCPAddr) string {
	if address.IP.IsUnspecified() {
		return net.JoinHostPort("127.0.0.1", strconv.Itoa(address.Port))
	}
	return address.String()
}
