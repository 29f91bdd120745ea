package caches

import (
	"hash/maphash"

	"k8s.io/client-go/tools/cache"
)

var stubSeed = maphash.MakeSeed()

// stub stands for an object that is not held. Owners whose hashes collide only fetch more often.
type stub struct{ owner, version uint64 }

func hashOf(text string) uint64 { return maphash.String(stubSeed, text) }

// stubs are those of one part. The zero value is empty.
type stubs struct {
	byKey map[string]stub
	// counts has how many each owner label has.
	counts map[uint64]int32
}

func (s *stubs) put(key string, st stub) {
	s.remove(key)
	if s.byKey == nil {
		s.byKey, s.counts = map[string]stub{}, map[uint64]int32{}
	}
	s.byKey[key] = st
	s.counts[st.owner]++
}

func (s *stubs) remove(key string) {
	st, ok := s.byKey[key]
	if !ok {
		return
	}
	delete(s.byKey, key)
	if s.counts[st.owner]--; s.counts[st.owner] == 0 {
		delete(s.counts, st.owner)
	}
	if len(s.byKey) == 0 {
		*s = stubs{} // A map does not shrink.
	}
}

// match reports whether there is a stub of an owner's child, or with no owner any at all.
func (s *stubs) match(owner string) bool {
	return len(s.byKey) > 0 && (owner == "" || s.counts[hashOf(owner)] > 0)
}

// streamedStub takes an object's place while a list is still arriving, so that a replica never has them all.
type streamedStub struct {
	stub
	name cache.ObjectName
	// without are the buckets that had no place for it.
	without *buckets
}
