package shard

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

func TestBalanceIsEvenMinimalAndStable(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		names := strings.Split("abcdef"[:1+random.IntN(6)], "")
		owners := make([]string, 1+random.IntN(20))
		owned := map[string]int{}
		for i := range owners {
			owners[i] = append([]string{""}, names...)[random.IntN(len(names)+1)]
			owned[owners[i]]++
		}
		next := balance(owners, names)

		share, odd := len(owners)/len(names), len(owners)%len(names)
		canStay, above := 0, 0
		for _, name := range names {
			if got := strings.Count(strings.Join(next, ""), name); got != share && got != share+1 {
				t.Fatalf("%q over %q became %q: uneven", owners, names, next)
			}
			canStay += min(owned[name], share)
			if owned[name] > share {
				above++
			}
		}
		stayed, partway := 0, slices.Clone(owners)
		for i := range owners {
			if owners[i] == next[i] {
				stayed++
			} else {
				partway[i] = []string{owners[i], "", next[i]}[random.IntN(3)]
			}
		}
		if want := canStay + min(above, odd); stayed != want {
			t.Fatalf("%q over %q became %q: %d stayed, want %d", owners, names, next, stayed, want)
		}
		if again := balance(partway, names); !slices.Equal(again, next) {
			t.Fatalf("%q over %q became %q, but from %q it became %q", owners, names, next, partway, again)
		}
	}
}

func TestLoneReplicaLeadsAtOnceAndOnlyRenews(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := memoryFleet(t, defaultLeaseDuration)
		a := f.start("a", 12, "web", "db")
		synctest.Wait()
		f.wantTerms(24)
		before := a.requests.Load()
		time.Sleep(time.Minute + time.Second)
		if got := a.requests.Load() - before; got != 16 {
			t.Errorf("%d requests in an idle minute, want 16 renewals", got)
		}
	})
}

func TestLeaderStopsWellBeforeItIsReplaced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := memoryFleet(t, defaultLeaseDuration)
		a := f.start("a", 1, "web")
		synctest.Wait()
		f.start("b", 1, "web")
		synctest.Wait()
		cut := time.Now()
		a.cut.Store(true)
		<-f.history()[0].ctx.Done()
		stopped := time.Since(cut)
		f.awaitLeaders("web", "b")
		if replaced := f.history()[1].began.Sub(cut); stopped != 10*time.Second || replaced != 15*time.Second {
			t.Errorf("stopped after %s and replaced after %s, want 10s and 15s", stopped, replaced)
		}
	})
}

func TestHeldNeedsNoTimer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := memoryFleet(t, defaultLeaseDuration)
		a := f.start("a", 1, "web")
		synctest.Wait()
		a.cut.Store(true)
		a.mu.Lock() // Nothing of the elector runs, as just after a freeze.
		defer a.mu.Unlock()
		past := time.Now()
		a.tenure.deadline.Store(&past)
		if s := f.history()[0]; !errors.Is(s.held(), errExpired) || s.ctx.Err() == nil {
			t.Errorf("held() = %v and context %v, want both ended", s.held(), s.ctx.Err())
		}
		if a.tenure.extend(past.Add(time.Hour)) {
			t.Error("a late renewal revived the tenure")
		}
	})
}

func TestStalledWatchIsReplaced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := memoryFleet(t, defaultLeaseDuration)
		a := f.start("a", 2, "web")
		synctest.Wait()
		a.deaf.Store(true)
		f.start("b", 2, "web")
		synctest.Wait()
		a.deaf.Store(false)
		f.awaitLeaders("web", "ab")
		f.wantTerms(3)
	})
}

