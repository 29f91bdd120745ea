package webhook

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"testing"
	"testing/synctest"
	"time"
)

// pipeListener accepts the connections that are sent to it.
type pipeListener chan net.Conn

func (l pipeListener) Accept() (net.Conn, error) {
	if conn, open := <-l; open {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (l pipeListener) Close() error { close(l); return nil }
func (pipeListener) Addr() net.Addr { return &net.TCPAddr{} }

func TestShutdownWaitsForARequestAndNotForAnUnusedConnection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		listener := make(pipeListener)
		server := &http.Server{ReadHeaderTimeout: time.Minute, Handler: http.HandlerFunc(func(http.ResponseWriter, *http.Request) { time.Sleep(time.Second) })}
		closeUnusedOnShutdown(server)
		go func() { _ = server.Serve(listener) }()
		dial := func() net.Conn {
			client, accepted := net.Pipe()
			listener <- accepted
			return client
		}
		dial()
		busy := dial()
		must(io.WriteString(busy, "GET / HTTP/1.1\r\nHost: test\r\n\r\n"))(t)
		synctest.Wait()

		start, stopped := time.Now(), make(chan error)
		go func() { stopped <- server.Shutdown(t.Context()) }()
		reply, err := http.ReadResponse(bufio.NewReader(busy), nil)
		if err != nil || reply.Body.Close() != nil || reply.StatusCode != http.StatusOK {
			t.Errorf("the request under way got %v and %v", reply, err)
		}
		if err := <-stopped; err != nil || time.Since(start) > 2*time.Second {
			t.Errorf("after %v of the fake clock got %v, want an end soon after the request's", time.Since(start), err)
		}
	})
}
