package loop

import "cmp"

const (
	// slowShare is the one turn in how many that the slow lane gets while fresh keys wait.
	slowShare = 10
	// maxBurst is how many times the number of workers can be active while namespaces make up their shares.
	maxBurst = 3
)

type lane uint8

const (
	freshLane lane = iota
	slowLane
)

// queue decides which key gets a worker, and when. It is guarded by the loop's lock.
//
// Within a lane, the next key is from the namespace with the fewest active reconciles, and equals take turns. A
// namespace that is alone gets every worker. A worker cannot be taken back from a reconcile, so with burst set, a
// namespace that finds them all taken gets its share on top.
type queue struct {
	workers int
	burst   bool
	// sorted makes the order independent of timing: keys that were queued between the same two pops go by name, and
	// namespaces take no turns.
	sorted bool

	namespaces map[string]*namespace
	// turns has, for each lane, the namespaces with a key in it.
	turns [2]chain[*namespace]
	// length counts queued keys, active their reconciles, and busy the namespaces that have one.
	length, active, busy int
	// passed counts the fresh keys taken since the slow lane last had a turn.
	passed int
	pops   uint32
}

// namespace exists for as long as the loop knows one of its keys.
type namespace struct {
	name          string
	keys          [2]chain[*entry]
	turn          [2]link[*namespace]
	known, active int
}

// place is an entry's part of the queue.
type place struct {
	namespace *namespace
	link      link[*entry]
	pops      uint32
	lane      lane
}

func (p *place) queued() bool { return p.link.value != nil }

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

// push queues an entry. One that is queued keeps its place, unless it moves up to the fresh lane.
func (q *queue) push(e *entry) {
	to := slowLane
	if e.trigger.fresh() {
		to = freshLane
	}
	if e.queued() && e.lane <= to {
		return
	}
	q.remove(e)
	ns := e.namespace
	if ns.keys[to].first == nil {
		q.turns[to].pushBack(&ns.turn[to], ns)
	}
	ns.keys[to].pushBack(&e.link, e)
	e.lane, e.pops = to, q.pops
	q.length++
}

func (q *queue) remove(e *entry) {
	if !e.queued() {
		return
	}
	ns := e.namespace
	ns.keys[e.lane].remove(&e.link)
	if ns.keys[e.lane].first == nil {
		q.turns[e.lane].remove(&ns.turn[e.lane])
	}
	q.length--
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
	q.remove(e)
	q.pops++
	if ns := e.namespace; ns.keys[e.lane].first != nil {
		q.turns[e.lane].remove(&ns.turn[e.lane])
		q.turns[e.lane].pushBack(&ns.turn[e.lane], ns)
	}
	if e.lane == freshLane && q.turns[slowLane].first != nil {
		q.passed++
	} else {
		q.passed = 0
	}
}

func (q *queue) peek() *entry {
	order := [2]lane{freshLane, slowLane}
	if q.passed >= slowShare-1 {
		order = [2]lane{slowLane, freshLane}
	}
	for _, lane := range order {
		if ns := leastActive(q.turns[lane]); ns != nil && q.hasRoom(ns) {
			return q.head(ns.keys[lane])
		}
	}
	return nil
}

// leastActive stops at the first idle namespace, so it visits at most one more than there are active reconciles.
func leastActive(turns chain[*namespace]) (least *namespace) {
	for l := turns.first; l != nil && (least == nil || least.active > 0); l = l.next {
		if least == nil || l.value.active < least.active {
			least = l.value
		}
	}
	return least
}

func (q *queue) head(keys chain[*entry]) *entry {
	head := keys.first.value
	for l := keys.first.next; q.sorted && l != nil && l.value.pops == head.pops; l = l.next {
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
