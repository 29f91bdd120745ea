package reconcilertest_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubeclient "knative.dev/pkg/client/injection/kube/client"

	"github.com/trimtab-dev/trimtab/pkg/controller"
	"github.com/trimtab-dev/trimtab/pkg/internal/testkit"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
	rt "github.com/trimtab-dev/trimtab/pkg/reconcilertest"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/capture"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

var explore = rt.Options{Explore: true}

// breaks asserts that a row passes by itself, and that exploration breaks each rule.
func breaks(t *testing.T, row rt.Row, d controller.Definition, rules ...rt.Rule) {
	t.Helper()
	rt.Table{row}.Run(t, d)
	failures := capture.Failures(t, func() { rt.Table{row}.With(explore).Run(t, d) })
	for _, rule := range rules {
		if !slices.ContainsFunc(failures, func(f capture.Failure) bool { return f.Rule == string(rule) }) {
			t.Errorf("exploration does not break %q, but finds: %+v", rule, failures)
		}
	}
}

// replicas keeps as many generated ConfigMaps as a widget asks for. writeContext says what it writes with.
func replicas(writeContext func(context.Context) context.Context) controller.Definition {
	return define(func(ctx context.Context, e *env, w *widget) error {
		all, err := e.configMaps.List(ctx, w.Namespace, nil)
		client := kubeclient.Get(ctx).CoreV1().ConfigMaps(w.Namespace)
		for n := len(all); n < w.Spec.Count && err == nil; n++ {
			child := ownedBy(w, configMap("", "copy"))
			child.GenerateName = w.Name + "-"
			_, err = client.Create(writeContext(ctx), child, metav1.CreateOptions{})
		}
		for n := len(all); n > w.Spec.Count && err == nil; n-- {
			err = client.Delete(writeContext(ctx), all[n-1].Name, metav1.DeleteOptions{})
		}
		return err
	})
}

var (
	carefulReplicas  = replicas(func(ctx context.Context) context.Context { return ctx })
	carelessReplicas = replicas(func(context.Context) context.Context { return context.Background() })
)

func copies(n int) *widget {
	w := site("blog", "")
	w.Spec.Count = n
	return w
}

func twoCopies() rt.Row {
	return rt.Row{Name: "makes two copies", Given: rt.Objects{copies(2)}, Want: rt.Objects{configMap("", "copy"), configMap("", "copy")}}
}

func TestLagExposesAWriteOutsideTheRun(t *testing.T) {
	t.Parallel()
	row := twoCopies()
	row.Steps = rt.Steps{rt.Apply(copies(3)), rt.Apply(copies(1)), rt.Apply(copies(2))}
	rt.Table{row}.With(explore).Run(t, carefulReplicas)
	breaks(t, row, carelessReplicas, rt.SurvivesLag)
}

func TestFaultsExposeASecondWriteThatIsNeverRetried(t *testing.T) {
	t.Parallel()
	hasty := define(func(ctx context.Context, e *env, w *widget) error {
		if _, err := e.configMaps.Get(ctx, w.Namespace, "first"); !apierrors.IsNotFound(err) {
			return err
		}
		if err := create(ctx, ownedBy(w, configMap("first", ""))); err != nil {
			return err
		}
		return create(ctx, ownedBy(w, configMap("second", "")))
	})
	row := rt.Row{Given: rt.Objects{site("blog", "")}, Expect: rt.Expectations{rt.Event("").Times(0)}}
	breaks(t, row, hasty, rt.SurvivesCrashes, rt.SurvivesFailures, rt.SurvivesTimeouts)
	row.Waive = rt.Waivers{rt.SurvivesCrashes: "known", rt.SurvivesFailures: "known", rt.SurvivesTimeouts: "known"}
	rt.Table{row}.With(explore).Run(t, hasty)
}

