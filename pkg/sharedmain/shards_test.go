package sharedmain_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	accountinformer "knative.dev/pkg/client/injection/kube/informers/core/v1/serviceaccount"

	"github.com/trimtab-dev/trimtab/pkg/children"
	"github.com/trimtab-dev/trimtab/pkg/controller"
	"github.com/trimtab-dev/trimtab/pkg/internal/host"
	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
	"github.com/trimtab-dev/trimtab/pkg/internal/testkit"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

const fleetWidgets = 18

// fleet runs replicas of a controller that gives each Widget as many ConfigMaps as its count.
type fleet struct {
	*testkit.Rig
	t    *testing.T
	args []string
	// paused keeps the reconciler from syncing, so that a test can prepare several changes.
	paused atomic.Bool

	mu sync.Mutex
	// syncedBy has the replica that last synced each Widget.
	syncedBy map[string]*replica
}

type replica struct {
	*running
	*controller.Controller
	wire  *testkit.Wire
	scope *host.Scope
}

func newFleet(t *testing.T, args ...string) *fleet {
	f := &fleet{Rig: newRig(t), t: t, args: args, syncedBy: map[string]*replica{}}
	for i := range fleetWidgets {
		f.Create("Widget", fmt.Sprint("w", i), spec{Count: 2})
	}
	return f
}

func (f *fleet) start() *replica {
	r := &replica{wire: &testkit.Wire{}}
	config := f.Cluster.Config()
	config.Wrap(r.wire.Wrap)
	// The name keeps the tests' children apart.
	r.running = run(f.t, f.Rig, config, f.args, controller.Define(f.Namespace, func(ctx context.Context) (_ *controller.Controller, err error) {
		set := children.NewSet(ctx, "pages", &corev1.ConfigMap{})
		r.scope = host.ScopeFrom(ctx)
		r.Controller, err = controller.New(ctx, watch.Typed[*widget](ctx, watch.Namespaces(f.Namespace)), reconciler.Func[*widget](
			func(ctx context.Context, w *widget) error {
				if f.paused.Load() {
					return nil
				}
				var pages []reconciler.Object
				for i := range w.Spec.Count {
					pages = append(pages, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint(w.Name, "-", i)}})
				}
				if _, err := set.Sync(ctx, w, pages...); err != nil {
					return err
				}
				f.mu.Lock()
				defer f.mu.Unlock()
				f.syncedBy[w.Name] = r
				return nil
			}))
		return r.Controller, err
	}))
	serves(f.t, r.Probes, "/readyz", "^200")
	return r
}

func (f *fleet) stop(r *replica) {
	if err := r.stop(); err != nil {
		f.t.Fatal(err)
	}
}

// held counts the objects of a kind in the replica's caches.
func (r *replica) held(kind string) (count int) {
	for _, c := range r.scope.Caches.Required() {
		if c.Name() == kind {
			c.Each(func(kube.Object) { count++ })
		}
	}
	return count
}

// wantNoChildRequests fails if the replica has written a ConfigMap or asked for one by name, as it would for one that it missed.
func (f *fleet) wantNoChildRequests(r *replica) {
	f.t.Helper()
	for _, request := range r.wire.Requests() {
		if strings.Contains(request.Path, "/configmaps/") || strings.HasSuffix(request.Path, "/configmaps") && request.Method != http.MethodGet {
			f.t.Errorf("a replica that took over settled Widgets sent %+v", request)
		}
	}
}

// awaitDivided waits until the replicas have synced every Widget, and each holds just its own and their children.
func (f *fleet) awaitDivided(childrenEach int, replicas ...*replica) {
	f.t.Helper()
	await(f.t, func() string {
		f.mu.Lock()
		defer f.mu.Unlock()
		total, fewest, most := 0, 128, 0
		for i, r := range replicas {
			synced := len(slices.DeleteFunc(slices.Collect(maps.Values(f.syncedBy)), func(by *replica) bool { return by != r }))
			if widgets, pages := r.held("Widget"), r.held("ConfigMap"); widgets != synced || pages != synced*childrenEach {
				return fmt.Sprintf("replica %d has synced %d Widgets, and holds %d with %d children", i, synced, widgets, pages)
			}
			total, fewest, most = total+synced, min(fewest, r.scope.Loop.Buckets()), max(most, r.scope.Loop.Buckets())
		}
		return fmt.Sprint(total, " Widgets, even: ", most-fewest <= 1)
	}, fmt.Sprint("^", fleetWidgets, " Widgets, even: true$"))
}

