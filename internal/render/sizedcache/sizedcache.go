// Package sizedcache is a cache that is bounded by the size of its values, and drops the least recently used.
package sizedcache

import (
	"container/list"
	"sync"
)

// overhead is about what an entry takes beside its value.
const overhead = 256

// Cache is safe for concurrent use. The zero value is empty.
type Cache[K comparable, V any] struct {
	mu      sync.Mutex
	entries map[K]*list.Element
	order   list.List
	size    int64
}

type entry[K comparable, V any] struct {
	key   K
	value V
	size  int64
}

// Get returns a value, and marks it as used.
func (c *Cache[K, V]) Get(key K) (value V, ok bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	element, ok := c.entries[key]
	if !ok {
		return value, false
	}
	c.order.MoveToFront(element)
	return element.Value.(entry[K, V]).value, true
}

// Put stores a value of size bytes, and drops others until all fit the budget. A value that alone does not is not stored.
func (c *Cache[K, V]) Put(key K, value V, size int, budget int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if old, ok := c.entries[key]; ok {
		c.remove(old)
	}
	if e := (entry[K, V]{key, value, int64(size) + overhead}); e.size <= budget {
		if c.entries == nil {
			c.entries = map[K]*list.Element{}
		}
		c.entries[key] = c.order.PushFront(e)
		c.size += e.size
	}
	for c.size > budget {
		c.remove(c.order.Back())
	}
}

// Size is what the entries count for, in bytes.
func (c *Cache[K, V]) Size() int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.size
}

func (c *Cache[K, V]) remove(element *list.Element) {
	e := c.order.Remove(element).(entry[K, V])
	delete(c.entries, e.key)
	c.size -= e.size
}
