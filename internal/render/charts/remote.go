package charts

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/trimtab-dev/trimtab/internal/process/settings"
	"github.com/trimtab-dev/trimtab/internal/render"
)

const (
	maxArchive = 4 << 20
	// fetchTimeout bounds all the requests for one chart.
	fetchTimeout = 2 * time.Minute
)

// remote is a chart in a repository, with all that is needed to fetch it.
type remote struct {
	base                          *url.URL
	chart, version, digest        string
	username, password, authority string
	hosts                         settings.Allowed
}

func (r remote) fetch(ctx context.Context, transport http.RoundTripper) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	if transport == nil {
		own := &http.Transport{
			Proxy: http.ProxyFromEnvironment, DialContext: (&net.Dialer{Timeout: 15 * time.Second}).DialContext,
			TLSHandshakeTimeout: 15 * time.Second, ResponseHeaderTimeout: 30 * time.Second, MaxResponseHeaderBytes: 64 << 10,
		}
		defer own.CloseIdleConnections()
		if r.authority != "" {
			// The system's roots stay, for the storage that a repository redirects to.
			roots, err := x509.SystemCertPool()
			if err != nil {
				roots = x509.NewCertPool()
			}
			if !roots.AppendCertsFromPEM([]byte(r.authority)) {
				return nil, invalid("the Secret's ca.crt holds no PEM certificate")
			}
			own.TLSClientConfig = &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}
		}
		transport = own
	}
	client := &http.Client{Transport: guard{r, transport}}
	if r.base.Scheme == "oci" {
		return r.pull(ctx, client)
	}
	return r.download(ctx, client)
}

// guard sees every request, whether a redirect, an index or a token realm led to it.
type guard struct {
	remote
	next http.RoundTripper
}

func (g guard) RoundTrip(request *http.Request) (*http.Response, error) {
	u := request.URL
	if u.Scheme != "https" && (u.Scheme != "http" || g.base.Scheme != "http" && !g.plainRegistry()) {
		return nil, invalid("%s leads to a URL that is not https", g.base.Host)
	}
	if err := g.hosts.CheckURL(u); err != nil {
		return nil, invalid("%s leads to another host, and %v", g.base.Host, err)
	}
	request = request.Clone(request.Context())
	switch {
	case g.base.Scheme == "oci" && u.Scheme == "https" && request.Response == nil:
		// No redirect led here, so this is the registry or the token service that it named.
	case !g.isOwn(u):
		request.Header.Del("Authorization")
		request.Header.Del("Referer")
	case g.base.Scheme != "oci" && g.password != "":
		request.SetBasicAuth(g.username, g.password)
	}
	response, err := g.next.RoundTrip(request)
	if err != nil {
		return nil, failure{u.Host + ": " + describe(err)}
	}
	if !g.isOwn(u) {
		// Only the registry may say who gets its credentials.
		response.Header.Del("Www-Authenticate")
	}
	return response, nil
}

// isOwn tells whether a URL has the repository's host and port.
func (r remote) isOwn(u *url.URL) bool {
	address := func(u *url.URL) string {
		usual := ":443"
		if u.Scheme == "http" {
			usual = ":80"
		}
		return strings.TrimSuffix(strings.ToLower(u.Host), usual)
	}
	return address(u) == address(r.base)
}

// failure is an error in our own words, which may pass.
type failure struct{ message string }

func (f failure) Error() string { return f.message }

// describe keeps the errors that this side made. The others can quote what the server sent.
func describe(err error) string {
	if e, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return e.Err.Error() + ": a private authority goes in the Secret's ca.crt"
	}
	if e, ok := errors.AsType[net.Error](err); ok && e.Timeout() {
		return "no reply in time"
	}
	if e, ok := errors.AsType[*net.OpError](err); ok {
		return e.Err.Error()
	}
	if errors.Is(err, context.Canceled) {
		return "cancelled"
	}
	return "the reply was cut short or malformed"
}

// own strips an error of the libraries' words, which quote URLs with their signatures and replies' bodies.
func (r remote) own(err error) error {
	if fault, ok := errors.AsType[*render.Error](err); ok {
		return fault
	}
	if f, ok := errors.AsType[failure](err); ok {
		return f
	}
	return failure{r.base.Host + ": " + describe(err)}
}

func refusal(host, what string, status int) error {
	message := fmt.Sprintf("%s answered %d %s for %s", host, status, http.StatusText(status), what)
	if status == http.StatusUnauthorized || status == http.StatusForbidden {
		message += ": check the username and password in the Secret that secretRef names"
	}
	return failure{message}
}

func isFault(err error) bool { return errors.As(err, new(*render.Error)) }

// limited fails when a reader has more than it may.
type limited struct {
	io.Reader
	what       string
	most, read int
}

func (l *limited) Read(p []byte) (int, error) {
	n, err := l.Reader.Read(p)
	if l.read += n; l.read > l.most {
		return 0, invalid("%s is larger than %d MiB", l.what, l.most>>20)
	}
	return n, err
}
