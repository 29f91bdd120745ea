package loop

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.opentelemetry.io/otel/metric/noop"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	"knative.dev/pkg/controller"
	"knative.dev/pkg/reconciler"

	"github.com/trimtab-dev/trimtab/pkg/internal/caches"
	"github.com/trimtab-dev/trimtab/pkg/internal/instruments"
	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
)

func key(name string) Key { return Key{Name: name} }

// idle returns a working loop that leads nothing.
func idle(tb testing.TB, env Env, spec Spec) *Loop {
	tb.Helper()
	set, err := instruments.New(noop.NewMeterProvider())
	if err != nil {
		tb.Fatal(err)
	}
	env.Name, env.Instruments, env.Caches = "test", set, caches.NewRegistry(tb.Context(), nil, 0, zap.NewNop()).NewUser()
	if env.Logger == nil {
		env.Logger = zap.NewNop()
	}
	if spec.Promote == nil {
		spec.Promote = func(reconciler.Bucket, func(Key)) error { return nil }
	}
	l, err := New(tb.Context(), env, spec)
	if err != nil {
		tb.Fatal(err)
	}
	go l.Work()
	return l
}

// start returns a loop that leads every key. Call it in a bubble.
func start(t *testing.T, env Env, spec Spec) *Loop {
	t.Helper()
	l := idle(t, env, spec)
	t.Cleanup(l.Lead(t.Context(), reconciler.UniversalBucket(), nil))
	synctest.Wait()
	return l
}

func bubble(t *testing.T, name string, f func(*testing.T)) {
	t.Run(name, func(t *testing.T) { synctest.Test(t, f) })
}

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

var fresh = Trigger{Reason: Changed}

func TestAKeyNeverRunsTwiceAtOnceAndNoChangeIsLost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var running, wanted, seen [5]atomic.Int64
		l := start(t, Env{}, Spec{Workers: 8, Reconcile: func(r *Run) error {
			i := r.Key().Name[0] - '0'
			if running[i].Add(1) != 1 {
				t.Errorf("%s runs twice", r.Key())
			}
			seen[i].Store(wanted[i].Load())
			time.Sleep(time.Millisecond)
			running[i].Add(-1)
			return nil
		}})
		var senders sync.WaitGroup
		for seed := range uint64(4) {
			senders.Go(func() {
				random := rand.New(rand.NewPCG(seed, 0))
				for range 500 {
					i := random.IntN(len(wanted))
					wanted[i].Add(1)
					l.Enqueue(key(fmt.Sprint(i)), Trigger{Reason: []Reason{Changed, Resync}[random.IntN(2)]})
					time.Sleep(time.Duration(random.IntN(3)) * 500 * time.Microsecond)
				}
			})
		}
		senders.Wait()
		pass(time.Second)
		for i := range wanted {
			if seen[i].Load() != wanted[i].Load() {
				t.Errorf("key %d saw change %d of %d", i, seen[i].Load(), wanted[i].Load())
			}
		}
	})
}

func TestOrder(t *testing.T) {
	backlog := func(t *testing.T, each func(*Loop, *Run)) (*Loop, *[]string) {
		var order []string
		var l *Loop
		l = start(t, Env{Manual: true}, Spec{Reconcile: func(r *Run) error {
			order = append(order, r.Key().Name)
			each(l, r)
			return nil
		}})
		for i := range 100 {
			l.Enqueue(key(fmt.Sprintf("slow-%03d", 99-i)), Trigger{Reason: []Reason{Initial, Resync}[i%2]})
		}
		return l, &order
	}
	bubble(t, "fresh changes overtake, even for a key already queued", func(t *testing.T) {
		l, order := backlog(t, func(*Loop, *Run) {})
		l.Step()
		l.Enqueue(key("new"), fresh)
		l.Enqueue(key("slow-050"), fresh)
		for l.Step() {
		}
		if diff := cmp.Diff([]string{"slow-000", "new", "slow-050", "slow-001"}, (*order)[:4]); diff != "" || len(*order) != 101 {
			t.Errorf("%d runs, want 101, starting (-want +got):\n%s", len(*order), diff)
		}
	})
	bubble(t, "a flood of fresh changes leaves the backlog one turn in ten", func(t *testing.T) {
		l, order := backlog(t, func(l *Loop, _ *Run) { l.Enqueue(key("hot"), fresh) })
		for range 1000 {
			l.Step()
		}
		if !slices.Contains(*order, "slow-099") {
			t.Error("the backlog starved")
		}
	})
	bubble(t, "priorities come before freshness, and none starves", func(t *testing.T) {
		var order []string
		var l *Loop
		priorities := map[string]int{"high": 1000, "low": -1, "lowest": -7}
		l = start(t, Env{Manual: true}, Spec{Priority: func(k Key) int { return priorities[k.Name] }, Reconcile: func(r *Run) error {
			if order = append(order, r.Key().Name); r.Key().Name == "hot" {
				l.Enqueue(r.Key(), fresh)
			}
			return nil
		}})
		for _, name := range []string{"lowest", "low", "raised", "hot"} {
			l.Enqueue(key(name), fresh)
		}
		l.Enqueue(key("high"), Trigger{Reason: Resync})
		priorities["raised"] = 5
		l.Enqueue(key("raised"), fresh)
		for range 20 {
			l.Step()
		}
		hot := slices.Repeat([]string{"hot"}, 9)
		if diff := cmp.Diff(slices.Concat([]string{"high", "raised"}, hot[:7], []string{"low"}, hot, []string{"lowest"}), order); diff != "" {
			t.Errorf("order (-want +got):\n%s", diff)
		}
		if len(l.queue.lanes) != 1 || len(l.queue.lines) != 1 {
			t.Errorf("%d lanes and %d lines are left for one key", len(l.queue.lanes), len(l.queue.lines))
		}
	})
}

