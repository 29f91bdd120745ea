package host

import (
	"context"

	"go.uber.org/zap"

	"github.com/trimtab-dev/trimtab/pkg/internal/loop"
)

// Forwarder takes work to the replicas that lead it.
type Forwarder interface {
	Forward(controller string, key loop.Key)
	ForwardResync(controller string)
}

// Enqueue queues a key on whichever replica leads it.
func (s *Scope) Enqueue(key loop.Key) {
	switch h := s.Host; {
	case s.Loop.Enqueue(key, loop.Trigger{Reason: loop.Enqueued}):
	case h.Forwarder != nil:
		h.Forwarder.Forward(s.Name, key)
	case h.Elect != nil && !s.Building():
		s.unforwarded.Do(func() {
			s.Logger.Warn("Dropping an enqueued key: this replica does not lead it, and only Trimtab's sharedmain forwards keys", zap.Stringer("key", key))
		})
	}
}

// Resync queues every key, on whichever replica leads it.
func (s *Scope) Resync() {
	s.Loop.Resync()
	if s.Host.Forwarder != nil {
		s.Host.Forwarder.ForwardResync(s.Name)
	}
}

// GoOnLeader adds a function that runs on one replica at a time. Call it while the definition is built.
func (s *Scope) GoOnLeader(f func(context.Context) error) { s.leaderWork = append(s.leaderWork, f) }
