//go:build linux

package soak

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// What a process may have above its baseline. The heap's share is for the bounded caches of renders and revisions.
const (
	spareGoroutines = 5
	spareHeap       = 3 << 20
)

// usage is what a process holds.
type usage struct {
	goroutines, heap int
	watches          map[string]int
}

func (u usage) String() string {
	watches := 0
	for _, n := range u.watches {
		watches += n
	}
	return fmt.Sprintf("%d goroutines, %d watches, %.1f MiB", u.goroutines, watches, float64(u.heap)/(1<<20))
}

var heapInUse = regexp.MustCompile(`# HeapAlloc = (\d+)`)

func (p *process) usage() (usage, error) {
	u := usage{watches: p.proxy.watching()}
	profile, err := p.fetch("debug", "/debug/pprof/goroutine?debug=1")
	if err != nil {
		return u, err
	}
	_, stacks, _ := strings.Cut(profile, "\n")
	for stack := range strings.SplitSeq(stacks, "\n\n") {
		// Render workers come and go, and are counted as processes.
		if count, _, ok := strings.Cut(stack, " @"); ok && !strings.Contains(stack, "os/exec.") {
			n, err := strconv.Atoi(count)
			if err != nil {
				return u, err
			}
			u.goroutines += n
		}
	}
	// A pool takes two collections to empty.
	for range 2 {
		if profile, err = p.fetch("debug", "/debug/pprof/heap?gc=1&debug=1"); err != nil {
			return u, err
		}
	}
	match := heapInUse.FindStringSubmatch(profile)
	if match == nil || u.goroutines == 0 {
		return u, fmt.Errorf("the profiles of %s cannot be read", p.name)
	}
	u.heap, err = strconv.Atoi(match[1])
	return u, err
}

// baseline has a usage for each program. The replicas share the highest of theirs, since buckets change hands.
type baseline map[string]usage

func (r *rig) baseline() baseline {
	r.t.Helper()
	r.must(r.awaitReady())
	b := baseline{}
	for _, p := range r.processes() {
		u, err := p.usage()
		r.must(err)
		r.logf("%s starts from %s", p.name, u)
		other := b[p.args[0]]
		for watch, n := range other.watches {
			u.watches[watch] = max(u.watches[watch], n)
		}
		b[p.args[0]] = usage{max(u.goroutines, other.goroutines), max(u.heap, other.heap), u.watches}
	}
	return b
}

func (u usage) within(base usage) error {
	err := unless(u.goroutines <= base.goroutines+spareGoroutines && u.heap <= base.heap+spareHeap, "it has %s, and had %s", u, base)
	for watch, n := range u.watches {
		err = errors.Join(err, unless(n <= base.watches[watch], "it has %d watches of %s, and had %d", n, watch, base.watches[watch]))
	}
	return err
}

// returnTo wants each process back at a baseline that was taken with the same objects.
func (r *rig) returnTo(b baseline) {
	r.t.Helper()
	r.must(r.awaitReady())
	for _, p := range r.processes() {
		base := b[p.args[0]]
		var now usage
		r.must(r.await(p.name+" to return to its baseline", func() (err error) {
			if now, err = p.usage(); err != nil {
				return err
			}
			return now.within(base)
		}))
		r.logf("%s is back at %s", p.name, now)
	}
}

// goIdle wants the watches and render workers that were started on demand to end, now that nothing needs them.
func (r *rig) goIdle(empty baseline) {
	r.t.Helper()
	for _, p := range r.processes() {
		base := empty[p.args[0]]
		var now usage
		r.must(r.await(p.name+" to go idle", func() (err error) {
			if now, err = p.usage(); err != nil {
				return err
			}
			workers := p.children()
			return errors.Join(now.within(base), unless(len(workers) == 0, "it has %d render workers", len(workers)))
		}))
		r.logf("%s is idle at %s", p.name, now)
	}
}
