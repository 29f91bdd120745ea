package shard

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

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
			r.Receive("web", func(key types.NamespacedName, resync bool) {
				leads := slices.ContainsFunc(terms, func(s spell) bool { return s.replica == r && s.bucket.Has(key) })
				if resync != strings.HasSuffix(key.Name, "0") || !leads {
					f.Errorf("%s received %s with resync=%t", r.identity, key, resync)
				}
				mu.Lock()
				defer mu.Unlock()
				received[key] = true
			})
		}
		for i := range keys {
			key := types.NamespacedName{Namespace: "shop", Name: fmt.Sprint(strings.Repeat("x", 240), i)}
			[]*replica{a, b, standby}[i%3].Forward("web", key, i%10 == 0)
		}
		f.await("the keys", fmt.Sprint(keys), func() string {
			mu.Lock()
			defer mu.Unlock()
			return fmt.Sprint(len(received))
		})
		f.await("the Lease to be deleted", "false", func() string {
			return fmt.Sprint(slices.ContainsFunc(f.list(), func(l lease) bool { return strings.HasSuffix(l.Name, mailboxSuffix) }))
		})
	})
}
