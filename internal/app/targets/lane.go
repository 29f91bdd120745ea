package targets

import (
	"sync/atomic"
	"time"
)

const (
	// Workers is what a controller that calls [Pool.Sync] should run with. One cluster takes at most a quarter of them.
	Workers   = 16
	laneWidth = Workers / 4
	// laneWait is how long after the last reconcile entered a full lane another still waits for its turn.
	laneWait = 100 * time.Millisecond
)

// lane limits how many of a controller's workers can be in one cluster.
type lane struct {
	slots chan struct{}
	moved atomic.Pointer[time.Time]
}

func (l *link) lane(p *Pool) *lane {
	found, ok := l.lanes.Load(p)
	if !ok {
		found, _ = l.lanes.LoadOrStore(p, &lane{slots: make(chan struct{}, laneWidth)})
	}
	return found.(*lane)
}

// enter waits only while the lane moves, so that a cluster that hangs turns reconciles away at once.
func (n *lane) enter() bool {
	select {
	case n.slots <- struct{}{}:
	default:
		wait := laneWait
		if moved := n.moved.Load(); moved != nil {
			wait -= time.Since(*moved)
		}
		select {
		case n.slots <- struct{}{}:
		case <-time.After(wait):
			return false
		}
	}
	n.moved.Store(new(time.Now()))
	return true
}

func (n *lane) leave() { <-n.slots }
