//go:build linux

package soak

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/pem"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// network is what the proxies share.
type network struct {
	// weather is nil while requests are left alone.
	weather atomic.Pointer[weather]
	// gate is held to keep watches from starting.
	gate sync.RWMutex
	// commits offers each write that the server has made, before its author hears of it.
	commits chan commit

	writes, lastWrite atomic.Int64
	// trespass is an attempt to write an object that is only ever selected.
	trespass atomic.Pointer[string]
}

type commit struct {
	author, path string
	reply        chan struct{}
}

func newNetwork() *network { return &network{commits: make(chan commit)} }

// proxy stands between one process and the API server, and speaks HTTP/2 to both as they would to each other.
type proxy struct {
	*network
	name     string
	server   *httptest.Server
	upstream *http.Transport
	forward  *httputil.ReverseProxy

	// identity is the random part of the replica's name in its Leases.
	identity atomic.Pointer[string]
	// broken counts requests that the API server did not answer, and expired the watches that it ended with 410 Gone.
	broken, expired atomic.Int64
	// barred keeps the process from writing Leases, and sent counts its other writes.
	barred atomic.Bool
	sent   atomic.Int64

	mu      sync.Mutex
	watches map[*http.Request]context.CancelFunc
}

type connectionKey struct{}

// insert starts a proxy to a kubeconfig's cluster, and points that entry at it.
func (n *network) insert(name string, cluster *clientcmdapi.Cluster) (*proxy, error) {
	target, err := url.Parse(cluster.Server)
	if err != nil {
		return nil, err
	}
	trust, err := rest.TLSConfigFor(&rest.Config{TLSClientConfig: rest.TLSClientConfig{CAData: cluster.CertificateAuthorityData}})
	if err != nil {
		return nil, err
	}
	p := &proxy{
		network: n, name: name, watches: map[*http.Request]context.CancelFunc{},
		upstream: &http.Transport{TLSClientConfig: trust, ForceAttemptHTTP2: true, DisableCompression: true},
	}
	silent := log.New(io.Discard, "", 0)
	p.forward = &httputil.ReverseProxy{
		Rewrite:   func(r *httputil.ProxyRequest) { r.SetURL(target) },
		Transport: p.upstream, ModifyResponse: p.replied, ErrorLog: silent,
		ErrorHandler: func(_ http.ResponseWriter, r *http.Request, _ error) {
			if r.Context().Err() == nil {
				p.broken.Add(1)
			}
			panic(http.ErrAbortHandler)
		},
	}
	p.server = httptest.NewUnstartedServer(p)
	p.server.EnableHTTP2, p.server.Config.ErrorLog = true, silent
	p.server.Config.ConnContext = func(ctx context.Context, conn net.Conn) context.Context {
		return context.WithValue(ctx, connectionKey{}, conn.(*tls.Conn).NetConn())
	}
	p.server.StartTLS()
	cluster.Server = p.server.URL
	cluster.CertificateAuthorityData = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: p.server.Certificate().Raw})
	return p, nil
}

func (p *proxy) close() {
	p.server.CloseClientConnections()
	p.server.Close()
	p.upstream.CloseIdleConnections()
}

func isWatch(r *http.Request) bool { return r.URL.Query().Get("watch") == "true" }

// isWrite leaves out what goes on in a settled cluster, and what stores nothing.
func isWrite(r *http.Request) bool {
	return r.Method != http.MethodGet && !strings.Contains(r.URL.Path, "/leases") &&
		!strings.Contains(r.URL.Path, "/events") && !strings.HasSuffix(r.URL.Path, "reviews")
}

var memberName = regexp.MustCompile(`\.member\.[a-z0-9-]+\.([a-z0-9]{8})`)

func (p *proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch {
	case p.barred.Load() && r.Method != http.MethodGet && strings.Contains(r.URL.Path, "/leases"):
		http.Error(w, "barred", http.StatusServiceUnavailable)
		return
	case isWrite(r):
		p.sent.Add(1)
		p.writes.Add(1)
		p.lastWrite.Store(time.Now().UnixNano())
		if strings.Contains(r.URL.Path, "/"+bystanderPrefix) {
			p.trespass.Store(new(p.name + " sent " + r.Method + " " + r.URL.Path))
		}
	case r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, "/leases"):
		body, _ := io.ReadAll(r.Body) // The server refuses one that is cut short.
		r.Body = io.NopCloser(bytes.NewReader(body))
		if match := memberName.FindSubmatch(body); match != nil {
			p.identity.Store(new(string(match[1])))
		}
	case isWatch(r):
		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()
		r = r.WithContext(ctx)
		defer p.track(r, cancel)()
	}
	if weather := p.weather.Load(); weather != nil {
		weather.serve(w, r, p.forward)
	} else {
		p.forward.ServeHTTP(w, r)
	}
}

func (p *proxy) track(r *http.Request, cancel context.CancelFunc) (forget func()) {
	p.gate.RLock()
	defer p.gate.RUnlock()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.watches[r] = cancel
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.watches, r)
	}
}

func (p *proxy) replied(resp *http.Response) error {
	switch {
	case isWatch(resp.Request):
		resp.Body = stream{resp.Body, &p.expired}
	case isWrite(resp.Request) && resp.StatusCode < http.StatusMultipleChoices:
		c := commit{author: p.name, path: resp.Request.URL.Path, reply: make(chan struct{})}
		select {
		case p.commits <- c:
			<-c.reply
		default:
		}
	}
	return nil
}

// stream is a watch that always ends in good order, so that its informer resumes it instead of listing again.
type stream struct {
	io.ReadCloser
	expired *atomic.Int64
}

func (s stream) Read(buffer []byte) (int, error) {
	n, err := s.ReadCloser.Read(buffer)
	if bytes.Contains(buffer[:n], []byte("too old resource version")) {
		s.expired.Add(1)
	}
	if err != nil {
		err = io.EOF
	}
	return n, err
}

func (p *proxy) endWatches() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, cancel := range p.watches {
		cancel()
	}
}

// watching counts the open watches by what they select.
func (p *proxy) watching() map[string]int {
	p.mu.Lock()
	defer p.mu.Unlock()
	open := map[string]int{}
	for r := range p.watches {
		query := r.URL.Query()
		open[strings.TrimSpace(r.URL.Path+" "+query.Get("labelSelector")+query.Get("fieldSelector"))]++
	}
	return open
}
