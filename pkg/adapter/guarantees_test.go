package adapter_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"knative.dev/pkg/injection"
	kreconciler "knative.dev/pkg/reconciler"

	"github.com/trimtab-dev/trimtab/pkg/controller"
	"github.com/trimtab-dev/trimtab/pkg/internal/loop"
	"github.com/trimtab-dev/trimtab/pkg/internal/testkit"
	"github.com/trimtab-dev/trimtab/pkg/localcluster/clustertest"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
	"github.com/trimtab-dev/trimtab/pkg/sharedmain"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

func (r rig) status(name string) loop.KeyStatus {
	status, _, _ := r.Host.Scopes[0].Loop.Inspect(loop.Key{Namespace: r.Namespace, Name: name})
	return status
}

func TestALaggingCacheCausesNoOverCreation(t *testing.T) {
	eachStyle(t, func(t *testing.T, r rig, s style) {
		r.Start(s(r.Namespace, 2, threeChildren))
		r.Settle()
		release := r.Wire.Lag("secrets")
		r.put("a", "1")
		r.ran("a", 1)
		r.put("a", "2")
		r.Eventually("the key to wait for the cache", func() bool { return r.status("a").State == loop.Waiting })
		release()
		r.ran("a", 2)
		r.Settle()
		made := r.secrets()
		if len(made) != 3 {
			t.Fatalf("%d children, want 3", len(made))
		}

		if err := r.Kube.CoreV1().Secrets(r.Namespace).Delete(t.Context(), made[0].Name, metav1.DeleteOptions{}); err != nil {
			t.Fatal(err)
		}
		r.Eventually("the child to be replaced", func() bool { return len(r.secrets()) == 3 })
	})
}

func TestOutcomesAreCountedAndActedOn(t *testing.T) {
	eachStyle(t, func(t *testing.T, r rig, s style) {
		var panicked, failed atomic.Bool
		r.Start(s(r.Namespace, 1, func(_ context.Context, owner *corev1.ConfigMap, _ api) error {
			switch {
			case owner.Name == "panic" && !panicked.Swap(true):
				panic("oops")
			case owner.Name == "error" && !failed.Swap(true):
				return errors.New("once")
			}
			return map[string]error{"requeue": errLater, "permanent": errForGood}[owner.Name]
		}))
		r.Settle()
		want := map[string][]string{
			"success": {"success"}, "requeue": {"requeue"}, "permanent": {"permanent"},
			"error": {"error", "success"}, "panic": {"panic", "success"},
		}
		got := map[string][]string{}
		for name, results := range want {
			r.put(name, "")
			r.ran(name, len(results))
		}
		r.Settle()
		for name := range want {
			for _, run := range r.Runs(name) {
				got[name] = append(got[name], run.Result.String())
			}
			if n := r.Count("trimtab.reconcile", "controller", "owners", "result", name); n == 0 {
				t.Errorf("no %s was counted", name)
			}
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("results (-want +got):\n%s", diff)
		}
		if next := r.status("requeue"); next.NextReason != loop.Requeue || time.Until(next.Next) < 50*time.Minute {
			t.Errorf("the requeue is %+v, want one in an hour", next)
		}
		if next := r.status("permanent").Next; !next.IsZero() {
			t.Errorf("a permanent error is retried at %v", next)
		}
	})
}

func TestWorkersAndLanes(t *testing.T) {
	eachStyle(t, func(t *testing.T, r rig, s style) {
		const workers, old = 5, 30
		for i := range old {
			r.put(fmt.Sprint("old-", i), "")
		}
		var started, place atomic.Int32
		proceed := make(chan struct{})
		lead := r.startUnled(s(r.Namespace, workers, func(ctx context.Context, owner *corev1.ConfigMap, _ api) error {
			if n := started.Add(1); owner.Name == "fresh" {
				place.Store(n)
			}
			select {
			case <-proceed:
			case <-ctx.Done():
			}
			return nil
		}))
		lead(nil)
		r.Eventually("every worker to be busy", func() bool { return started.Load() == workers })
		r.put("fresh", "")
		r.Eventually("the fresh key to be queued", func() bool { return r.status("fresh").State == loop.Queued })
		proceed <- struct{}{}
		r.Eventually("one more run", func() bool { return place.Load() != 0 || started.Load() > workers })
		close(proceed)
		r.ran("fresh", 1)
		if got := place.Load(); got != workers+1 {
			t.Errorf("the fresh key was run number %d, want %d", got, workers+1)
		}
	})
}

// startUnled starts a definition, and returns a function that makes it lead every key.
func (r rig) startUnled(definition controller.Definition) (lead func(held func() error) (drain func())) {
	r.t.Helper()
	options := r.Options()
	options.Elect = func(*loop.Loop) {}
	h := r.StartWith(options, definition)
	clustertest.Eventually(r.t, "the caches to fill", h.Ready)
	return func(held func() error) func() {
		return h.Scopes[0].Loop.Lead(r.t.Context(), kreconciler.UniversalBucket(), held)
	}
}

func TestWritesAreRefusedPastTheLease(t *testing.T) {
	eachStyle(t, func(t *testing.T, r rig, s style) {
		r.put("a", "")
		expired := errors.New("the Lease has expired")
		r.startUnled(s(r.Namespace, 1, threeChildren))(func() error { return expired })
		r.ran("a", 1)
		if err := r.Runs("a")[0].Err; !errors.Is(err, expired) {
			t.Errorf("the run returned %v, want the refusal", err)
		}
		if writes := r.Wire.Writes(); len(writes) > 0 {
			t.Errorf("sent %v", writes)
		}
	})
}

