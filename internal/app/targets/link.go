package targets

import (
	"context"
	"crypto/sha256"
	"errors"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/connrotation"

	"github.com/trimtab-dev/trimtab/internal/process/settings"
	"github.com/trimtab-dev/trimtab/pkg/kubeconfig"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

const (
	probeInterval = 10 * time.Second
	// probeTimeout bounds each of the two attempts that it takes to call a cluster unreachable.
	probeTimeout = 5 * time.Second
	// probeGap is the least time between probes, however many requests fail.
	probeGap = 250 * time.Millisecond
	// A request with no reply after overdueAfter asks for a probe. If that too is late, by stallAfter or four times its
	// usual time, the cluster is taken to hang, and every reconcile that waits for it is let go.
	overdueAfter = 500 * time.Millisecond
	stallAfter   = time.Second
)

// state is replaced whole, and only when it changes.
type state struct {
	Sighting
	// Exactly one of these is set.
	cluster *watch.Cluster
	problem *Unavailable
}

var connecting = state{problem: unavailable(reasonConnecting, "waiting for the cluster to answer")}

// link is the connection pool for one kubeconfig of one Target. While the cluster answers, it carries a session: a
// watch.Cluster with its caches. Ending the session when it does not is what keeps stale objects from passing for
// healthy, and keys from waiting to read their writes.
type link struct {
	name      string
	digest    [sha256.Size]byte
	server    *url.URL
	transport http.RoundTripper
	dialer    *connrotation.Dialer
	warnings  rest.WarningHandlerWithContext
	// hosts is asked before each probe, since a link that no key uses any more would never learn of a change.
	hosts func(context.Context) settings.Allowed

	state *watch.Value[state]
	began time.Time
	stop  context.CancelFunc
	// probed is closed after the first verdict.
	probed  chan struct{}
	nudges  chan struct{}
	overdue atomic.Int32
	// lanes has a *lane for each Pool.
	lanes sync.Map

	// These belong to the goroutine that probes.
	current    state
	endSession func()
	latency    time.Duration
}

// newLink makes no request, and holds nothing until it is started.
func newLink(ctx context.Context, name string, data []byte, hosts func(context.Context) settings.Allowed) (*link, error) {
	config, err := kubeconfig.Read(ctx, data)
	if err != nil {
		return nil, err
	}
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil || server.User != nil || server.Scheme != "https" && server.Scheme != "http" {
		// The address is not quoted, since it may hold a password.
		return nil, errors.New("the kubeconfig's server must be https://HOST[:PORT][/PATH]")
	}
	dialer := &net.Dialer{Timeout: probeTimeout, KeepAlive: 30 * time.Second}
	l := &link{
		name: name, digest: sha256.Sum256(data), server: &url.URL{Scheme: server.Scheme, Host: server.Host, Path: server.Path},
		dialer:   connrotation.NewDialer(dialer.DialContext),
		warnings: config.WarningHandlerWithContext, hosts: hosts,
		state: watch.NewValue("the cluster of Target "+name, connecting), current: connecting,
		probed: make(chan struct{}), nudges: make(chan struct{}, 1), endSession: func() {},
	}
	// A token that was pasted into a YAML block ends in a line break, which no header may hold.
	config.BearerToken = strings.TrimSpace(config.BearerToken)
	config.Dial = l.dialer.DialContext
	// This is client-go's default. Naming it keeps the transport out of that library's process-wide cache.
	config.Proxy = utilnet.NewProxierWithNoProxyCIDR(http.ProxyFromEnvironment)
	// With a proxy, the dialer reaches only that, and the operator may have put it anywhere.
	if proxy, _ := config.Proxy(&http.Request{URL: l.server}); proxy == nil {
		dialer.ControlContext = l.guard
	}
	l.transport, err = rest.TransportFor(config)
	return l, err
}

func (l *link) start(ctx context.Context) {
	l.began = time.Now()
	ctx, l.stop = context.WithCancel(ctx)
	go l.run(ctx)
}

// await is a tracked read of the state. The wait counts from the link's start, so it is paid once and not by each key.
func (l *link) await(ctx context.Context, patience time.Duration) state {
	if left := patience - time.Since(l.began); left > 0 {
		select {
		case <-l.probed:
		case <-time.After(left):
		case <-ctx.Done():
		}
	}
	return l.state.Get(ctx)
}

// nudge asks for a probe now.
func (l *link) nudge() {
	select {
	case l.nudges <- struct{}{}:
	default:
	}
}

func (l *link) run(ctx context.Context) {
	defer l.dialer.CloseAll()
	// Those who read the state are queued, and find the link's successor.
	defer func() {
		l.state.Set(connecting)
		l.endSession()
	}()
	probed := sync.OnceFunc(func() { close(l.probed) })
	defer probed()
	for retry := time.Second; ; {
		seen, problem := l.attempt(ctx)
		if problem != nil && ctx.Err() == nil {
			seen, problem = l.attempt(ctx)
		}
		if ctx.Err() != nil {
			return
		}
		pause := probeInterval
		if problem == nil {
			l.up(ctx, seen)
			retry = time.Second
		} else {
			l.down(problem)
			pause, retry = retry, min(2*retry, probeInterval)
		}
		probed()
		if !l.pause(ctx, probeGap, nil) || !l.pause(ctx, pause-probeGap, l.nudges) {
			return
		}
	}
}

// pause reports false once the link has been stopped.
func (*link) pause(ctx context.Context, d time.Duration, early <-chan struct{}) bool {
	select {
	case <-time.After(d):
	case <-early:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// attempt probes once, and ends the session if requests are stuck meanwhile.
func (l *link) attempt(ctx context.Context) (seen Sighting, problem *Unavailable) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	began, done := time.Now(), make(chan struct{})
	go func() {
		defer close(done)
		seen, problem = l.probe(ctx)
	}()
	late := time.After(max(stallAfter, 4*l.latency))
	for nudges := (chan struct{})(nil); ; {
		select {
		case <-late:
			nudges = l.nudges
		case <-nudges:
		case <-done:
			if problem == nil {
				l.latency = max(time.Since(began), l.latency*3/4)
			} else if ctx.Err() != nil {
				// The fault may be this one connection's.
				l.down(nil)
				l.dialer.CloseAll()
			}
			return seen, problem
		}
		if l.overdue.Load() > 0 {
			l.down(nil)
		}
	}
}

// down ends the session. With no problem, the verdict is still out.
func (l *link) down(problem *Unavailable) {
	switch was := l.current.problem; {
	case problem == nil && was == nil:
		l.publish(connecting)
	case problem != nil && (was == nil || *was != *problem):
		l.publish(state{problem: problem})
	}
	l.endSession()
}

func (l *link) up(ctx context.Context, seen Sighting) {
	was := l.current
	if was.cluster != nil && (seen.ID == was.ID || seen.ID == "") {
		if was.Version != seen.Version {
			was.Version = seen.Version
			l.publish(was)
		}
		return
	}
	l.down(nil)
	session, cancel := context.WithCancel(ctx)
	cluster, err := watch.Connect(ctx, l.name, &rest.Config{
		Host: l.server.String(), Transport: &gate{l, session}, QPS: -1, WarningHandlerWithContext: l.warnings,
	})
	if err != nil {
		cancel()
		l.down(unavailable("KubeconfigRefused", "%v", err))
		return
	}
	l.endSession = sync.OnceFunc(func() {
		cluster.Close()
		cancel()
	})
	l.publish(state{Sighting: seen, cluster: cluster})
}

func (l *link) publish(s state) {
	l.current = s
	l.state.Set(s)
}
