package apply

import (
	"slices"
	"time"
)

const (
	// A child is contested once one field has been repaired this often, or any fields twice as often, with no quiet
	// period in between.
	contestedAfter = 5
	// From then on the pause between repairs doubles, so the first minute has at most 15 writes.
	firstPause, longestPause = 2 * time.Second, time.Minute
	// A repair that lasts for settlePeriod ends the report, and one that lasts for quietPeriod ends the backoff.
	settlePeriod, quietPeriod = 15 * time.Second, time.Minute
)

// History is the recent repairs of one child. Its zero value has none.
type History struct {
	// Field and Manager are those of the last repair. Manager is empty if the field had been removed.
	Field, Manager string

	// fields has the Field of each repair until the child became contested.
	fields []string
	last   time.Time
	// pause is how long the next repair waits after the last, and zero until the child is contested.
	pause time.Duration
	// undone is set once the last repair has been seen undone.
	undone bool
}

// IsZero reports whether there have been no repairs.
func (h *History) IsZero() bool { return h.last.IsZero() }

// drifted notes new drift, and returns how long its repair has to wait.
func (h *History) drifted(now time.Time) time.Duration {
	if !h.undone && now.Sub(h.last) > quietPeriod {
		*h = History{}
	}
	h.undone = true
	return max(0, h.pause-now.Sub(h.last))
}

func (h *History) repaired(now time.Time, field, manager string) {
	h.Field, h.Manager, h.last, h.undone = field, manager, now, false
	if h.pause > 0 {
		h.pause = min(2*h.pause, longestPause)
		return
	}
	h.fields = append(slices.Clip(h.fields), field)
	same := len(slices.DeleteFunc(slices.Clone(h.fields), func(other string) bool { return other != field }))
	if same >= contestedAfter || len(h.fields) >= 2*contestedAfter {
		h.pause = firstPause
	}
}

// settling returns for how much longer a child that is as desired counts as contested.
func (h *History) settling(now time.Time) time.Duration {
	if h.undone = false; h.pause <= firstPause {
		// No repair has had to wait yet.
		return 0
	}
	return max(0, settlePeriod-now.Sub(h.last))
}
