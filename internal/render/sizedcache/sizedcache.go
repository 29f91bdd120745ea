// Package sizedcache is a cache that is bounded by the size of its values, and drops the least recently used.
package sizedcache

import (
	"math"
	"sync"

	"github.com/hashicorp/golang-lru/simplelru"
)

// overhead is about what an entry takes beside its value.
const overhead = 256

// Cache is safe for concurrent use. The zero value is empty.
type Cache[K comparable, V any] struct {
	mu      sync.Mutex
	entries *simplelru.LRU
	size    int64
}

type entry[V any] struct {
	value V
	size  int64
}

// Get returns a value, and marks it as used.
func (c *Cache[K, V]) Get(key K) (value V, ok bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	found, _ := c.lru().Get(key)
	e, ok := found.(entry[V])
	return e.value, ok
}

// Put stores a value of size bytes, and drops others until all fit the budget. A value that alone does not is not stored.
func (c *Cache[K, V]) Put(key K, value V, size int, budget int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	entries := c.lru()
	entries.Remove(key)
	if e := (entry[V]{value, int64(size) + overhead}); e.size <= budget {
		entries.Add(key, e)
		c.size += e.size
	}
	for c.size > max(budget, 0) {
		entries.RemoveOldest()
	}
}

// Remove drops a value, if there is one.
func (c *Cache[K, V]) Remove(key K) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lru().Remove(key)
}

// Size is what the entries count for, in bytes.
func (c *Cache[K, V]) Size() int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.size
}

func (c *Cache[K, V]) lru() *simplelru.LRU {
	if c.entries == nil {
		// Only a count below one is an error.
		c.entries, _ = simplelru.NewLRU(math.MaxInt, func(_, e any) { c.size -= e.(entry[V]).size })
	}
	return c.entries
}
