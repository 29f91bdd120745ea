package shard

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"knative.dev/pkg/reconciler"

	"github.com/trimtab-dev/trimtab/pkg/localcluster"
	"github.com/trimtab-dev/trimtab/pkg/localcluster/clustertest"
)

const (
	// forever outlasts every wait, so whatever happens under it owes nothing to an expiry or a renewal.
	forever = time.Hour
	brief   = 4 * time.Second
)

func TestMain(m *testing.M) { clustertest.Main(m) }

// fleet runs replicas, and fails the test the moment two of them lead one key.
type fleet struct {
	testing.TB
	leases    coordinationclient.LeaseInterface
	namespace string
	duration  time.Duration
	weather   func() error

	mu    sync.Mutex
	terms []*spell
}

// spell is what a controller sees of a term.
type spell struct {
	replica    *replica
	controller string
	bucket     reconciler.Bucket
	ctx        context.Context
	held       func() error
	began      time.Time
	draining   bool
	drained    bool
}

type replica struct {
	*Elector
	*link
	identity string
	logs     *observer.ObservedLogs
	leave    context.CancelFunc
	left     chan struct{}
	// busy, if set, blocks every drain until it is closed.
	busy chan struct{}
}

func memoryFleet(tb testing.TB, duration time.Duration) *fleet {
	return &fleet{TB: tb, leases: newMemoryLeases(), namespace: "system", duration: duration}
}

func clusterFleet(tb testing.TB, duration time.Duration) *fleet {
	cluster := clustertest.Shared(tb, localcluster.Options{NoControllers: true})
	namespace := clustertest.Namespace(tb, cluster)
	return &fleet{TB: tb, leases: clusterClient(tb, "").CoordinationV1().Leases(namespace), namespace: namespace, duration: duration}
}

// clusterClient acts as the user, or as the administrator if there is none.
func clusterClient(tb testing.TB, user string) kubernetes.Interface {
	config := clustertest.Shared(tb, localcluster.Options{NoControllers: true}).Config()
	config.QPS, config.Impersonate.UserName = -1, user
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		tb.Fatal(err)
	}
	return client
}

// everywhere runs a scenario in fake time and against the real control plane.
func everywhere(t *testing.T, duration time.Duration, scenario func(f *fleet)) {
	t.Parallel()
	t.Run("memory", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) { scenario(memoryFleet(t, duration)) })
	})
	t.Run("cluster", func(t *testing.T) { scenario(clusterFleet(t, duration)) })
}

func (f *fleet) start(identity string, buckets int, controllers ...string) *replica {
	core, logs := observer.New(zap.InfoLevel)
	r := &replica{identity: identity, logs: logs, link: &link{LeaseInterface: f.leases, weather: f.weather}, left: make(chan struct{})}
	var err error
	r.Elector, err = New(Options{
		Client: leaseClient{coordination: coordination{leases: r.link}}, Namespace: f.namespace, Component: "shop",
		Identity: identity, Buckets: buckets, LeaseDuration: f.duration, Logger: zap.New(core),
	})
	if err != nil {
		f.Fatal(err)
	}
	for _, controller := range controllers {
		f.join(r, controller)
	}
	var ctx context.Context
	ctx, r.leave = context.WithCancel(context.Background())
	go func() {
		defer close(r.left)
		if err := r.Run(ctx); err != nil {
			f.Error(err)
		}
	}()
	f.Cleanup(r.stop)
	return r
}

func (r *replica) stop() {
	r.leave()
	<-r.left
}

func (f *fleet) join(r *replica, controller string) {
	r.Join(controller, func(ctx context.Context, bucket reconciler.Bucket, held func() error) func() {
		s := &spell{replica: r, controller: controller, bucket: bucket, ctx: ctx, held: held, began: time.Now()}
		f.mu.Lock()
		defer f.mu.Unlock()
		for _, other := range f.terms {
			// A replica that has lost its membership cannot be waited for: it must only refuse to write.
			expelled := other.replica != r && other.held() != nil && other.held() != errTaken //nolint:errorlint // never wrapped
			if !other.drained && !expelled && other.controller == controller && shareKeys(bucket, other.bucket) {
				f.Errorf("%s leads %s while %s leads %s", r.identity, bucket.Name(), other.replica.identity, other.bucket.Name())
			}
		}
		f.terms = append(f.terms, s)
		return func() {
			f.mu.Lock()
			s.draining = true
			busy := r.busy
			f.mu.Unlock()
			if busy != nil {
				<-busy
			}
			if f.weather != nil {
				_ = f.weather()
			}
			f.mu.Lock()
			defer f.mu.Unlock()
			s.drained = true
		}
	})
}

