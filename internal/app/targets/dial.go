package targets

import (
	"context"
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

// guard is a dialer's ControlContext. It checks each address that the server's name resolves to, just before connecting,
// so that a name cannot resolve to one address for the check and to another for the connection.
func (l *link) guard(ctx context.Context, _, address string, _ syscall.RawConn) error {
	if problem := l.refuseAddress(ctx, address); problem != nil {
		return problem
	}
	return nil
}
