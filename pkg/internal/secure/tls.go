// Package secure puts an HTTP endpoint behind TLS, and behind Kubernetes' own authentication and authorization. It asks
// the API server with client-go, so importers do not link k8s.io/apiserver.
package secure

import (
	"crypto/tls"
	"crypto/x509"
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
	latest, err := reloading(load)
	if err != nil {
		return nil, fmt.Errorf("reading %s and %s in %s: %w", corev1.TLSCertKey, corev1.TLSPrivateKeyKey, dir, err)
	}
	return &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		return new(latest()), nil
	}}, nil
}

// VerifyClients makes a server check client certificates against the CAs in a file. With no file it does nothing. The
// file is read as those of [TLSConfig] are.
func VerifyClients(config *tls.Config, file string, policy tls.ClientAuthType) error {
	if file == "" {
		return nil
	}
	latest, err := reloading(func() (*x509.CertPool, error) { return cert.NewPool(file) })
	if err != nil {
		return err
	}
	base := config.Clone()
	config.GetConfigForClient = func(*tls.ClientHelloInfo) (*tls.Config, error) {
		current := base.Clone()
		current.ClientAuth, current.ClientCAs = policy, latest()
		current.SessionTicketsDisabled = true // A session must not outlast the CA that it was verified with.
		return current, nil
	}
	return nil
}

// reloading returns a function that loads a value again, or else returns the last that it could.
func reloading[T any](load func() (T, error)) (latest func() T, _ error) {
	first, err := load()
	var good atomic.Pointer[T]
	good.Store(&first)
	return func() T {
		if value, err := load(); err == nil {
			good.Store(&value)
		}
		return *good.Load()
	}, err
}

func selfSigned() (tls.Certificate, error) {
	chain, key, err := cert.GenerateSelfSignedCertKey("localhost", []net.IP{net.IPv4(127, 0, 0, 1)}, nil)
	if err != nil {
		return tls.Certificate{}, fmt.Errorf("generating a certificate: %w", err)
	}
	return tls.X509KeyPair(chain, key)
}