func key(i int) types.NamespacedName {
	return types.NamespacedName{Namespace: "default", Name: fmt.Sprint("site-", i)}
}

func shareKeys(a, b reconciler.Bucket) bool {
	for i := range 300 {
		if a.Has(key(i)) && b.Has(key(i)) {
			return true
		}
	}
	return false
}

// keepBusy makes the replica's reconciles run until finish is called.
func (f *fleet) keepBusy(r *replica) (finish func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	r.busy = make(chan struct{})
	finish = sync.OnceFunc(func() { close(r.busy) })
	f.Cleanup(finish)
	return finish
}

// history returns every term so far.
func (f *fleet) history() []spell {
	f.mu.Lock()
	defer f.mu.Unlock()
	var terms []spell
	for _, s := range f.terms {
		terms = append(terms, *s)
	}
	return terms
}

func (f *fleet) current(controller string) []spell {
	return slices.DeleteFunc(f.history(), func(s spell) bool { return s.controller != controller || s.draining || s.held() != nil })
}

// await waits until observe returns want.
func (f *fleet) await(what, want string, observe func() string) {
	f.Helper()
	clustertest.Eventually(f, what, func() error {
		if got := observe(); got != want {
			return fmt.Errorf("got %q, want %q", got, want)
		}
		return nil
	})
}

// awaitLeaders waits for the leaders of a controller's buckets: with one-letter identities, "aab" is two for a, one for b.
func (f *fleet) awaitLeaders(controller, want string) {
	f.Helper()
	f.await("the leaders of "+controller, want, func() string {
		var leaders []string
		for _, s := range f.current(controller) {
			leaders = append(leaders, s.replica.identity)
		}
		slices.Sort(leaders)
		return strings.Join(leaders, "")
	})
}

func (f *fleet) list() []lease {
	list, err := f.leases.List(f.Context(), metav1.ListOptions{})
	if err != nil {
		f.Fatal(err)
	}
	return list.Items
}

// awaitLeases waits for the holders of all Leases, memberships included, in the notation of awaitLeaders.
func (f *fleet) awaitLeases(want string) {
	f.Helper()
	f.await("the holders of the Leases", want, func() string {
		var holders []string
		for _, l := range f.list() {
			identity, _, _ := strings.Cut(holderOf(&l), "_")
			holders = append(holders, identity)
		}
		slices.Sort(holders)
		return strings.Join(holders, "")
	})
}

// awaitRenewals lets time pass as the replica counts it.
func (f *fleet) awaitRenewals(r *replica, n uint64) {
	f.Helper()
	sequence := func() uint64 {
		r.mu.Lock()
		defer r.mu.Unlock()
		return r.sequence
	}
	goal := sequence() + n
	f.await("renewals", "true", func() string { return fmt.Sprint(sequence() >= goal) })
}

func (f *fleet) delete(name string) {
	f.Helper()
	if err := f.leases.Delete(f.Context(), name, metav1.DeleteOptions{}); err != nil {
		f.Fatal(err)
	}
}

func (f *fleet) edit(name string, change func(*lease)) {
	f.Helper()
	clustertest.Eventually(f, "an edit of "+name, func() error {
		l, err := f.leases.Get(f.Context(), name, metav1.GetOptions{})
		if err == nil {
			change(l)
			_, err = f.leases.Update(f.Context(), l, metav1.UpdateOptions{})
		}
		return err
	})
}

func (f *fleet) wantTerms(want int) {
	f.Helper()
	if got := len(f.history()); got != want {
		f.Errorf("%d terms have begun, want %d", got, want)
	}
}