func TestTimers(t *testing.T) {
	failure := errors.New("failed")
	for name, tc := range map[string]struct {
		// answers are returned in turn, then nil.
		answers []error
		// change, if set, is when the key changes.
		change time.Duration
		want   []time.Duration
	}{
		"backoff doubles up to its limit": {answers: slices.Repeat([]error{failure}, 5), want: []time.Duration{0, 1, 3, 7, 12, 17}},
		"a requeue resets the backoff":    {answers: []error{failure, failure, controller.NewRequeueAfter(10 * time.Second), failure}, want: []time.Duration{0, 1, 3, 13, 14}},
		"a permanent error waits":         {answers: []error{controller.NewPermanentError(failure)}, change: 60, want: []time.Duration{0, 60}},
		"a run replaces the last requeue": {answers: []error{controller.NewRequeueAfter(time.Minute)}, change: 5, want: []time.Duration{0, 5}},
		"a stale cache backs off":         {answers: []error{kube.ErrStale, kube.ErrStale}, want: []time.Duration{0, 1, 3}},
	} {
		bubble(t, name, func(t *testing.T) {
			var got []time.Duration
			began := time.Now()
			l := start(t, Env{}, Spec{MinBackoff: time.Second, MaxBackoff: 5 * time.Second, Reconcile: func(*Run) error {
				if got = append(got, time.Since(began)/time.Second); len(got) <= len(tc.answers) {
					return tc.answers[len(got)-1]
				}
				return nil
			}})
			l.Enqueue(key("a"), fresh)
			if tc.change > 0 {
				pass(tc.change * time.Second)
				l.Enqueue(key("a"), fresh)
			}
			pass(time.Hour)
			if !slices.Equal(got, tc.want) {
				t.Errorf("ran at seconds %d, want %d", got, tc.want)
			}
		})
	}
}

func TestJudge(t *testing.T) {
	failure, soon := errors.New("failed"), controller.NewRequeueAfter(time.Second)
	permanent := controller.NewPermanentError(failure)
	for name, tc := range map[string]struct {
		err  error
		want Verdict
	}{
		"nil":                   {nil, Verdict{}},
		"skip":                  {controller.NewSkipKey("a"), Verdict{}},
		"wrapped permanent":     {fmt.Errorf("x: %w", permanent), Verdict{Result: instruments.Permanent}},
		"wrapped stale":         {fmt.Errorf("x: %w", kube.ErrStale), Verdict{Result: instruments.Requeue, Backoff: true}},
		"two requeues":          {errors.Join(controller.NewRequeueAfter(time.Hour), soon), Verdict{instruments.Requeue, false, true, time.Second}},
		"requeue and failure":   {fmt.Errorf("x: %w", errors.Join(soon, failure)), Verdict{instruments.Error, true, true, time.Second}},
		"permanent and failure": {errors.Join(permanent, failure), Verdict{Result: instruments.Error, Backoff: true}},
		"aggregate":             {utilerrors.NewAggregate([]error{failure, kube.ErrStale}), Verdict{Result: instruments.Error, Backoff: true}},
		"permanent and stale":   {errors.Join(permanent, kube.ErrStale), Verdict{Result: instruments.Permanent, Backoff: true}},
	} {
		if got := Judge(tc.err); got != tc.want {
			t.Errorf("%s: got %+v, want %+v", name, got, tc.want)
		}
	}
}

