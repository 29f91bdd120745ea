package sandbox

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/trimtab-dev/trimtab/internal/render/sizedcache"
)

// ErrDeferred is wrapped by the error for a request that was not tried, and should be made again later.
var ErrDeferred = errors.New("its definitions exceeded a render limit for another component, so it waits for its turn")

const (
	// patience is how long a suspect job may run before other suspects stop waiting for it. A caller that waits is a
	// reconcile worker that no other Application can have.
	patience = 500 * time.Millisecond
	// suspicion is how long an exceeded limit is held against definitions.
	suspicion = time.Hour
	// recordsBudget bounds the records, in bytes.
	recordsBudget = 4 << 20
)

// turns decides which jobs run. Definitions that have never finished run one job at a time. Those that exceeded a limit
// are suspect: in that namespace for an hour, and elsewhere until they next finish. All suspects share one worker.
type turns struct {
	mu      sync.Mutex
	changed chan struct{}
	total   int64
	running map[digest]int
	// suspectSince is when the running suspect began, or zero.
	suspectSince time.Time
	// records holds when a group or a tenant last exceeded a limit, or zero for a group that has finished since.
	records sizedcache.Cache[digest, time.Time]
}

type turn struct {
	group   digest
	suspect bool
}

func (s *turns) take(ctx context.Context, j *job) (turn, error) {
	for {
		t, changed, err := s.try(j)
		if changed == nil {
			return t, err
		}
		var impatient <-chan time.Time
		if t.suspect {
			impatient = time.After(patience)
		}
		select {
		case <-changed:
		case <-impatient:
		case <-ctx.Done():
			return turn{}, ctx.Err()
		}
	}
}

// try takes a turn, refuses one, or returns what to wait on.
func (s *turns) try(j *job) (turn, <-chan struct{}, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.changed == nil {
		s.changed, s.running = make(chan struct{}), map[digest]int{}
	}
	anywhere, known := s.records.Get(j.group)
	here, _ := s.records.Get(j.tenant)
	t := turn{j.group, time.Since(anywhere) < suspicion || time.Since(here) < suspicion}
	taken := !s.suspectSince.IsZero()
	proven := known && anywhere.IsZero()
	switch {
	case t.suspect && taken && time.Since(s.suspectSince) >= patience:
		return t, nil, ErrDeferred
	case t.suspect && taken, !proven && s.running[j.group] > 0, s.total >= j.limits.Workers:
		return t, s.changed, nil
	case t.suspect:
		s.suspectSince = time.Now()
	}
	s.total++
	s.running[j.group]++
	return t, nil, nil
}

func (s *turns) record(j *job, exceeded bool) {
	var when time.Time
	if exceeded {
		when = time.Now()
		s.records.Put(j.tenant, when, 0, recordsBudget)
	}
	s.records.Put(j.group, when, 0, recordsBudget)
}

func (s *turns) release(t turn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.total--
	if s.running[t.group]--; s.running[t.group] == 0 {
		delete(s.running, t.group)
	}
	if t.suspect {
		s.suspectSince = time.Time{}
	}
	close(s.changed)
	s.changed = make(chan struct{})
}
