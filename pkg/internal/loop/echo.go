package loop

import (
	"slices"

	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
)

// maxEchoes is how many events between two reconciles can still be recognised as the first one's own writes.
const maxEchoes = 4096

// echo says whether watch events came from a reconcile's own writes.
type echo uint8

const (
	notEcho echo = iota
	// likelyEcho is for events with the versions that the writes returned. A write that changes nothing returns
	// somebody else's version, so they may still be news.
	likelyEcho
	// statusEcho is a likelyEcho in which any news could only be to the status of the key's own object.
	statusEcho
	certainEcho
)

func echoOf(events []Trigger, writes []kube.Write) echo {
	verdict := certainEcho
	for _, t := range events {
		matches := func(w kube.Write) bool {
			return w.ResourceVersion == t.ResourceVersion || w.Effect == kube.Gone && t.Leaving && w.UID == t.UID
		}
		switch {
		case slices.ContainsFunc(writes, func(w kube.Write) bool { return w.Exact && matches(w) }):
		case t.Edited || !slices.ContainsFunc(writes, matches):
			return notEcho
		case t.StatusOnly:
			verdict = min(verdict, statusEcho)
		default:
			verdict = likelyEcho
		}
	}
	return verdict
}

// delayed reports whether the last reconcile failed or asked for a delay, which its own writes must not cut short.
func (e *entry) delayed() bool { return e.last.Result.Failed() || e.last.Again }

// noteEvent keeps what absorbEcho needs to know of a trigger.
func (e *entry) noteEvent(trigger Trigger) {
	if trigger.ResourceVersion == "" || len(e.events) == maxEchoes || !e.running && !e.delayed() {
		e.foreign = true
	} else if !e.foreign {
		e.events = append(e.events, trigger)
	}
}

// absorbEcho dequeues a delayed key that only its own writes have queued.
func (l *Loop) absorbEcho(e *entry) bool {
	if e.foreign || !e.delayed() {
		return false
	}
	// What may be news is absorbed only if a retry will cover it, or for the status a requeue.
	echo, retried := echoOf(e.events, e.writes), e.last.Result.Failed() || e.last.Backoff
	if echo == notEcho || echo == likelyEcho && !retried {
		return false
	}
	e.clearDirty()
	if echo != certainEcho && e.last.Result.Failed() && !e.last.Backoff {
		l.schedule(e, l.backoff(e.key, e.failures-1), Retry)
	}
	return true
}
