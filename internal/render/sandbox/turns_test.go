package sandbox

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestTurns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s turns
		use := func(definition, namespace byte) *job {
			return &job{group: digest{definition}, tenant: digest{definition, namespace}, limits: Limits{Workers: 3}}
		}
		var held []turn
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
		s.record(use(1, 1), true)
		s.record(use(2, 1), true)
		releaseAll()

		take("a suspect", use(1, 1), nil)
		take("the same in another namespace", use(1, 2), ErrDeferred)
		take("another suspect", use(2, 1), ErrDeferred)
		take("an honest one", use(3, 1), nil)
		s.record(use(1, 2), false)
		take("the suspect where it has not failed, once it has finished", use(1, 3), nil)
		take("the suspect where it has failed", use(1, 1), ErrDeferred)
		take("more than the workers", use(4, 1), waits)
		releaseAll()

		time.Sleep(suspicion)
		take("a former suspect", use(1, 1), nil)
		take("and another", use(2, 1), nil)
	})
}
