package targets

import (
	"cmp"
	"context"
	"net"
	"net/netip"
	"syscall"
)

// refuseAddress says why the server's host may not be reached at "IP:PORT". Any other text passes.
func (l *link) refuseAddress(ctx context.Context, address string) *Unavailable {
	to, _ := netip.ParseAddrPort(address)
	if !to.IsValid() {
		return nil
	}
	if err := l.hosts(ctx).CheckAddress(l.server.Hostname(), to); err != nil {
		return unavailable(reasonHostNotAllowed, "the host %v", err)
	}
	return nil
}

// address is the server's HOST:PORT.
func (l *link) address() string {
	port := "443"
	if l.server.Scheme == "http" {
		port = "80"
	}
	return net.JoinHostPort(l.server.Hostname(), cmp.Or(l.server.Port(), port))
}

// guard makes dialer check each address that the server's name resolves to, just before connecting, so that a name
// cannot resolve to one address for the check and to another for the connection.
func (l *link) guard(dialer *net.Dialer) {
	next := dialer.ControlContext
	dialer.ControlContext = func(ctx context.Context, network, address string, conn syscall.RawConn) error {
		if problem := l.refuseAddress(ctx, address); problem != nil {
			return problem
		}
		if next == nil {
			return nil
		}
		return next(ctx, network, address, conn)
	}
}
