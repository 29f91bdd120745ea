package loop

// chain is a doubly linked list whose links are fields of its members, so that queueing allocates nothing.
type chain[T any] struct{ first, last *link[T] }

type link[T any] struct {
	prev, next *link[T]
	value      T
}

func (c *chain[T]) pushBack(l *link[T], value T) {
	*l = link[T]{prev: c.last, value: value}
	if c.last == nil {
		c.first = l
	} else {
		c.last.next = l
	}
	c.last = l
}

func (c *chain[T]) remove(l *link[T]) {
	if l.prev == nil {
		c.first = l.next
	} else {
		l.prev.next = l.next
	}
	if l.next == nil {
		c.last = l.prev
	} else {
		l.next.prev = l.prev
	}
	*l = link[T]{}
}
