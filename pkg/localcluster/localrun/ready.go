package main

import (
	"context"
	"io"
	"net"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"
)

// A program that starts normally is ready within quietStart, and nothing is said about it.
const (
	quietStart    = 3 * time.Second
	probeInterval = 100 * time.Millisecond
)

var probeFlag = regexp.MustCompile(`.* --?probe-address[= ](?:\S*:)?([0-9]+)`)

// withProbeAddress returns the program's command line and the loopback address of its probes, which is empty if it has
// switched them off.
func withProbeAddress(ctx context.Context, program []string) ([]string, string, error) {
	if port := probeFlag.FindStringSubmatch(strings.Join(program, " ")); port != nil && port[1] == "0" {
		return program, "", nil
	} else if port != nil {
		return program, "127.0.0.1:" + port[1], nil
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, "", err
	}
	address := listener.Addr().String()
	return append(slices.Clone(program), "--probe-address="+address), address, listener.Close()
}

// awaitReady keeps the examples from being stored before the program's webhooks can see them.
func awaitReady(ctx context.Context, address, kubeconfig string) error {
	var said string
	for start := time.Now(); address != ""; {
		report, ready := probe(ctx, address)
		if ready {
			break
		}
		if report != said && time.Since(start) > quietStart {
			say("The examples wait until the program is ready. The kubeconfig is %s, and /readyz says:\n%s", kubeconfig, report)
			said = report
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(probeInterval):
		}
	}
	return nil
}

func probe(ctx context.Context, address string) (report string, ready bool) {
	ctx, cancel := context.WithTimeout(ctx, quietStart)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address+"/readyz", nil)
	if err != nil {
		return err.Error(), false
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return "nothing yet", false
	}
	defer resp.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(resp.Body, 64<<10)) // The status is what counts.
	return string(body), resp.StatusCode == http.StatusOK
}
