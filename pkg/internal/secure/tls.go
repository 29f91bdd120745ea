// Package secure puts an HTTP endpoint behind TLS, and behind Kubernetes' own authentication and authorization. It asks
// the API server with client-go, so importers do not link k8s.io/apiserver.
package secure

import (
	"crypto/tls"
	"fmt"
	"net"
	"path/filepath"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/cert"
)

// TLSConfig serves the tls.crt and tls.key of a directory, or with none a self-signed certificate for localhost. The
// files are read for each new connection, so a renewal needs no restart. While they are unusable, as in the middle of
// one, the last good pair is served.
func TLSConfig(dir string) (*tls.Config, error) {
	load := func() (tls.Certificate, error) {
		return tls.LoadX509KeyPair(filepath.Join(dir, corev1.TLSCertKey), filepath.Join(dir, corev1.TLSPrivateKeyKey))
	}
	if dir == "" {
		pair, err := selfSigned()
		return &tls.Config{MinVersion: tls.VersionTLS12, Certificates: []tls.Certificate{pair}}, err
	}
	first, err := load()
	if err != nil {
		return nil, fmt.Errorf("reading %s and %s in %s: %w", corev1.TLSCertKey, corev1.TLSPrivateKeyKey, dir, err)
	}
	var good atomic.Pointer[tls.Certificate]
	good.Store(&first)
	return &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		if pair, err := load(); err == nil {
			good.Store(&pair)
		}
		return good.Load(), nil
	}}, nil
}

func selfSigned() (tls.Certificate, error) {
	chain, key, err := cert.GenerateSelfSignedCertKey("localhost", []net.IP{net.IPv4(127, 0, 0, 1)}, nil)
	if err != nil {
		return tls.Certificate{}, fmt.Errorf("generating a certificate: %w", err)
	}
	return tls.X509KeyPair(chain, key)
}
