package sharedmain

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"time"

	"go.uber.org/zap"

	"github.com/trimtab-dev/trimtab/pkg/internal/secure"
)

// servers is the HTTP endpoints of a process. A listener is nil where one is switched off.
type servers struct {
	probes, metrics, debug, authentication net.Listener
	closers                                []func() error
}

func (s *servers) listen(ctx context.Context, f *flags, inPod bool) (err error) {
	if s.probes, err = s.bind(ctx, "probe-address", f.probes, inPod); err != nil {
		return err
	}
	if s.metrics, err = s.bind(ctx, "metrics-address", f.metrics, inPod); err != nil {
		return err
	}
	if s.metrics != nil && f.metricsSecure {
		config, err := secure.TLSConfig(f.metricsCertDir)
		if err != nil {
			return inputError{fmt.Errorf("--metrics-secure: %w", err)}
		}
		s.metrics = tls.NewListener(s.metrics, config)
	}
	s.debug, err = s.bind(ctx, "debug-address", f.debug, false)
	return err
}

// bind listens at a flag's address. A bare port is on loopback unless open is set.
func (s *servers) bind(ctx context.Context, flag, address string, open bool) (net.Listener, error) {
	if address == "" || address == "0" {
		return nil, nil
	}
	if _, err := strconv.Atoi(address); err == nil && open {
		address = ":" + address
	} else if err == nil {
		address = "127.0.0.1:" + address
	}
	_, port, err := net.SplitHostPort(address)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if err != nil {
		return nil, inputError{fmt.Errorf("--%s: %q is not HOST:PORT with a port up to 65535", flag, address)}
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if cause, ok := errors.AsType[*net.OpError](err); ok {
		err = cause.Err
	}
	if err != nil {
		return nil, fmt.Errorf("cannot listen on %s (%w): choose another with --%s", address, err, flag)
	}
	s.closers = append(s.closers, listener.Close)
	return listener, nil
}

func (s *servers) addresses() Addresses {
	text := func(l net.Listener) string {
		if l == nil {
			return ""
		}
		return l.Addr().String()
	}
	return Addresses{Probes: text(s.probes), Metrics: text(s.metrics), Debug: text(s.debug), Authentication: text(s.authentication)}
}

func (s *servers) serve(p *process) {
	metrics, scrape, log := http.NewServeMux(), p.telemetry.Handler(), p.logs.Root()
	if p.flags.metricsSecure {
		scrape = secure.Authorize(p.client, "/metrics", log, scrape)
	}
	metrics.Handle("GET /metrics", scrape)
	s.start(s.probes, p.probeRoutes(), log)
	s.start(s.metrics, metrics, log)
	s.start(s.debug, p.debugRoutes(), log)
}

func (s *servers) start(listener net.Listener, handler http.Handler, log *zap.Logger) {
	if listener == nil {
		return
	}
	server := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute}
	server.ErrorLog, _ = zap.NewStdLogAt(log, zap.DebugLevel) // Anybody can fail a handshake. The level is valid.
	s.closers = append(s.closers, server.Close)
	go func() { _ = server.Serve(listener) }()
}

func (s *servers) close() {
	for _, closer := range s.closers {
		_ = closer()
	}
}