func (f *fleet) pages() map[string]types.UID {
	uids := map[string]types.UID{}
	options := metav1.ListOptions{LabelSelector: children.OwnerLabel(f.Namespace)}
	for _, page := range testkit.Must(f.Kube.CoreV1().ConfigMaps(f.Namespace).List(f.t.Context(), options))(f.t).Items {
		uids[page.Name] = page.UID
	}
	return uids
}

func (f *fleet) awaitPages(count int) {
	f.t.Helper()
	await(f.t, func() string { return fmt.Sprint(len(f.pages())) }, fmt.Sprint("^", count, "$"))
}

func (f *fleet) setCounts(count int) {
	for i := range fleetWidgets {
		f.Patch("Widget", fmt.Sprint("w", i), fmt.Sprintf(`{"spec":{"count":%d}}`, count))
	}
}

func (f *fleet) patchPage(name, metadata string) {
	patch := []byte(`{"metadata":` + metadata + `}`)
	testkit.Must(f.Kube.CoreV1().ConfigMaps(f.Namespace).Patch(f.t.Context(), name, types.MergePatchType, patch, metav1.PatchOptions{}))(f.t)
}

func TestReplicasDivideTheObjectsThroughAJoinAHandoverAndACrash(t *testing.T) {
	f := newFleet(t, "--buckets=6", "--lease-duration=5s")
	a := f.start()
	f.awaitDivided(2, a)
	pages := f.pages()

	b, c := f.start(), f.start()
	f.awaitDivided(2, a, b, c)
	f.stop(a)
	f.awaitDivided(2, b, c)

	b.wire.Intercept(func(*http.Request, http.RoundTripper) (*http.Response, error) { return nil, errors.New("crashed") })
	f.awaitDivided(2, c)
	b.wire.Intercept(nil)
	f.wantNoChildRequests(b)
	f.wantNoChildRequests(c)
	if now := f.pages(); !maps.Equal(now, pages) {
		t.Errorf("the children were %v, and are %v", pages, now)
	}

	f.setCounts(1)
	f.awaitPages(fleetWidgets)
}

func TestAStandbyHoldsNothingUntilItTakesOver(t *testing.T) {
	f := newFleet(t, "--lease-duration=3s")
	leader := f.start()
	f.awaitDivided(2, leader)
	standby := f.start()
	f.awaitDivided(2, leader, standby)
	f.stop(leader)
	f.awaitDivided(2, standby)
	f.wantNoChildRequests(standby)
}

func TestAHandoverWaitsForAFailingListAndALaggingWatch(t *testing.T) {
	f := newFleet(t, "--buckets=2")
	old := f.start()
	f.awaitDivided(2, old)
	next := f.start()
	f.awaitDivided(2, old, next)

	// Only the old leader's Widgets change, and the next one hears nothing of their new children.
	catchUp := next.wire.Lag("configmaps")
	defer catchUp()
	for _, key := range old.scope.Loop.Keys() {
		f.Patch("Widget", key.Key.Name, `{"spec":{"count":3}}`)
	}
	moved := len(old.scope.Loop.Keys())
	f.awaitPages(2*fleetWidgets + moved)
	var widgetLists, childLists atomic.Int32
	next.wire.Intercept(func(req *http.Request, server http.RoundTripper) (*http.Response, error) {
		if strings.HasSuffix(req.URL.Path, "/widgets") && widgetLists.Add(1) == 1 {
			return nil, errors.New("the list fails")
		}
		if strings.Contains(req.URL.Query().Get("labelSelector"), " in (") && childLists.Add(1) == 1 {
			return nil, errors.New("the list fails")
		}
		return server.RoundTrip(req)
	})
	f.stop(old)
	await(t, func() string { return fmt.Sprint(next.held("ConfigMap")) }, fmt.Sprint("^", 2*fleetWidgets, "$"))
	if next.scope.Loop.Leading() {
		t.Error("the replica leads a bucket whose newest children it has not seen")
	}

	catchUp()
	await(t, func() string {
		f.mu.Lock()
		defer f.mu.Unlock()
		return fmt.Sprint(slices.Contains(slices.Collect(maps.Values(f.syncedBy)), old))
	}, "false")
	f.wantNoChildRequests(next)
}