func TestCoalescingExposesACountOnSeeingEveryState(t *testing.T) {
	t.Parallel()
	stepwise := define(func(ctx context.Context, e *env, w *widget) error {
		if old, err := e.configMaps.Get(ctx, w.Namespace, fmt.Sprint("v", w.Generation-1)); err == nil {
			if err := kubeclient.Get(ctx).CoreV1().ConfigMaps(w.Namespace).Delete(ctx, old.Name, metav1.DeleteOptions{}); err != nil {
				return err
			}
		}
		return e.ensure(ctx, ownedBy(w, configMap(fmt.Sprint("v", w.Generation), "")))
	})
	history := define(func(ctx context.Context, e *env, w *widget) error {
		return e.ensure(ctx, ownedBy(w, configMap(fmt.Sprint("v", w.Generation), "")))
	})
	row := rt.Row{Given: rt.Objects{copies(1)}, Steps: rt.Steps{rt.Apply(copies(2)), rt.Apply(copies(3))}, Want: rt.Objects{configMap("v3", "")}}
	breaks(t, row, stepwise, rt.SurvivesCoalescing)
	// A record of the states that were seen rightly differs.
	rt.Table{row}.With(explore).Run(t, history)
}

func TestRecreationExposesMemoryByName(t *testing.T) {
	t.Parallel()
	forgetful := controller.Define("site", func(ctx context.Context) (*controller.Controller, error) {
		widgets, done := watch.Typed[*widget](ctx), map[string]bool{}
		lister := watch.For(ctx, widgets)
		e := &env{configMaps: watch.For(ctx, watch.Typed[*corev1.ConfigMap](ctx))}
		// It forgets a widget only if it is still gone when the deletion is handled.
		lister.OnChange(func(before, after *widget) {
			if after == nil && !exists(ctx, before) {
				delete(done, before.Name)
			}
		})
		e.reconcile = func(ctx context.Context, e *env, w *widget) (err error) {
			if !done[w.Name] {
				err = e.ensure(ctx, ownedBy(w, configMap("page", "")))
				done[w.Name] = err == nil
			}
			return err
		}
		return controller.New(ctx, widgets, e)
	})
	breaks(t, rt.Row{Given: rt.Objects{site("blog", "")}, Want: rt.Objects{configMap("page", "")}}, forgetful, rt.SurvivesRecreation)
}

func exists(ctx context.Context, w *widget) bool {
	return kubeclient.Get(ctx).Discovery().RESTClient().Get().AbsPath("/apis", testkit.Group, "v1/namespaces", w.Namespace, "widgets", w.Name).Do(ctx).Error() == nil
}

func TestALagAcrossStepsExposesADeleteOfTheWrongObject(t *testing.T) {
	t.Parallel()
	janitor := func(careful bool) controller.Definition {
		return controller.Define("janitor", func(ctx context.Context) (*controller.Controller, error) {
			return controller.New(ctx, watch.Typed[*corev1.ConfigMap](ctx), reconciler.Func[*corev1.ConfigMap](func(ctx context.Context, c *corev1.ConfigMap) error {
				var options metav1.DeleteOptions
				if careful {
					options.Preconditions = &metav1.Preconditions{UID: &c.UID, ResourceVersion: &c.ResourceVersion}
				}
				if c.Data["text"] != "expired" {
					return nil
				}
				return kubeclient.Get(ctx).CoreV1().ConfigMaps(c.Namespace).Delete(context.Background(), c.Name, options)
			}))
		})
	}
	row := rt.Row{Given: rt.Objects{configMap("a", "expired")}, Steps: rt.Steps{rt.Apply(configMap("a", "fresh"))}, Want: rt.Objects{configMap("a", "fresh")}}
	rt.Table{row}.With(explore).Run(t, janitor(true))
	breaks(t, row, janitor(false), rt.SurvivesLag)
}

func TestAnInvariantIsCheckedBetweenWrites(t *testing.T) {
	t.Parallel()
	row := twoCopies()
	row.Invariants = rt.Expectations{rt.Check("never one copy alone", func(ctx context.Context, c *rt.Cluster) error {
		all, err := rt.List(ctx, c, configMap("", ""))
		if len(all) == 1 {
			return fmt.Errorf("%s is", all[0].Name)
		}
		return err
	})}
	breaks(t, row, carefulReplicas, "invariant")
}

