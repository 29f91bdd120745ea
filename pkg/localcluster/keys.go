package localcluster

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"net"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

const (
	caFile          = "ca.crt"
	servingCertFile = "apiserver.crt"
	servingKeyFile  = "apiserver.key"
	etcdCAFile      = "etcd-ca.crt"
	etcdCertFile    = "etcd.crt"
	etcdKeyFile     = "etcd.key"
	tokenKeyFile    = "token.key"

	adminUser = "trimtab-admin"

	// credentialLife outlasts any run; the next run trusts none of these credentials.
	credentialLife = 10 * 365 * 24 * time.Hour
)

type keys struct{ admin, etcd identity }

// An identity is a certificate, its key and its authority's certificate, in PEM.
type identity struct{ ca, cert, key []byte }

func (id identity) config(port int) *rest.Config {
	return &rest.Config{
		Host: loopbackURL(port),
		QPS:  -1,
		TLSClientConfig: rest.TLSClientConfig{
			CAData: bytes.Clone(id.ca), CertData: bytes.Clone(id.cert), KeyData: bytes.Clone(id.key),
		},
	}
}

// writeKeys makes a run's credentials. etcd has an authority of its own, so
// that no kubeconfig opens it. The authorities' keys are never stored.
func writeKeys(dir *stateDir) (*keys, error) {
	api, err := issue("trimtab-ca",
		pkix.Name{CommonName: apiServerName},
		pkix.Name{CommonName: adminUser, Organization: []string{"system:masters"}})
	if err != nil {
		return nil, err
	}
	etcd, err := issue("trimtab-etcd-ca", pkix.Name{CommonName: etcdName})
	if err != nil {
		return nil, err
	}
	tokenKey, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return nil, err
	}
	serving, k := api[0], &keys{admin: api[1], etcd: etcd[0]}
	for name, data := range map[string][]byte{
		caFile: serving.ca, servingCertFile: serving.cert, servingKeyFile: serving.key,
		etcdCAFile: k.etcd.ca, etcdCertFile: k.etcd.cert, etcdKeyFile: k.etcd.key,
		tokenKeyFile: tokenKey,
	} {
		if err := dir.write(name, data); err != nil {
			return nil, err
		}
	}
	return k, nil
}

// issue makes an authority, and from it an identity for each subject, good for
// both ends of a loopback connection.
func issue(authority string, subjects ...pkix.Name) ([]identity, error) {
	caKey, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	// Backdated, in case the clock is stepped.
	ca, err := cert.NewSelfSignedCACert(cert.Config{CommonName: authority, NotBefore: time.Now().Add(-time.Hour)}, caKey)
	if err != nil {
		return nil, err
	}
	caPEM, err := cert.EncodeCertificates(ca)
	if err != nil {
		return nil, err
	}
	ids := make([]identity, len(subjects))
	for i, subject := range subjects {
		key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
		if err != nil {
			return nil, err
		}
		der, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{
			Subject:     subject,
			NotBefore:   ca.NotBefore,
			NotAfter:    ca.NotAfter,
			KeyUsage:    x509.KeyUsageDigitalSignature,
			ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
			DNSNames:    []string{"localhost"},
			IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		}, ca, key.Public(), caKey)
		if err != nil {
			return nil, err
		}
		ids[i].ca = caPEM
		if ids[i].cert, err = cert.EncodeCertificates(&x509.Certificate{Raw: der}); err != nil {
			return nil, err
		}
		if ids[i].key, err = keyutil.MarshalPrivateKeyToPEM(key); err != nil {
			return nil, err
		}
	}
	return ids, nil
}
