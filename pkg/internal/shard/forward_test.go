package shard

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"k8s.io/apimachinery/pkg/types"
)

func TestForwardedKeysReachTheirLeaders(t *testing.T) {
	everywhere(t, forever, func(f *fleet) {
		const keys = 1000 // With their long names, more than one Lease holds.
		a, b, standby := f.start("a", 4, "web"), f.start("b", 4, "web"), f.start("standby", 4)
		f.awaitLeaders("web", "aabb")
		terms := f.current("web")
		var mu sync.Mutex
		received := map[types.NamespacedName]bool{}
		for _, r := range []*replica{a, b, standby} {
			r.Receive("web", Receiver{
				Enqueue: func(key types.NamespacedName) {
					if !slices.ContainsFunc(terms, func(s spell) bool { return s.replica == r && s.bucket.Has(key) }) {
						f.Errorf("%s received %s, which it does not lead", r.identity, key)
					}
					mu.Lock()
					defer mu.Unlock()
					received[key] = true
				},
				Resync: func() { f.Errorf("%s resyncs", r.identity) },
			})
		}
		for i := range keys {
			key := types.NamespacedName{Namespace: "shop", Name: fmt.Sprint(strings.Repeat("x", 240), i)}
			[]*replica{a, b, standby}[i%3].Forward("web", key)
		}
		f.await("the keys", fmt.Sprint(keys), func() string {
			mu.Lock()
			defer mu.Unlock()
			return fmt.Sprint(len(received))
		})
		f.awaitEmptyMailbox()
		standby.stop() // It has sent everything, so nobody resyncs.
		f.awaitLeases("aaabbb")
		a.stop()
		f.awaitLeaders("web", "bbbb")
	})
}

func (f *fleet) awaitEmptyMailbox() {
	f.await("the Lease to be deleted", "false", func() string {
		return fmt.Sprint(slices.ContainsFunc(f.list(), func(l lease) bool { return strings.HasSuffix(l.Name, mailboxSuffix) }))
	})
}

func TestLeadersResyncForKeysThatCannotBeForwarded(t *testing.T) {
	flood := func(r *replica, keys int) {
		for i := range keys {
			r.Forward("web", key(i))
		}
	}
	for name, lose := range map[string]func(*fleet, *replica){
		"a resync": func(_ *fleet, r *replica) { r.ForwardResync("web") },
		"a key too long": func(_ *fleet, r *replica) {
			r.Forward("web", types.NamespacedName{Name: strings.Repeat("x", maxKeyBytes)})
		},
		"too many keys": func(_ *fleet, r *replica) {
			r.cut.Store(true)
			flood(r, 2*maxUnsent)
			r.cut.Store(false)
		},
		"an exit with a backlog": func(_ *fleet, r *replica) {
			flood(r, maxUnsent)
			r.stop()
		},
		"a crash": func(f *fleet, r *replica) {
			flood(r, 1)
			f.awaitRenewals(r, 2)
			r.cut.Store(true)
			flood(r, 2)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			synctest.Test(t, func(t *testing.T) {
				f := memoryFleet(t, brief)
				// The sender has another count of buckets than the leaders, as in a rollout.
				a, b, sender := f.start("a", 2, "web"), f.start("b", 2, "web"), f.start("sender", 3, "web")
				f.awaitLeaders("web", "ab")
				var resynced [3]atomic.Bool
				for i, r := range []*replica{a, b, sender} {
					r.Receive("web", Receiver{Enqueue: func(types.NamespacedName) {}, Resync: func() { resynced[i].Store(true) }})
				}
				lose(f, sender)
				f.await("both leaders to resync", "true", func() string { return fmt.Sprint(resynced[0].Load() && resynced[1].Load()) })
				f.awaitEmptyMailbox()
			})
		})
	}
}