func TestChildrenAreFoundWhateverTheirAnnotationsSay(t *testing.T) {
	f := newFleet(t, "--buckets=4")
	a := f.start()
	f.awaitDivided(2, a, f.start())
	before, label := f.pages(), children.OwnerLabel(f.Namespace)

	// Each second child leaves the caches, and comes back naming one key, which half of their leaders do not lead.
	f.paused.Store(true)
	for i := range fleetWidgets {
		name := fmt.Sprint("w", i)
		f.patchPage(name+"-1", fmt.Sprintf(`{"labels":{%q:null}}`, label))
		f.patchPage(name+"-1", fmt.Sprintf(`{"labels":{%q:%q},"annotations":{"trimtab.dev/owner":"v1 Widget else/where"}}`, label, f.Get("Widget", name).UID))
	}
	f.patchPage("w0-0", fmt.Sprintf(`{"labels":{%q:null}}`, label))
	f.patchPage("w1-0", fmt.Sprintf(`{"labels":{%q:%q}}`, label, f.Get("Widget", "w2").UID))
	f.patchPage("w3-0", `{"annotations":null}`)
	f.setCounts(1)
	f.paused.Store(false)
	a.Resync()

	maps.DeleteFunc(before, func(name string, _ types.UID) bool { return strings.HasSuffix(name, "-1") })
	await(t, func() string { return fmt.Sprint(maps.Equal(f.pages(), before)) }, "true")
}

func TestReadsAreCompleteOnEveryReplica(t *testing.T) {
	rig := newRig(t)
	const count = 12
	counted := labels.Set{"counted": rig.Namespace}
	for i := range count {
		name := fmt.Sprint("w", i)
		rig.Create("Widget", name, spec{Value: "same"})
		testkit.Must(rig.Kube.CoreV1().ServiceAccounts(rig.Namespace).Create(t.Context(),
			&corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: counted}}, metav1.CreateOptions{}))(t)
	}
	byValue := watch.NewIndex("value", func(w *widget) []string { return []string{w.Spec.Value} })
	var mu sync.Mutex
	complete := map[string]bool{}
	check := func(read, name string, found int, err error) error {
		mu.Lock()
		defer mu.Unlock()
		if err == nil && found != count {
			t.Errorf("%s for %s found %d objects, want %d", read, name, found, count)
		}
		if err == nil {
			complete[read+name] = true
		}
		return err
	}
	reads := map[string]func(context.Context, watch.Lister[*widget]) (int, error){
		"list": func(ctx context.Context, l watch.Lister[*widget]) (int, error) {
			found, err := l.List(ctx, "", nil)
			return len(found), err
		},
		"index": func(ctx context.Context, l watch.Lister[*widget]) (int, error) {
			found, err := l.ListBy(ctx, byValue, "", "same")
			return len(found), err
		},
		"get": func(ctx context.Context, l watch.Lister[*widget]) (found int, err error) {
			for i := range count {
				if _, err := l.Get(ctx, rig.Namespace, fmt.Sprint("w", i)); errors.Is(err, kube.ErrStale) {
					return 0, err
				} else if err == nil {
					found++
				}
			}
			return found, nil
		},
	}
	definitions := []controller.Definition{controller.Define("generated", func(ctx context.Context) (*controller.Controller, error) {
		informer := accountinformer.Get(ctx)
		lister := informer.Lister().ServiceAccounts(rig.Namespace)
		return controller.New(ctx, informer, reconciler.Func[*corev1.ServiceAccount](func(_ context.Context, a *corev1.ServiceAccount) error {
			if a.Labels["counted"] != rig.Namespace {
				return nil
			}
			found, err := lister.List(counted.AsSelector())
			return check("generated", a.Name, len(found), err)
		}))
	})}
	for name, read := range reads {
		// Each has its own cache, which nothing reads until a reconcile does.
		definitions = append(definitions, controller.Define(name, func(ctx context.Context) (*controller.Controller, error) {
			informer := watch.Typed[*widget](ctx, watch.Namespaces(rig.Namespace), watch.Labels("!"+name))
			return controller.New(ctx, informer, reconciler.Func[*widget](func(ctx context.Context, w *widget) error {
				if w.Spec.Count == 0 {
					return nil
				}
				found, err := read(ctx, watch.For(ctx, informer))
				return check(name, w.Name, found, err)
			}))
		}))
	}
	for range 2 {
		serves(t, run(t, rig, nil, []string{"--buckets=4"}, definitions...).Metrics, "/metrics",
			`trimtab_leader_share\{[^}]*"list"[^}]*\} (1|0.5)\n`, `trimtab_leader_share\{[^}]*"index"[^}]*\} (1|0.5)\n`, `trimtab_leader_share\{[^}]*"get"[^}]*\} (1|0.5)\n`)
	}
	for i := range count {
		rig.Patch("Widget", fmt.Sprint("w", i), `{"spec":{"count":1}}`)
	}
	await(t, func() string {
		mu.Lock()
		defer mu.Unlock()
		return fmt.Sprint(len(complete))
	}, fmt.Sprint("^", count*len(definitions), "$"))
}
