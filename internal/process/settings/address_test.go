package settings

import (
	"net/netip"
	"testing"
)

// This only compares text: nothing is resolved or dialed.
func TestLocalAddressesMustBeListed(t *testing.T) {
	for _, tc := range []struct {
		host, address, pattern string
		allowed                bool
	}{
		{"a", "127.0.0.1:6443", "*", false},
		{"a", "127.8.9.1:443", "*:443", false},
		{"a", "[::1]:6443", "*", false},
		{"a", "[::ffff:127.0.0.1]:6443", "*", false},
		{"a", "0.0.0.0:6443", "*", false},
		{"a", "169.254.0.1:443", "*", false},
		{"a", "[fe80::1%lo]:443", "*", false},
		{"a", netip.AddrPortFrom(metadataServices[0], 443).String(), "*", false},
		{"localhost", "127.0.0.1:6443", "*host", false},
		{"localhost", "127.0.0.1:6443", "local*", false},
		{"LocalHost", "127.0.0.1:6443", "localhost", true},
		{"localhost", "127.0.0.1:6443", "localhost:6443", true},
		{"a", "127.0.0.1:6443", "127.0.0.1", true},
		{"a", "127.0.0.2:6443", "127.*", true},
		{"a", "192.0.2.1:6443", "*", true},
	} {
		err := Allowed{Patterns: []string{tc.pattern}}.CheckAddress(tc.host, netip.MustParseAddrPort(tc.address))
		if (err == nil) != tc.allowed {
			t.Errorf("%s at %s with %s listed: got %v, want allowed = %t", tc.host, tc.address, tc.pattern, err, tc.allowed)
		}
	}
}
