package clusters_test

import (
	"net"
	"sync"
	"testing"
)

// proxy forwards TCP connections on loopback, and can make the cluster behind it seem dead or hanging.
type proxy struct {
	listener net.Listener
	backend  string

	mu sync.Mutex
	// flowing is closed unless the proxy hangs.
	flowing chan struct{}
	dead    bool
	open    map[net.Conn]bool
}

func newProxy(t testing.TB, backend string) *proxy {
	listener, err := (&net.ListenConfig{}).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	p := &proxy{listener: listener, backend: backend, flowing: make(chan struct{}), open: map[net.Conn]bool{}}
	p.heal()
	// The port stays taken for as long as the controller may dial it, so that nothing else is ever reached there.
	t.Cleanup(p.heal)
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go p.serve(conn)
		}
	}()
	return p
}

func (p *proxy) address() string { return p.listener.Addr().String() }

// hang holds every byte from now on, and closes nothing.
func (p *proxy) hang() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.flowing = make(chan struct{})
}

// cut closes every connection, and each new one.
func (p *proxy) cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.dead = true
	for conn := range p.open {
		_ = conn.Close()
	}
}

func (p *proxy) heal() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.dead = false
	select {
	case <-p.flowing:
	default:
		close(p.flowing)
	}
}

func (p *proxy) connections() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.open)
}

func (p *proxy) serve(client net.Conn) {
	p.mu.Lock()
	dead := p.dead
	p.open[client] = true
	p.mu.Unlock()
	defer func() {
		_ = client.Close()
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.open, client)
	}()
	if dead {
		return
	}
	server, err := net.Dial("tcp", p.backend) //nolint:noctx // A loopback dial returns at once.
	if err != nil {
		return
	}
	go p.forward(client, server)
	p.forward(server, client)
}

func (p *proxy) forward(to, from net.Conn) {
	defer func() { _ = to.Close() }()
	buffer := make([]byte, 32<<10)
	for {
		n, err := from.Read(buffer)
		if err != nil {
			return
		}
		p.mu.Lock()
		flowing := p.flowing
		p.mu.Unlock()
		<-flowing
		if _, err := to.Write(buffer[:n]); err != nil {
			return
		}
	}
}