func TestEventsAreSentOnce(t *testing.T) {
	eachStyle(t, func(t *testing.T, r rig, s style) {
		r.Start(s(r.Namespace, 1, func(_ context.Context, _ *corev1.ConfigMap, api api) error {
			api.event("Seen")
			return nil
		}))
		r.Settle()
		for i := range 2 {
			r.put("a", fmt.Sprint(i))
			r.ran("a", i+1)
		}
		if diff := cmp.Diff([]string{"ConfigMap a Seen 100%"}, r.events()); diff != "" {
			t.Errorf("Events (-want +got):\n%s", diff)
		}
		if writes := r.Wire.Writes(); len(writes) != 1 {
			t.Errorf("sent %v, want one write", writes)
		}
	})
}

func (r rig) events() (events []string) {
	r.t.Helper()
	for _, e := range testkit.Must(r.Kube.CoreV1().Events(r.Namespace).List(r.t.Context(), metav1.ListOptions{}))(r.t).Items {
		events = append(events, strings.Join([]string{e.InvolvedObject.Kind, e.InvolvedObject.Name, e.Reason, e.Message}, " "))
	}
	return events
}

// bystander is a native controller, which shows that the process goes on while another is blocked.
var bystander = controller.Define("bystander", func(ctx context.Context) (*controller.Controller, error) {
	return controller.New(ctx, watch.Typed[*testkit.Widget](ctx, watch.Namespaces(watch.SystemNamespace(ctx))),
		reconciler.Func[*testkit.Widget](func(context.Context, *testkit.Widget) error { return nil }))
})

// heldUp checks that the first controller alone waits, for a reason that readiness gives.
func (r rig) heldUp(because string) {
	r.t.Helper()
	r.put("held", "")
	r.Create("Widget", "free", testkit.WidgetSpec{})
	r.unready(because)
	r.ran("free", 1)
	if !r.Host.Scopes[0].Blocked() || len(r.Runs("held")) > 0 {
		r.t.Fatalf("the controller is not blocked: it ran %v", r.Runs("held"))
	}
}

func (r rig) healed() {
	r.t.Helper()
	r.ran("held", 1)
	clustertest.Eventually(r.t, "readiness", r.Host.Ready)
}

func TestAMissingPermissionHoldsUpOneController(t *testing.T) {
	eachStyle(t, func(t *testing.T, r rig, s style) {
		grant := func(resource string) {
			err := r.Cluster.Apply(t.Context(), fmt.Appendf(nil, `
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: %[1]s, namespace: %[2]s}
rules: [{apiGroups: ["*"], resources: [%[1]s], verbs: ["*"]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: %[1]s, namespace: %[2]s}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: %[1]s}
subjects: [{kind: User, name: limited}]
`, resource, r.Namespace))
			if err != nil {
				t.Fatal(err)
			}
		}
		grant("configmaps")
		grant("widgets")
		options := r.Options()
		options.Config.Impersonate.UserName = "limited"
		r.StartWith(options, s(r.Namespace, 1, nothing), bystander)
		r.heldUp("grant list and watch on secrets")
		grant("secrets")
		r.healed()
	})
}

func TestHandoverBetweenReplicas(t *testing.T) {
	eachStyle(t, func(t *testing.T, r rig, s style) {
		const owners = 24
		var mu sync.Mutex
		last, running := map[string]string{}, map[string]bool{}
		replica := func(id string) (stop func()) {
			definition := s(r.Namespace, 2, func(ctx context.Context, owner *corev1.ConfigMap, api api) error {
				mu.Lock()
				if running[owner.Name] {
					t.Errorf("%s runs twice at once", owner.Name)
				}
				running[owner.Name] = true
				mu.Unlock()
				defer func() {
					mu.Lock()
					defer mu.Unlock()
					last[owner.Name], running[owner.Name] = id, false
				}()
				return threeChildren(ctx, owner, api)
			})
			ctx, cancel := context.WithCancel(injection.WithNamespaceScope(t.Context(), r.Namespace))
			var process sync.WaitGroup
			process.Go(func() {
				err := sharedmain.Process{Name: "handover", Config: r.Cluster.Config(), Log: io.Discard, Args: []string{
					"--system-namespace", r.Namespace, "--buckets=4", "--probe-address=0", "--metrics-address=0", "--debug-address=0",
				}}.Run(ctx, definition)
				if err != nil {
					t.Error(err)
				}
			})
			stop = func() { cancel(); process.Wait() }
			t.Cleanup(stop)
			return stop
		}
		ledBy := func(want ...string) {
			t.Helper()
			clustertest.Eventually(t, fmt.Sprint("the keys to be led by ", want), func() error {
				mu.Lock()
				defer mu.Unlock()
				var got []string
				for _, id := range last {
					got = append(got, id)
				}
				if slices.Sort(got); len(got) != owners || !slices.Equal(slices.Compact(got), want) {
					return fmt.Errorf("they last ran on %v", last)
				}
				return nil
			})
		}
		for i := range owners {
			r.put(fmt.Sprint("owner-", i), "")
		}
		stopFirst := replica("first")
		ledBy("first")
		replica("second")
		ledBy("first", "second")
		stopFirst()
		ledBy("second")
		if got := len(r.secrets()); got != 3*owners {
			t.Errorf("%d children, want %d", got, 3*owners)
		}
	})
}
