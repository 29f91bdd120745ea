package webhook

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"slices"
	"time"

	certutil "k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

// clockSkew backdates certificates, for an API server whose clock is behind.
const clockSkew = time.Hour

// authority is a certificate authority. One without a key is only trusted: its key was lost with the Secret, but a
// replica may still be serving a certificate that it signed.
type authority struct {
	cert *x509.Certificate
	key  *ecdsa.PrivateKey
}

// authorities are kept in order of expiry.
type authorities []authority

func newAuthority(name string, now time.Time, lifetime time.Duration) (authority, error) {
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: fmt.Sprintf("%.50s@%d", name, now.Unix())},
		NotBefore:             now.Add(-clockSkew),
		NotAfter:              now.Add(lifetime),
		KeyUsage:              x509.KeyUsageCertSign,
		IsCA:                  true,
		BasicConstraintsValid: true,
		MaxPathLenZero:        true,
	}
	cert, key, err := authority{}.sign(template)
	return authority{cert, key}, err
}

// issue makes a serving certificate that lasts as long as the authority.
func (a authority) issue(host string) (*tls.Certificate, error) {
	template := &x509.Certificate{
		NotBefore:   a.cert.NotBefore,
		NotAfter:    a.cert.NotAfter,
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	if ip := net.ParseIP(host); ip != nil {
		template.IPAddresses = []net.IP{ip}
	} else {
		template.DNSNames = []string{host}
	}
	cert, key, err := a.sign(template)
	if err != nil {
		return nil, err
	}
	return &tls.Certificate{Certificate: [][]byte{cert.Raw}, PrivateKey: key, Leaf: cert}, nil
}

// sign certifies a new key. The zero authority makes it sign itself.
func (a authority) sign(template *x509.Certificate) (*x509.Certificate, *ecdsa.PrivateKey, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	if a.cert == nil {
		a = authority{template, key}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, a.cert, key.Public(), a.key)
	if err != nil {
		return nil, nil, err
	}
	cert, err := x509.ParseCertificate(der)
	return cert, key, err
}

// parseAuthorities reads certificates, each followed by its key if it has one. It skips whatever is damaged or has
// expired.
func parseAuthorities(data []byte, now time.Time) authorities {
	var all authorities
	for block, rest := pem.Decode(data); block != nil; block, rest = pem.Decode(rest) {
		switch block.Type {
		case certutil.CertificateBlockType:
			cert, err := x509.ParseCertificate(block.Bytes)
			if err == nil && cert.CheckSignatureFrom(cert) == nil && now.Before(cert.NotAfter) && !all.has(cert) {
				all = append(all, authority{cert: cert})
			}
		case keyutil.ECPrivateKeyBlockType:
			key, err := x509.ParseECPrivateKey(block.Bytes)
			if last := len(all) - 1; err == nil && last >= 0 && key.PublicKey.Equal(all[last].cert.PublicKey) {
				all[last].key = key
			}
		}
	}
	return all.sorted()
}

func (as authorities) sorted() authorities {
	slices.SortStableFunc(as, func(a, b authority) int { return a.cert.NotAfter.Compare(b.cert.NotAfter) })
	return as
}

func (as authorities) has(cert *x509.Certificate) bool {
	return slices.ContainsFunc(as, func(a authority) bool { return a.cert.Equal(cert) })
}

// signers are the authorities that have their key.
func (as authorities) signers() authorities {
	return slices.DeleteFunc(slices.Clone(as), func(a authority) bool { return a.key == nil })
}

// bundle is the certificates alone, for a caBundle.
func (as authorities) bundle() []byte {
	var out []byte
	for _, a := range as {
		out = append(out, pem.EncodeToMemory(&pem.Block{Type: certutil.CertificateBlockType, Bytes: a.cert.Raw})...)
	}
	return out
}

// encode is the inverse of parseAuthorities.
func (as authorities) encode() ([]byte, error) {
	var out []byte
	for _, a := range as {
		out = append(out, authorities{a}.bundle()...)
		if a.key != nil {
			key, err := keyutil.MarshalPrivateKeyToPEM(a.key)
			if err != nil {
				return nil, err
			}
			out = append(out, key...)
		}
	}
	return out, nil
}