func TestContextOfARun(t *testing.T) {
	bubble(t, "ends at the timeout", func(t *testing.T) {
		var got Report
		l := start(t, Env{Observe: func(r Report) { got = r }}, Spec{Timeout: time.Minute, MinBackoff: time.Hour, MaxBackoff: time.Hour, Reconcile: func(r *Run) error {
			child, cancel := context.WithCancel(r)
			defer cancel()
			<-child.Done()
			return child.Err()
		}})
		l.Enqueue(key("a"), fresh)
		pass(2 * time.Minute)
		if !errors.Is(got.Err, context.DeadlineExceeded) || got.Took != time.Minute || got.Result != instruments.Error {
			t.Errorf("report = %+v, want a failure after a minute", got)
		}
	})
	bubble(t, "ends with the run, even if never used in it", func(t *testing.T) {
		var kept context.Context
		l := start(t, Env{}, Spec{Reconcile: func(r *Run) error { kept = r; return nil }})
		l.Enqueue(key("a"), fresh)
		synctest.Wait()
		if !errors.Is(kept.Err(), context.Canceled) || ReaderFrom(kept) != nil {
			t.Errorf("Err = %v after the run, want it cancelled and tracking nothing", kept.Err())
		}
	})
}

type only string

func (b only) Name() string   { return string(b) }
func (b only) Has(k Key) bool { return k.Name[:1] == string(b) }

func TestTerms(t *testing.T) {
	var results []instruments.Result
	slow := func(t *testing.T) *Loop {
		results = nil
		return idle(t, Env{Observe: func(r Report) { results = append(results, r.Result) }}, Spec{
			Workers: 1,
			Promote: func(_ reconciler.Bucket, enqueue func(Key)) error {
				for _, name := range []string{"a1", "a2", "b1"} {
					enqueue(key(name))
				}
				return nil
			},
			Reconcile: func(r *Run) error {
				select {
				case <-time.After(time.Minute):
					return nil
				case <-r.Done():
					return r.Err()
				}
			},
		})
	}
	bubble(t, "only keys of a led bucket run", func(t *testing.T) {
		l := slow(t)
		l.Enqueue(key("a0"), fresh)
		defer l.Lead(t.Context(), only("a"), nil)()
		l.Enqueue(key("b2"), fresh)
		pass(time.Hour)
		if len(results) != 2 {
			t.Errorf("ran %+v, want a1 and a2", l.Keys())
		}
	})
	bubble(t, "a drain lets the running key finish and starts no other", func(t *testing.T) {
		l := slow(t)
		drain, began := l.Lead(t.Context(), only("a"), nil), time.Now()
		pass(time.Second)
		drain()
		took := time.Since(began)
		pass(time.Hour)
		if took != time.Minute || !slices.Equal(results, []instruments.Result{instruments.Success}) || len(l.Keys()) != 0 {
			t.Errorf("drained after %s with results %v and keys %+v", took, results, l.Keys())
		}
	})
	bubble(t, "a lost Lease cancels the running key, and a new term runs it again", func(t *testing.T) {
		l := slow(t)
		lease, lose := context.WithCancel(t.Context())
		drain := l.Lead(lease, only("b"), nil)
		pass(time.Second)
		lose()
		synctest.Wait()
		drain()
		defer l.Lead(t.Context(), only("b"), nil)()
		pass(time.Hour)
		if want := []instruments.Result{instruments.Requeue, instruments.Success}; !slices.Equal(results, want) {
			t.Errorf("results = %v, want %v", results, want)
		}
	})
}

func TestTheTriggerIsInTheDebugLogAndTheSpan(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		core, logs := observer.New(zap.DebugLevel)
		spans := tracetest.NewSpanRecorder()
		tracer := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans)).Tracer("test")
		l := start(t, Env{Logger: zap.New(core), Tracer: func() trace.Tracer { return tracer }}, Spec{Reconcile: func(r *Run) error {
			if !trace.SpanFromContext(r).IsRecording() {
				t.Error("the run's context has no span")
			}
			return nil
		}})
		l.Enqueue(key("a"), Trigger{Dependency, caches.Change{Kind: "ConfigMap", Namespace: "blog", Name: "content"}})
		synctest.Wait()
		const want = "ConfigMap blog/content changed"
		if got := logs.All()[0].ContextMap()["trigger"]; got != want {
			t.Errorf("logged trigger = %q, want %q", got, want)
		}
		if got := spans.Ended()[0].Attributes()[2]; got.Key != "trigger" || got.Value.AsString() != want {
			t.Errorf("span attribute = %v, want the trigger %q", got, want)
		}
	})
}

func TestIdleKeysOfAnAdapterAreForgotten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := start(t, Env{}, Spec{Reconcile: func(*Run) error { return nil }})
		for i := range 10 * minSweep {
			l.Enqueue(key(fmt.Sprint(i)), fresh)
			pass(time.Minute)
		}
		if n := len(l.Keys()); n > minSweep {
			t.Errorf("%d keys are remembered, want at most %d", n, minSweep)
		}
	})
}
