package loop

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"knative.dev/pkg/reconciler"
)

// tenants is a loop whose reconciles take a second, or in a namespace named hung* until their timeout.
type tenants struct {
	*Loop
	mu       sync.Mutex
	active   map[string]int
	peak     map[string]int
	finished map[string]time.Time
}

func startTenants(t *testing.T, spec Spec) *tenants {
	s := &tenants{active: map[string]int{}, peak: map[string]int{}, finished: map[string]time.Time{}}
	count := func(namespace string, change int) {
		s.mu.Lock()
		defer s.mu.Unlock()
		for _, name := range []string{namespace, "all"} {
			s.active[name] += change
			s.peak[name] = max(s.peak[name], s.active[name])
		}
		s.finished[namespace] = time.Now()
	}
	spec.Reconcile = func(r *Run) error {
		count(r.Key().Namespace, 1)
		defer count(r.Key().Namespace, -1)
		if strings.HasPrefix(r.Key().Namespace, "hung") {
			<-r.Done()
			return r.Err()
		}
		time.Sleep(time.Second)
		return nil
	}
	s.Loop = start(t, Env{}, spec)
	return s
}

func (s *tenants) enqueue(namespace string, keys int) {
	for i := range keys {
		s.Enqueue(Key{Namespace: namespace, Name: fmt.Sprint(i)}, fresh)
	}
	synctest.Wait()
}

func (s *tenants) seen(namespace string) (peak int, finished time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.peak[namespace], s.finished[namespace]
}

func TestNamespacesShareTheWorkers(t *testing.T) {
	for name, tc := range map[string]struct {
		workers, hung, keys int
		burst               bool
		wantSeconds         int
		wantPeak            int
	}{
		"a namespace alone has every worker":      {workers: 4, burst: true, keys: 40, wantSeconds: 10, wantPeak: 4},
		"one key beside a hung namespace":         {workers: 4, burst: true, hung: 1, keys: 1, wantSeconds: 1, wantPeak: 5},
		"many keys take twice their idle time":    {workers: 4, burst: true, hung: 1, keys: 40, wantSeconds: 20, wantPeak: 6},
		"one key beside three hung namespaces":    {workers: 4, burst: true, hung: 3, keys: 1, wantSeconds: 1, wantPeak: 9},
		"one worker is one at a time":             {workers: 1, burst: true, hung: 1, keys: 1, wantSeconds: 241, wantPeak: 1},
		"without a burst, the next worker's turn": {workers: 4, hung: 1, keys: 1, wantSeconds: 121, wantPeak: 4},
	} {
		bubble(t, name, func(t *testing.T) {
			s, began := startTenants(t, Spec{Workers: tc.workers, Burst: tc.burst}), time.Now()
			for i := range tc.hung {
				s.enqueue(fmt.Sprint("hung", i), 50)
			}
			s.enqueue("shop", tc.keys)
			pass(time.Duration(tc.wantSeconds) * time.Second)
			peak, _ := s.seen("all")
			_, finished := s.seen("shop")
			pending := slices.ContainsFunc(s.Keys(), func(k KeyStatus) bool { return k.Key.Namespace == "shop" && k.State != Idle })
			if took := finished.Sub(began); pending || took != time.Duration(tc.wantSeconds)*time.Second || peak != tc.wantPeak {
				t.Errorf("pending: %t, after %s with %d at once; want done after %d s with %d", pending, took, peak, tc.wantSeconds, tc.wantPeak)
			}
		})
	}
}

func TestTheLimitsOnWorkersHoldUnderAnyLoad(t *testing.T) {
	for _, workers := range []int{1, 2, 5, 16} {
		bubble(t, fmt.Sprint(workers), func(t *testing.T) {
			s, random := startTenants(t, Spec{Workers: workers, Burst: true, ReportsGone: true}), rand.New(rand.NewPCG(1, uint64(workers)))
			for range 200 {
				s.enqueue(fmt.Sprint(random.IntN(20)), random.IntN(40))
				pass(time.Duration(random.IntN(300)) * time.Millisecond)
			}
			pass(2 * time.Hour)
			for i := range 20 {
				if peak, _ := s.seen(fmt.Sprint(i)); peak > workers {
					t.Errorf("namespace %d had %d workers", i, peak)
				}
			}
			if peak, _ := s.seen("all"); peak > maxBurst*workers || s.Depth() > 0 {
				t.Errorf("%d at once, and %d keys left in the queue", peak, s.Depth())
			}
		})
	}
}

func TestTheQueueForgetsNamespacesWithTheirKeys(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := start(t, Env{}, Spec{ReportsGone: true, Reconcile: func(r *Run) error { r.Gone(); return nil }})
		for i := range 10 {
			l.Enqueue(Key{Namespace: fmt.Sprint(i), Name: "a"}, fresh)
		}
		synctest.Wait()
		l.mu.Lock()
		defer l.mu.Unlock()
		if n := len(l.queue.namespaces); n != 0 {
			t.Errorf("%d namespaces are remembered", n)
		}
	})
}

func BenchmarkDispatch(b *testing.B) {
	for _, namespaces := range []int{1, 100} {
		b.Run(fmt.Sprint("namespaces=", namespaces), func(b *testing.B) {
			keys := make([]Key, 1000)
			for i := range keys {
				keys[i] = Key{Namespace: fmt.Sprint(i % namespaces), Name: fmt.Sprint(i)}
			}
			var left atomic.Int64
			done := make(chan struct{})
			l := idle(b, Env{}, Spec{Burst: true, ReportsGone: true, Reconcile: func(*Run) error {
				if left.Add(-1) == 0 {
					done <- struct{}{}
				}
				return nil
			}})
			defer l.Lead(b.Context(), reconciler.UniversalBucket(), nil)()
			b.ReportAllocs()
			b.ResetTimer()
			for sent := 0; sent < b.N; sent += len(keys) {
				round := keys[:min(len(keys), b.N-sent)]
				left.Store(int64(len(round)))
				for _, key := range round {
					l.Enqueue(key, fresh)
				}
				<-done
			}
		})
	}
}
