package sizedcache

import "testing"

func TestBudget(t *testing.T) {
	const budget = 2 * (100 + overhead)
	var c Cache[string, int]
	c.Put("used", 0, 100, budget)
	c.Put("used", 1, 100, budget)
	c.Put("unused", 2, 100, budget)
	c.Get("used")
	c.Put("new", 3, 100, budget)
	c.Put("huge", 4, budget, budget)
	for key, want := range map[string]int{"used": 1, "unused": 0, "new": 3, "huge": 0} {
		if got, _ := c.Get(key); got != want {
			t.Errorf("%s: got %d, want %d", key, got, want)
		}
	}
	if got := c.Size(); got != budget {
		t.Errorf("got a size of %d, want %d", got, budget)
	}
}
