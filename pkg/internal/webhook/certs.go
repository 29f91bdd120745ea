package webhook

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
)

const (
	secretKey = "authorities.pem"
	// An authority is succeeded when a third of its lifetime is left.
	authorityLifetime = 365 * 24 * time.Hour
	// trustDelay is how long a new authority is in the caBundle before it is used, so that every API server has it.
	trustDelay = time.Minute
)

// certificates keeps the authorities in the Secret, and this replica's certificate in memory. Since each replica
// signs its own, the Secret holds no host name, and replicas reached by different names can share it.
type certificates struct {
	secret   object[*corev1.Secret]
	host     string
	lifetime time.Duration
	logger   *zap.Logger
	// tokens has its key in the same Secret.
	tokens *tokens

	serving atomic.Pointer[tls.Certificate]
	issuer  *x509.Certificate // of serving

	successor      *x509.Certificate
	successorSince time.Time // when successor was first seen registered
}

func (c *certificates) get(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	if cert := c.serving.Load(); cert != nil {
		return cert, nil
	}
	return nil, errors.New("there is no certificate yet")
}

// load returns the authorities in the Secret, having first repaired or renewed them if need be.
func (c *certificates) load(ctx context.Context, now time.Time) (authorities, error) {
	secret, err := c.secret.get(ctx)
	if err != nil {
		return nil, err
	}
	all := parseAuthorities(secret.Data[secretKey], now)
	if c.issuer != nil && now.Before(c.issuer.NotAfter) && !all.has(c.issuer) {
		all = append(authorities{{cert: c.issuer}}, all...).sorted()
	}
	if signers := all.signers(); len(signers) == 0 || !now.Before(c.renewal(signers)) {
		next, err := newAuthority(c.secret.name, now, c.lifetime)
		if err != nil {
			return nil, fmt.Errorf("making a certificate authority: %w", err)
		}
		all = append(all, next).sorted()
	}
	data, err := all.encode()
	if err != nil {
		return nil, fmt.Errorf("encoding the certificate authorities: %w", err)
	}
	tokenKey := c.tokens.candidate(secret.Data[tokenKeyName])
	if !bytes.Equal(data, secret.Data[secretKey]) || !bytes.Equal(tokenKey, secret.Data[tokenKeyName]) {
		if secret.Data == nil {
			secret.Data = map[string][]byte{}
		}
		secret.Data[secretKey], secret.Data[tokenKeyName] = data, tokenKey
		if err := c.secret.put(ctx, secret); err != nil {
			return nil, err
		}
		c.logger.Info("Stored the webhook's certificate authorities", zap.String("secret", c.secret.name), zap.Int("count", len(all)))
	}
	c.tokens.use(tokenKey)
	if c.issuer == nil || !now.Before(c.issuer.NotAfter) {
		// With nothing to serve there is nothing to wait for. The oldest is the likeliest to be trusted already.
		err = c.serveWith(all.signers()[0])
	}
	return all, err
}

// advance moves to the newest authority once it has been registered for trustDelay. Call it when all are in every
// caBundle. It returns when load and advance next have something to do.
func (c *certificates) advance(all authorities, now time.Time) (time.Time, error) {
	signers := all.signers()
	due := earliest(c.renewal(signers), all[0].cert.NotAfter)
	newest := signers[len(signers)-1]
	if newest.cert.Equal(c.issuer) {
		return due, nil
	}
	if !newest.cert.Equal(c.successor) {
		c.successor, c.successorSince = newest.cert, now
	}
	if trusted := c.successorSince.Add(trustDelay); now.Before(trusted) {
		return earliest(due, trusted), nil
	}
	return due, c.serveWith(newest)
}

func (c *certificates) renewal(signers authorities) time.Time {
	return signers[len(signers)-1].cert.NotAfter.Add(-c.lifetime / 3)
}

func (c *certificates) serveWith(a authority) error {
	cert, err := a.issue(c.host)
	if err != nil {
		return fmt.Errorf("making a certificate for %s: %w", c.host, err)
	}
	c.issuer = a.cert
	c.serving.Store(cert)
	return nil
}

// earliest ignores a zero b.
func earliest(a, b time.Time) time.Time {
	if !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
