package localcluster

import (
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
	"strings"
)

// freePort returns a loopback port that was free a moment ago. It stays below
// the range that the kernel hands out, so that an outgoing connection cannot
// take the port of an API server that is starting or paused.
func freePort() (int, error) {
	const first, count = 15000, 15000
	var err error
	for range 100 {
		port := first + rand.IntN(count)
		var l *net.TCPListener
		if l, err = net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: port}); err == nil {
			return port, l.Close()
		}
	}
	return 0, fmt.Errorf("finding a free loopback port: %w", err)
}

// retryOnTakenPort repeats start while it loses the race for a port. The only
// sign of that is the process's log, which the error quotes.
func retryOnTakenPort(start func() error) (err error) {
	for range 5 {
		if err = start(); err == nil || !strings.Contains(err.Error(), "address already in use") {
			break
		}
	}
	return err
}

func loopbackURL(port int) string { return "https://127.0.0.1:" + strconv.Itoa(port) }
