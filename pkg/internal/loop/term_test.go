package loop

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/client-go/util/workqueue"
	"knative.dev/pkg/reconciler"

	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
)

func TestAReconcileThatIgnoresItsContext(t *testing.T) {
	hang := func(t *testing.T, lease context.Context) (l *Loop, run *Run, drain, release func()) {
		started, released := make(chan *Run, 1), make(chan struct{})
		l = idle(t, Env{}, Spec{Timeout: time.Minute, Reconcile: func(r *Run) error {
			started <- r
			<-released
			return nil
		}})
		drain = l.Lead(lease, reconciler.UniversalBucket(), nil)
		l.Enqueue(key("a"), fresh)
		return l, <-started, drain, func() { close(released); synctest.Wait() }
	}
	for name, tc := range map[string]struct{ cancelAfter, want time.Duration }{
		"is abandoned after its deadline":   {time.Hour, time.Minute + abandonAfter},
		"is abandoned after a cancellation": {time.Second, time.Second + abandonAfter},
	} {
		bubble(t, name, func(t *testing.T) {
			lease, cancel := context.WithTimeout(t.Context(), tc.cancelAfter)
			defer cancel()
			l, run, drain, release := hang(t, lease)
			began := time.Now()
			drain()
			if took := time.Since(began); took != tc.want || run.MayWrite() == nil || l.Stuck() == nil {
				t.Errorf("drained after %s, want %s; write error %v, stuck %v", took, tc.want, run.MayWrite(), l.Stuck())
			}
			release()
			if err := l.Stuck(); err != nil {
				t.Errorf("after it returned: %v", err)
			}
		})
	}
	bubble(t, "is reported without a handover", func(t *testing.T) {
		l, _, drain, release := hang(t, t.Context())
		defer drain()
		defer release()
		pass(stuckTimeouts * time.Minute)
		if err := l.Stuck(); err != nil {
			t.Errorf("too early: %v", err)
		}
		pass(time.Second)
		if err := l.Stuck(); err == nil || !strings.Contains(err.Error(), "/a ignores its context") {
			t.Errorf("Stuck = %v, want the key", err)
		}
	})
}

func TestLeaderWorkRunsForOneBucketAndIsRestarted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, began := idle(t, Env{}, Spec{}), time.Now()
		var starts []time.Duration
		var writer kube.Writer
		stopped := false
		l.SetLeaderWork([]func(context.Context) error{func(ctx context.Context) error {
			starts = append(starts, time.Since(began)/time.Second)
			switch len(starts) {
			case 1:
				return errors.New("failed")
			case 2:
				panic("crashed")
			}
			writer = ctx.Value(kube.CallerKey{}).(kube.Writer)
			<-ctx.Done()
			time.Sleep(time.Second)
			stopped = true
			return ctx.Err()
		}})
		defer l.Lead(t.Context(), only("a"), nil)()
		lost := errors.New("lost")
		drain := l.Lead(t.Context(), only("t"), func() error { return lost }) // The controller is named "test".
		pass(time.Hour)
		drain()
		if !slices.Equal(starts, []time.Duration{0, 1, 3}) || !stopped || !errors.Is(writer.MayWrite(), lost) {
			t.Errorf("started at seconds %d, want 0, 1 and 3; stopped by the drain: %t; write error %v", starts, stopped, writer.MayWrite())
		}
	})
}

func TestARateLimiterTimesRetriesAndIsReset(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limiter := workqueue.NewTypedItemFastSlowRateLimiter[Key](time.Second, time.Minute, 2)
		var got []time.Duration
		began := time.Now()
		l := start(t, Env{}, Spec{RateLimiter: limiter, Reconcile: func(*Run) error {
			got = append(got, time.Since(began)/time.Second)
			if len(got) < 4 {
				return errors.New("failed")
			}
			return nil
		}})
		l.Enqueue(key("a"), fresh)
		pass(time.Hour)
		if n := limiter.NumRequeues(key("a")); !slices.Equal(got, []time.Duration{0, 1, 2, 62}) || n != 0 {
			t.Errorf("reconciled at seconds %d, and the limiter remembers %d failures", got, n)
		}
	})
}
