package shard

import (
	"hash/crc32"
	"maps"
	"slices"
)

// assignment returns the member that should lead each of a controller's buckets, by index; none if nobody has joined
// it. It depends on the view alone, so replicas agree without talking. If they disagree on the bucket count, those
// with the lowest do all the work.
func (v *view) assignment(controller string) []string {
	var candidates []string
	count := 0
	for _, name := range slices.Sorted(maps.Keys(v.members)) {
		switch m := v.members[name]; {
		case !m.active() || m.Buckets == 0 || !slices.Contains(m.Controllers, controller):
		case count == 0 || m.Buckets < count:
			candidates, count = []string{name}, m.Buckets
		case m.Buckets == count:
			candidates = append(candidates, name)
		}
	}
	if count == 0 {
		return nil
	}
	// Each controller starts at another candidate, so that the odd buckets do not all fall to one.
	first := crc32.ChecksumIEEE([]byte(controller)) % uint32(len(candidates))
	candidates = slices.Concat(candidates[first:], candidates[:first])

	owners := make([]string, count)
	for index := range owners {
		id := bucketID{controller, index, count}
		lease := v.buckets[id].lease
		for _, name := range candidates {
			// Of rival claims, the one that has the Lease wins.
			if m := v.members[name]; m.claims(id) && (owners[index] == "" || (lease != nil && holderOf(lease) == holderOf(m.lease))) {
				owners[index] = name
			}
		}
	}
	return balance(owners, candidates)
}

// balance returns new owners whose shares differ by one at most, moving as few buckets as possible. An owner is one
// of the candidates, or empty. Carrying out any part of the result does not change the rest of it.
func balance(owners, candidates []string) []string {
	owned := map[string]int{}
	for _, owner := range owners {
		owned[owner]++
	}
	share, odd := len(owners)/len(candidates), len(owners)%len(candidates)
	room := map[string]int{}
	// The odd buckets go first to those who have one already.
	for _, hasOne := range []bool{true, false} {
		for _, name := range candidates {
			if (owned[name] > share) != hasOne {
				continue
			}
			room[name] = share
			if odd > 0 {
				room[name]++
				odd--
			}
		}
	}

	next := make([]string, len(owners))
	for index, owner := range owners {
		if room[owner] > 0 {
			next[index] = owner
			room[owner]--
		}
	}
	for index := range next {
		if next[index] == "" {
			next[index] = candidates[slices.IndexFunc(candidates, func(name string) bool { return room[name] > 0 })]
			room[next[index]]--
		}
	}
	return next
}
