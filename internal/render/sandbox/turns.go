package sandbox

import (
	"context"
	"errors"
	"slices"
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
	// quickJob is how long another namespace can be kept waiting without noticing.
	quickJob = 100 * time.Millisecond
	// suspicion is how long an exceeded limit is held against definitions.
	suspicion = time.Hour
	// recordsBudget bounds the records, in bytes.
	recordsBudget = 4 << 20
)

// turns decides which jobs run.
//
//   - Namespaces take turns, and one that has a worker gets the last free one only for a job that is known to be quick.
//   - Definitions that have never finished run one job at a time.
//   - Those that exceeded a limit are suspect: in that namespace for an hour, and elsewhere until they next finish. All
//     suspects share one worker.
type turns struct {
	mu      sync.Mutex
	running []*turn
	// waiting is in the order of service.
	waiting []*turn
	// exceeded holds when a group or a tenant last exceeded a limit, or zero for a group that has finished since.
	exceeded sizedcache.Cache[digest, time.Time]
	// quick holds whether a tenant's last job was.
	quick sizedcache.Cache[digest, bool]
}

type turn struct {
	*job
	suspect bool
	began   time.Time
	// decided gets nil when the job may run, or why it may not.
	decided chan error
}

func (s *turns) take(ctx context.Context, j *job) (*turn, error) {
	t := &turn{job: j, decided: make(chan error, 1)}
	s.update(func() { s.waiting = append(s.waiting, t) })
	ticker := time.NewTicker(patience)
	defer ticker.Stop()
	for {
		select {
		case err := <-t.decided:
			return t, err
		case <-ticker.C:
			s.update(func() {})
		case <-ctx.Done():
			s.release(t)
			return nil, ctx.Err()
		}
	}
}

// release ends a turn, or the wait for one. The namespace's other jobs go to the back of the queue.
func (s *turns) release(t *turn) {
	s.update(func() {
		s.running = slices.DeleteFunc(s.running, func(other *turn) bool { return other == t })
		var others, same []*turn
		for _, w := range s.waiting {
			if w.namespace != t.namespace {
				others = append(others, w)
			} else if w != t {
				same = append(same, w)
			}
		}
		s.waiting = slices.Concat(others, same)
	})
}

// update makes a change, and then decides for each waiting job that need not wait.
func (s *turns) update(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
	s.waiting = slices.DeleteFunc(s.waiting, s.decide)
}

func (s *turns) decide(t *turn) bool {
	anywhere, known := s.exceeded.Get(t.group)
	here, _ := s.exceeded.Get(t.tenant)
	quick, _ := s.quick.Get(t.tenant)
	t.suspect = time.Since(anywhere) < suspicion || time.Since(here) < suspicion
	proven := known && anywhere.IsZero()
	free := t.limits.Workers - int64(len(s.running))
	blocked := free <= 0
	for _, other := range s.running {
		bothSuspect := t.suspect && other.suspect
		if bothSuspect && time.Since(other.began) >= patience {
			t.decided <- ErrDeferred
			return true
		}
		blocked = blocked || bothSuspect || !proven && other.group == t.group || free == 1 && !quick && other.namespace == t.namespace
	}
	if blocked {
		return false
	}
	t.began = time.Now()
	s.running = append(s.running, t)
	t.decided <- nil
	return true
}

// record notes how a job ended.
func (s *turns) record(j *job, took time.Duration, exceeded bool) {
	var when time.Time
	if exceeded {
		when = time.Now()
		s.exceeded.Put(j.tenant, when, 0, recordsBudget)
	}
	s.exceeded.Put(j.group, when, 0, recordsBudget)
	s.quick.Put(j.tenant, took < quickJob, 0, recordsBudget)
}
