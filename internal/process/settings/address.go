package settings

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// metadataServices are the clouds' that are outside the link-local ranges.
var metadataServices = []netip.Addr{
	netip.MustParseAddr("100.100.100.200"), // Alibaba Cloud
	netip.MustParseAddr("168.63.129.16"),   // Azure
	netip.MustParseAddr("fd00:ec2::254"),   // AWS
	netip.MustParseAddr("fd20:ce::254"),    // Google Cloud
}

// CheckAddress says why host may not lead to an address that reaches the controller's own pod or node. A wildcard is
// not enough for those: the list must name the host in full, or have a pattern that begins as the address does.
func (a Allowed) CheckAddress(host string, to netip.AddrPort) error {
	ip := to.Addr().Unmap().WithZone("")
	if !ip.IsLoopback() && !ip.IsLinkLocalUnicast() && !ip.IsUnspecified() && !slices.Contains(metadataServices, ip) {
		return nil
	}
	port := strconv.Itoa(int(to.Port()))
	for _, pattern := range a.Patterns {
		if pattern == strings.ToLower(host) || pattern == net.JoinHostPort(strings.ToLower(host), port) {
			return nil
		}
		one := Allowed{Patterns: []string{pattern}}
		if !strings.HasPrefix(pattern, "*") && (one.has(ip.String()) || one.has(net.JoinHostPort(ip.String(), port))) {
			return nil
		}
	}
	return fmt.Errorf("%q is a loopback, link-local or metadata address, which * does not cover: the operator can add it to %s in the ConfigMap %s of the system namespace",
		host, a.Key, Name)
}
