package host

import (
	"context"

	"go.uber.org/zap"

	"github.com/trimtab-dev/trimtab/pkg/internal/loop"
)

// Enqueue queues a key on whichever replica leads it. The reason is Enqueued or Resync.
func (s *Scope) Enqueue(key loop.Key, reason loop.Reason) {
	switch h := s.Host; {
	case s.Loop.Enqueue(key, loop.Trigger{Reason: reason}):
	case h.Forward != nil:
		h.Forward(s.Name, key, reason == loop.Resync)
	case h.Elect != nil && reason != loop.Resync && !s.Building():
		s.unforwarded.Do(func() {
			s.Logger.Warn("Dropping an enqueued key: this replica does not lead it, and only Trimtab's sharedmain forwards keys", zap.Stringer("key", key))
		})
	}
}

// GoOnLeader adds a function that runs on one replica at a time. Call it while the definition is built.
func (s *Scope) GoOnLeader(f func(context.Context) error) { s.leaderWork = append(s.leaderWork, f) }