// With different counts, rivals have no Lease in common to conflict on: only the order of their claims parts them.
func TestClaimCountsOnlyOnceItIsSeen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := memoryFleet(t, defaultLeaseDuration)
		a := f.start("a", 2)
		synctest.Wait()
		a.deaf.Store(true)
		f.start("b", 1, "web")
		f.awaitLeaders("web", "b")

		// a sees a past in which it alone has joined.
		f.join(a, "web")
		a.mu.Lock()
		a.view.members[a.name].Controllers = []string{"web"}
		a.mu.Unlock()
		a.wake.raise()
		synctest.Wait()
		f.awaitLeases("abb")
		a.mu.Lock()
		defer a.mu.Unlock()
		if len(a.claims) != 2 {
			t.Errorf("a has %d claims, want 2 that are waiting", len(a.claims))
		}
	})
}

// Replicas come, go, lose touch and disagree over a slow and lossy network, while bucket Leases are deleted. The fleet
// checks every term as it begins.
func TestChaosNeverGivesTwoLeadersAndSettles(t *testing.T) {
	for seed := range uint64(30) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var mu sync.Mutex
				source := rand.New(rand.NewPCG(seed, 0))
				roll := func(n int) int {
					mu.Lock()
					defer mu.Unlock()
					return source.IntN(n)
				}
				var calm atomic.Bool
				f := memoryFleet(t, defaultLeaseDuration)
				t.Cleanup(func() { time.Sleep(time.Second) }) // A watch may still be delaying an event.
				f.weather = func() error {
					if calm.Load() {
						return nil
					}
					time.Sleep(time.Duration(roll(300)) * time.Millisecond)
					if roll(30) == 0 {
						return errors.New("lost")
					}
					return nil
				}
				replicas := []*replica{f.start("a", 6, "web"), f.start("b", 6, "web"), f.start("c", 6, "web")}
				for range 40 {
					time.Sleep(time.Duration(roll(8000)) * time.Millisecond)
					i := roll(len(replicas))
					switch r := replicas[i]; roll(4) {
					case 0:
						r.leave()
						replicas[i] = f.start(r.identity, []int{2, 6, 6, 6}[roll(4)], "web")
					case 1:
						r.cut.Store(roll(2) == 0)
					case 2:
						r.deaf.Store(roll(2) == 0)
					case 3:
						_ = f.leases.Delete(t.Context(), bucketID{"web", roll(6), 6}.leaseName("shop"), metav1.DeleteOptions{})
					}
				}
				calm.Store(true)
				for _, r := range replicas {
					r.cut.Store(false)
					r.deaf.Store(false)
					if r.buckets != 6 {
						r.leave()
						f.start(r.identity, 6, "web")
					}
				}
				f.awaitLeaders("web", "aabbcc")
				f.awaitLeases("aaabbbccc")
			})
		})
	}
}

func TestAnyNameMakesItsOwnLease(t *testing.T) {
	seen := map[string]bool{}
	for _, text := range []string{"web", "Web", "a.b", "a-b", "a/b", "", "--", "控制器", strings.Repeat("x", 300), strings.Repeat("x", 301)} {
		id := bucketID{segment(text), 100, maxBuckets}
		name := id.leaseName(segment(text))
		if parsed, ok := parseBucket(segment(text), name); !ok || parsed != id || seen[name] || len(validation.IsDNS1123Subdomain(name)) > 0 {
			t.Errorf("%q gives %q, which is invalid, taken or read back as %v", text, name, parsed)
		}
		seen[name] = true
	}
}

func TestBadOptionsAreNamed(t *testing.T) {
	for want, spoil := range map[string]func(*Options){
		"-1 buckets":           func(o *Options) { o.Buckets = -1 },
		"129 buckets":          func(o *Options) { o.Buckets = 129 },
		"lease duration 500ms": func(o *Options) { o.LeaseDuration = time.Second / 2 },
		`namespace "No Such"`:  func(o *Options) { o.Namespace = "No Such" },
		"component":            func(o *Options) { o.Component = "" },
	} {
		opts := Options{Client: leaseClient{}, Namespace: "system", Component: "shop"}
		spoil(&opts)
		if _, err := New(opts); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}
