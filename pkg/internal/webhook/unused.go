package webhook

import (
	"net"
	"net/http"
	"sync"
)

// closeUnusedOnShutdown spares Shutdown its wait of over five seconds for a connection that has sent nothing. The API
// server leaves one whenever it dials for a request that another connection then takes. Nothing is lost, since a server
// that is shutting down drops any request that it has yet to read.
func closeUnusedOnShutdown(server *http.Server) {
	var unused sync.Map
	server.ConnState = func(conn net.Conn, state http.ConnState) {
		if state == http.StateNew {
			unused.Store(conn, nil)
		} else {
			unused.Delete(conn)
		}
	}
	server.RegisterOnShutdown(func() {
		for conn := range unused.Range {
			_ = conn.(net.Conn).Close()
		}
	})
}
