package loop

import (
	"cmp"
	"slices"
)

const (
	// starvedShare is the one turn in how many that goes to a later lane while the first has keys.
	starvedShare = 10
	// maxBurst is how many times the number of workers can be active while namespaces make up their shares.
	maxBurst = 3
)

// queue decides which key gets a worker, and when. It is guarded by the loop's lock.
//
// Keys wait in lanes: by priority, and within a priority fresh changes before the initial list and resyncs. Within a
// lane, the next key is from the namespace with the fewest active reconciles, and equals take turns. A namespace that
// is alone gets every worker. A worker cannot be taken back from a reconcile, so with burst set, a namespace that finds
// them all taken gets its share on top.
type queue struct {
	workers int
	burst   bool
	// sorted makes the order independent of timing: keys that were queued between the same two pops go by name, and
	// namespaces take no turns.
	sorted bool

	namespaces map[string]*namespace
	// lanes is sorted by rank. No lane or line is empty.
	lanes []*lane
	lines map[lineID]*line
	// length counts queued keys, active their reconciles, and busy the namespaces that have one.
	length, active, busy int
	// passed counts the keys taken from the first lane since another last had a turn.
	passed int
	pops   uint64
}

// rank identifies a lane.
type rank struct {
	priority int
	slow     bool
}

func (r rank) compare(other rank) int {
	switch {
	case r.priority != other.priority:
		return cmp.Compare(other.priority, r.priority)
	case r.slow == other.slow:
		return 0
	case r.slow:
		return 1
	}
	return -1
}

// lane has the lines of one rank, in the order of their turns.
type lane struct {
	rank  rank
	turns chain[*line]
	// served is the count of pops at its last turn, or at its creation.
	served uint64
}

type lineID struct {
	rank      rank
	namespace *namespace
}

// line is one namespace's keys in one lane.
type line struct {
	lineID
	lane *lane
	keys chain[*entry]
	turn link[*line]
}

// namespace exists for as long as the loop knows one of its keys.
type namespace struct {
	name          string
	known, active int
	// latest is the line that a key last joined, which saves looking it up. It may have emptied since.
	latest *line
}

// place is an entry's part of the queue.
type place struct {
	namespace *namespace
	// line is nil unless the entry is queued.
	line *line
	link link[*entry]
	pops uint64
}

func (p *place) queued() bool { return p.line != nil }

// register prepares a new entry for being queued.
func (q *queue) register(e *entry) {
	name := e.key.Namespace
	if q.sorted {
		name = ""
	}
	if q.namespaces[name] == nil {
		q.namespaces[name] = &namespace{name: name}
	}
	e.namespace = q.namespaces[name]
	e.namespace.known++
}

func (q *queue) unregister(e *entry) {
	q.remove(e)
	e.namespace.known--
	if e.namespace.known == 0 {
		delete(q.namespaces, e.namespace.name)
	}
}

// push queues an entry. One that is queued keeps its place, unless its rank has changed.
func (q *queue) push(e *entry, r rank) {
	if e.queued() && e.line.rank == r {
		return
	}
	q.remove(e)
	ns := e.namespace
	if ns.latest == nil || ns.latest.rank != r || ns.latest.keys.first == nil {
		ns.latest = q.lineFor(lineID{r, ns})
	}
	e.line, e.pops = ns.latest, q.pops
	e.line.keys.pushBack(&e.link, e)
	q.length++
}

func (q *queue) lineFor(id lineID) *line {
	if found := q.lines[id]; found != nil {
		return found
	}
	i, exists := q.findLane(id.rank)
	if !exists {
		q.lanes = slices.Insert(q.lanes, i, &lane{rank: id.rank, served: q.pops})
	}
	created := &line{lineID: id, lane: q.lanes[i]}
	created.lane.turns.pushBack(&created.turn, created)
	q.lines[id] = created
	return created
}

func (q *queue) findLane(r rank) (int, bool) {
	return slices.BinarySearchFunc(q.lanes, r, func(l *lane, r rank) int { return l.rank.compare(r) })
}

func (q *queue) remove(e *entry) {
	from := e.line
	if from == nil {
		return
	}
	from.keys.remove(&e.link)
	e.line = nil
	q.length--
	if from.keys.first != nil {
		return
	}
	delete(q.lines, from.lineID)
	from.lane.turns.remove(&from.turn)
	if from.lane.turns.first == nil {
		i, _ := q.findLane(from.rank)
		q.lanes = slices.Delete(q.lanes, i, i+1)
	}
}

// pop takes the next key, or returns nil if none may start now.
func (q *queue) pop() *entry {
	e := q.peek()
	if e != nil {
		q.take(e)
	}
	return e
}

// take removes a queued key, and counts that as the turn of its namespace and lane.
func (q *queue) take(e *entry) {
	from := e.line
	if from.lane == q.lanes[0] && len(q.lanes) > 1 {
		q.passed++
	} else {
		q.passed = 0
	}
	q.pops++
	from.lane.served = q.pops
	from.lane.turns.remove(&from.turn)
	from.lane.turns.pushBack(&from.turn, from)
	q.remove(e)
}

func (q *queue) peek() *entry {
	if q.passed >= starvedShare-1 && len(q.lanes) > 1 {
		starved := slices.MinFunc(q.lanes[1:], func(a, b *lane) int { return cmp.Compare(a.served, b.served) })
		if e := q.next(starved); e != nil {
			return e
		}
	}
	for _, l := range q.lanes {
		if e := q.next(l); e != nil {
			return e
		}
	}
	return nil
}

// next returns the key whose turn it is in a lane, if that may start.
func (q *queue) next(in *lane) *entry {
	// This stops at the first idle namespace, so it visits at most one more than there are active reconciles.
	least := in.turns.first.value
	for l := in.turns.first.next; l != nil && least.namespace.active > 0; l = l.next {
		if l.value.namespace.active < least.namespace.active {
			least = l.value
		}
	}
	if !q.hasRoom(least.namespace) {
		return nil
	}
	head := least.keys.first.value
	for l := least.keys.first.next; q.sorted && l != nil && l.value.pops == head.pops; l = l.next {
		if compareKeys(l.value.key, head.key) < 0 {
			head = l.value
		}
	}
	return head
}

// limit is the most reconciles that can be active.
func (q *queue) limit() int {
	if q.burst {
		return maxBurst * q.workers
	}
	return q.workers
}

// hasRoom reports whether a key of the namespace may start. Its share is the workers divided by the busy namespaces,
// rounded up, and nothing once there are more of those than workers. So one worker always means one at a time.
func (q *queue) hasRoom(ns *namespace) bool {
	sharing := q.busy
	if ns.active == 0 {
		sharing++
	}
	belowShare := sharing <= q.workers && ns.active*sharing < q.workers
	return q.sorted || q.active < q.workers || belowShare && q.active < q.limit()
}

func (q *queue) started(e *entry) {
	if e.namespace.active == 0 {
		q.busy++
	}
	e.namespace.active++
	q.active++
}

func (q *queue) finished(e *entry) {
	q.active--
	e.namespace.active--
	if e.namespace.active == 0 {
		q.busy--
	}
}

func compareKeys(a, b Key) int {
	return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}
