package charts

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/trimtab-dev/trimtab/internal/render/sizedcache"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

const (
	cacheBytes = 64 << 20
	// patience is how long after a fetch begins callers wait for it.
	patience = time.Second
	// retryAfter is how long a failure is given to callers before the repository is asked again.
	retryAfter = 5 * time.Second
	// perHost bounds the fetches from one repository's host, so that one that hangs delays no other.
	perHost = 4
)

type key [sha256.Size]byte

// key covers the credentials and the allowed hosts, so nobody gets from the cache what they could not have fetched.
func (r remote) key() key {
	return sha256.Sum256(fmt.Appendf(nil, "%q%q", []string{r.base.String(), r.chart, r.version, r.digest, r.username, r.password, r.authority}, r.hosts.Patterns))
}

// store fetches in the background, once for all who ask, and keeps the outcomes.
type store struct {
	lifetime  context.Context
	transport http.RoundTripper

	mu      sync.Mutex
	flights map[key]*flight
	hosts   map[string]*gate
	done    sizedcache.Cache[key, *flight]
}

// flight is one fetch. Its outcome is set before landed is closed.
type flight struct {
	began, ended time.Time
	landed       chan struct{}
	// news wakes the keys that were given no archive. A retry takes it over.
	news    *watch.Value[struct{}]
	archive []byte
	err     error
}

type gate struct {
	slots chan struct{}
	users int
}

func newStore(ctx context.Context, transport http.RoundTripper) *store {
	return &store{lifetime: ctx, transport: transport, flights: map[key]*flight{}, hosts: map[string]*gate{}}
}

func (s *store) get(ctx context.Context, r remote) ([]byte, error) {
	last, current, wait := s.lookup(ctx, r)
	if last != nil {
		// During a retry the last failure stands, which holds no worker and keeps conditions still.
		return last.archive, last.err
	}
	timer := time.NewTimer(wait)
	defer timer.Stop()
	select {
	case <-current.landed:
		return current.archive, current.err
	case <-timer.C:
		return nil, ErrPending
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// lookup returns the last outcome and the running fetch, which it starts if one is due. One of them is set.
func (s *store) lookup(ctx context.Context, r remote) (last, current *flight, wait time.Duration) {
	k := r.key()
	s.mu.Lock()
	defer s.mu.Unlock()
	last, _ = s.done.Get(k)
	if last != nil && last.err == nil {
		return last, nil, 0
	}
	current = s.flights[k]
	if current == nil && (last == nil || time.Since(last.ended) >= retryAfter) {
		current = &flight{began: time.Now(), landed: make(chan struct{}), news: watch.NewValue("chart "+r.chart, struct{}{})}
		if last != nil {
			current.news = last.news
		}
		g := s.hosts[r.base.Host]
		if g == nil {
			g = &gate{slots: make(chan struct{}, perHost)}
			s.hosts[r.base.Host] = g
		}
		g.users++
		s.flights[k] = current
		go s.fly(k, r, g, current, last)
	}
	if current == nil {
		last.news.Get(ctx)
		return last, nil, 0
	}
	current.news.Get(ctx)
	if s.hosts[r.base.Host].users > perHost {
		return last, current, 0
	}
	return last, current, patience - time.Since(current.began)
}

func (s *store) fly(k key, r remote, g *gate, f, last *flight) {
	g.slots <- struct{}{}
	f.archive, f.err = r.fetch(s.lifetime, s.transport)
	<-g.slots
	f.ended = time.Now()

	s.mu.Lock()
	delete(s.flights, k)
	if g.users--; g.users == 0 {
		delete(s.hosts, r.base.Host)
	}
	s.done.Put(k, f, cap(f.archive)+1024, cacheBytes)
	s.mu.Unlock()
	// One more failure is no news: it would cut short the backoff of every key that waits.
	if last == nil || f.err == nil || isFault(f.err) != isFault(last.err) {
		f.news.Set(struct{}{})
	}
	close(f.landed)
}
