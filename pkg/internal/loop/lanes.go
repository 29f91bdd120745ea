package loop

import (
	"cmp"
	"slices"
)

// slowShare is the one turn in how many that the slow lane gets while fresh keys wait.
const slowShare = 10

// lanes orders the workqueue, under whose lock it runs. Push and Touch also run under the loop's lock.
type lanes struct {
	fresh, slow []ticket
	length      int
	// passed counts the fresh keys taken since the slow lane last had a turn.
	passed int

	// sorted orders the keys that became due between the same two pops by name, and not by who came first.
	sorted bool
	pops   uint64
	// chosen, if queued, is popped next. Only a manual loop sets it.
	chosen *entry
}

// ticket is an entry's place in a lane. It is void once the entry has moved to the fresh one.
type ticket struct {
	entry  *entry
	number uint64
	pops   uint64
}

func (q *lanes) Len() int { return q.length }

func (q *lanes) Push(e *entry) {
	q.length++
	q.place(e)
}

func (q *lanes) Touch(e *entry) {
	if !e.inFreshLane && e.trigger.fresh() {
		q.place(e)
	}
}

func (q *lanes) place(e *entry) {
	e.ticket++
	t := ticket{e, e.ticket, q.pops}
	if e.inFreshLane = e.trigger.fresh(); e.inFreshLane {
		q.fresh = append(q.fresh, t)
	} else {
		q.slow = append(q.slow, t)
	}
}

func (q *lanes) Pop() *entry {
	if q.sorted {
		q.pops++
		slices.SortStableFunc(q.fresh, compareTickets)
		slices.SortStableFunc(q.slow, compareTickets)
		if e := q.takeChosen(); e != nil {
			return e
		}
	}
	for len(q.slow) > 0 && q.slow[0].number != q.slow[0].entry.ticket {
		take(&q.slow)
	}
	q.length--
	if len(q.slow) == 0 {
		q.passed = 0
		return take(&q.fresh)
	}
	if len(q.fresh) > 0 && q.passed < slowShare-1 {
		q.passed++
		return take(&q.fresh)
	}
	q.passed = 0
	return take(&q.slow)
}

func (q *lanes) takeChosen() *entry {
	e, before := q.chosen, len(q.fresh)+len(q.slow)
	q.chosen = nil
	isChosen := func(t ticket) bool { return t.entry == e && t.number == e.ticket }
	q.fresh, q.slow = slices.DeleteFunc(q.fresh, isChosen), slices.DeleteFunc(q.slow, isChosen)
	if len(q.fresh)+len(q.slow) == before {
		return nil
	}
	q.length--
	return e
}

func take(lane *[]ticket) *entry {
	first := &(*lane)[0]
	e := first.entry
	*first = ticket{}
	if len(*lane) == 1 {
		*lane = (*lane)[:0] // A lane that is mostly empty keeps its one slot.
	} else {
		*lane = (*lane)[1:]
	}
	return e
}

func compareTickets(a, b ticket) int {
	return cmp.Or(cmp.Compare(a.pops, b.pops), compareKeys(a.entry.key, b.entry.key))
}

func compareKeys(a, b Key) int {
	return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}
