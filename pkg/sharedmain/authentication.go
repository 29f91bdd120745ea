package sharedmain

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"

	"github.com/trimtab-dev/trimtab/pkg/internal/secure"
)

// listenForTokenReviews does nothing for a process with no authenticator.
func (p *process) listenForTokenReviews(ctx context.Context) error {
	handlers := map[string]http.Handler{}
	for _, s := range p.host.Scopes {
		for path, handler := range s.Authenticators {
			if handlers[path] != nil {
				return fmt.Errorf("two authenticators have the path %s", path)
			}
			handlers[path] = handler
		}
	}
	if len(handlers) == 0 {
		return nil
	}
	if p.flags.authenticationCertDir == "" {
		return inputError{errors.New("an authenticator needs --authentication-cert-dir, with a certificate that the API server is configured to trust")}
	}
	config, err := secure.TLSConfig(p.flags.authenticationCertDir)
	if err != nil {
		return inputError{fmt.Errorf("--authentication-cert-dir: %w", err)}
	}
	if err := secure.VerifyClients(config, p.flags.clientCA, tls.RequireAndVerifyClientCert); err != nil {
		return inputError{fmt.Errorf("--webhook-client-ca: %w", err)}
	}
	listener, err := p.servers.bind(ctx, "authentication-address", p.flags.authentication, p.connection.inPod)
	if err != nil {
		return err
	}
	if listener == nil {
		return inputError{errors.New("--authentication-address cannot be 0: leave the authenticators out with --controllers")}
	}
	mux := http.NewServeMux()
	for path, handler := range handlers {
		mux.Handle("POST "+path, handler)
	}
	p.servers.authentication = listener
	p.servers.start(tls.NewListener(listener, config), mux, p.logs.Root())
	return nil
}
