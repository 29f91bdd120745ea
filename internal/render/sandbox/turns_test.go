package sandbox

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func TestTurns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s turns
		use := func(definition, namespace byte) *job {
			return &job{group: digest{definition}, tenant: digest{definition, namespace}, namespace: string(namespace), limits: Limits{Workers: 3}}
		}
		var held []*turn
		take := func(why string, j *job, want error) {
			t.Helper()
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			got, err := s.take(ctx, j)
			if !errors.Is(err, want) {
				t.Fatalf("%s: got %v, want %v", why, err, want)
			}
			if err == nil {
				held = append(held, got)
			}
		}
		releaseAll := func() {
			for _, turn := range held {
				s.release(turn)
			}
			held = nil
		}
		waits := context.DeadlineExceeded

		take("a new definition", use(1, 1), nil)
		take("the same, before it has finished once", use(1, 2), waits)
		s.record(use(1, 1), 0, true)
		s.record(use(2, 1), 0, true)
		releaseAll()

		take("a suspect", use(1, 1), nil)
		take("the same in another namespace", use(1, 2), ErrDeferred)
		take("another suspect", use(2, 1), ErrDeferred)
		take("an honest one", use(3, 1), nil)
		s.record(use(1, 2), 0, false)
		take("the suspect where it has not failed, once it has finished", use(1, 3), nil)
		take("the suspect where it has failed", use(1, 1), ErrDeferred)
		take("more than the workers", use(4, 1), waits)
		releaseAll()

		time.Sleep(suspicion)
		take("a former suspect", use(1, 1), nil)
		take("and another", use(2, 1), nil)
	})
}

func TestNamespacesTakeTurns(t *testing.T) {
	// A namespace queues 20 jobs on two workers, and then each of the others queues one of a second.
	for name, c := range map[string]struct {
		each, wantWait, wantAll time.Duration
		others                  []string
	}{
		"slow jobs leave a worker":      {each: 4 * time.Second, others: []string{"b"}, wantAll: 80 * time.Second},
		"quick jobs use both":           {each: 50 * time.Millisecond, wantAll: 500 * time.Millisecond},
		"a backlog does not come first": {each: 50 * time.Millisecond, others: []string{"b", "c"}, wantWait: 50 * time.Millisecond, wantAll: 1500 * time.Millisecond},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var s turns
				var jobs sync.WaitGroup
				start := time.Now()
				queue := func(namespace string, takes time.Duration) {
					j := &job{tenant: digest{namespace[0]}, namespace: namespace, limits: Limits{Workers: 2}}
					s.record(j, takes, false)
					jobs.Go(func() {
						turn, err := s.take(t.Context(), j)
						if waited := time.Since(start); err != nil || namespace != "a" && waited > c.wantWait {
							t.Errorf("%s waited %s with error %v, want at most %s", namespace, waited, err, c.wantWait)
						}
						time.Sleep(takes)
						s.release(turn)
					})
					synctest.Wait()
				}
				for range 20 {
					queue("a", c.each)
				}
				for _, namespace := range c.others {
					queue(namespace, time.Second)
				}
				jobs.Wait()
				if all := time.Since(start); all != c.wantAll {
					t.Errorf("all jobs took %s, want %s", all, c.wantAll)
				}
			})
		})
	}
}