func TestAControllerThatDiffersByItselfIsReported(t *testing.T) {
	t.Parallel()
	var builds atomic.Int64
	fickle := controller.Define("site", func(ctx context.Context) (*controller.Controller, error) {
		build := builds.Add(1)
		return controller.New(ctx, watch.Typed[*widget](ctx), reconciler.Func[*widget](func(_ context.Context, w *widget) error {
			if build%2 == 0 {
				w.Status.Value = "even"
			}
			return nil
		}))
	})
	breaks(t, rt.Row{Given: rt.Objects{site("blog", "")}, Want: rt.Objects{site("blog", "")}}, fickle, rt.Deterministic)
}

// TestCopies fails for real, and only when the test below runs it in a process of its own.
func TestCopies(t *testing.T) {
	if os.Getenv("RUN_FAILING_TABLE") == "" {
		t.Skip("TestTheReplayCommandWorks runs it")
	}
	rt.Table{twoCopies()}.With(explore).Run(t, carelessReplicas)
}

func TestTheReplayCommandWorks(t *testing.T) {
	t.Parallel()
	run := func(pattern, schedule string) string {
		cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run", pattern)
		cmd.Env = append(os.Environ(), "RUN_FAILING_TABLE=1", "TRIMTAB_TEST_SCHEDULE="+schedule)
		out, err := cmd.CombinedOutput()
		if err == nil {
			t.Fatalf("the table passes:\n%s", out)
		}
		return string(out)
	}
	first := run("^TestCopies$", "")
	t.Log(strings.ReplaceAll(first, "FAIL", "fail"))
	command := regexp.MustCompile(`TRIMTAB_TEST_SCHEDULE='?([^']*)'? go test github.com/trimtab-dev/trimtab/pkg/reconcilertest -run '(.*)'`).FindStringSubmatch(first)
	if command == nil {
		t.Fatal("there is no replay command")
	}
	again := run(command[2], command[1])
	if _, want, _ := strings.Cut(first, "The shortest:"); !strings.Contains(again, "1 of 1 fault schedules fail. The shortest:"+want) {
		t.Errorf("the replay tells another story:\n%s", again)
	}
}

// Which revisions are kept depends on which were seen, so a coalesced run rightly ends with one that the clean run lacks.
func TestABoundedHistoryIsNoLeftover(t *testing.T) {
	t.Parallel()
	lastTwo := define(func(ctx context.Context, e *env, w *widget) error {
		all, err := e.configMaps.List(ctx, w.Namespace, nil)
		if err == nil && len(all) > 2 {
			err = kubeclient.Get(ctx).CoreV1().ConfigMaps(w.Namespace).Delete(ctx, all[0].Name, metav1.DeleteOptions{})
		}
		if err != nil {
			return err
		}
		return e.ensure(ctx, ownedBy(w, configMap(fmt.Sprint("v", w.Spec.Count), "")))
	})
	rt.Table{{
		Given: rt.Objects{copies(1)}, Steps: rt.Steps{rt.Apply(copies(2)), rt.Apply(copies(3))},
		Want: rt.Objects{configMap("v2", ""), configMap("v3", "")}, Expect: rt.Expectations{rt.Absent(configMap("v1", ""))},
	}}.With(explore).Run(t, lastTwo)
}

func TestAFaultDoesNotUseUpARetry(t *testing.T) {
	t.Parallel()
	rt.Table{{
		Name:   "in a row that ends in an error",
		Given:  rt.Objects{site("blog", ""), configMap("taken", "")},
		Expect: rt.Expectations{rt.Error("already exists")},
	}}.With(explore).Run(t, define(func(ctx context.Context, _ *env, _ *widget) error { return create(ctx, configMap("taken", "")) }))
}
