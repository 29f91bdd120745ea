package charts

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-dev/trimtab/internal/process/settings"
	"github.com/trimtab-dev/trimtab/internal/render"
	"github.com/trimtab-dev/trimtab/internal/render/charts/charttest"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
	"github.com/trimtab-dev/trimtab/pkg/controller"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
	rt "github.com/trimtab-dev/trimtab/pkg/reconcilertest"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

// reporter records what the fetcher gave for each definition as an Event.
type reporter struct{ fetcher *Fetcher }

func (r reporter) Reconcile(ctx context.Context, d *v1alpha1.ComponentDefinition) error {
	archive, err := r.fetcher.Get(ctx, render.OfComponent(d))
	if err == nil {
		err = errors.Join(errors.New("got the archive"), verify(archive, web.Digest(), "the test"))
	}
	reconciler.Eventf(ctx, "Chart", "%s: %v", d.Namespace, err)
	return nil
}

func TestFetcher(t *testing.T) {
	definition := func(namespace string, h v1alpha1.Helm) *v1alpha1.ComponentDefinition {
		d := &v1alpha1.ComponentDefinition{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "web"}}
		h.Version, h.Chart = "1.0.0", "web"
		d.Spec.Schematic.Helm = &h
		return d
	}
	stored := func(archive []byte) *corev1.ConfigMap {
		return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "a", Name: "chart"}, BinaryData: map[string][]byte{"web.tgz": archive}}
	}
	hosts := func(list string) rt.Objects {
		return rt.Objects{rt.Setting(settings.Name, map[string]string{"chart-hosts": list})}
	}
	const guarded = "https://private.test"
	rt.Table{{
		Name:  "follows its ConfigMap",
		Given: rt.Objects{definition("a", v1alpha1.Helm{ConfigMap: &v1alpha1.KeyReference{Name: "chart"}, Digest: web.Digest()})},
		Steps: rt.Steps{
			rt.Event("the ConfigMap a/chart does not exist"),
			rt.Apply(stored([]byte("other"))), rt.Event("not the one in the definition"),
			rt.Apply(stored(web.Archive())), rt.Event("got the archive"),
		},
	}, {
		Name:  "follows the hosts and the Secret, and keeps a private chart from others",
		Given: rt.Objects{definition("a", v1alpha1.Helm{Repository: guarded, SecretRef: login})},
		Steps: rt.Steps{
			rt.Event("chart-hosts"),
			rt.Apply(hosts("*.test")...), rt.Event("the Secret a/login does not exist"),
			rt.Apply(secret("a", password("hunter2"))), rt.Event("a: got the archive"),
			rt.Apply(definition("b", v1alpha1.Helm{Repository: guarded})), rt.Event("401"),
			rt.Apply(secret("c", password("guess")), definition("c", v1alpha1.Helm{Repository: guarded, SecretRef: login})), rt.Event("401"),
			rt.Apply(hosts("")...), rt.Event(`a: the chart of definition "web": the host`),
		},
		Expect: rt.Expectations{rt.Event("b: got").Times(0), rt.Event("c: got").Times(0)},
	}, {
		Name:   "is woken by a slow repository",
		Given:  append(hosts("*.test"), definition("a", v1alpha1.Helm{Repository: "https://slow.test"})),
		Steps:  rt.Steps{rt.Advance(time.Minute)},
		Expect: rt.Expectations{rt.Event("being fetched"), rt.Event("got the archive")},
	}}.With(rt.Options{Context: func(ctx context.Context) context.Context {
		mux := http.NewServeMux()
		mux.Handle("private.test/", private(charttest.Repository(web)))
		mux.Handle("slow.test/", slow(10*time.Second))
		return WithTransport(ctx, charttest.Transport{Handler: mux})
	}}).Run(t, controller.Define("reporter", func(ctx context.Context) (*controller.Controller, error) {
		fetcher, err := New(ctx)
		if err != nil {
			return nil, err
		}
		return controller.New(ctx, watch.Typed[*v1alpha1.ComponentDefinition](ctx), reporter{fetcher}, controller.Foreign())
	}))
}

func slow(delay time.Duration) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		select {
		case <-time.After(delay):
			charttest.Repository(web).ServeHTTP(w, r)
		case <-r.Context().Done():
		}
	}
}

func at(host, path string) remote {
	return remote{base: &url.URL{Scheme: "https", Host: host, Path: path}, chart: "web", version: "1.0.0", hosts: settings.Allowed{Patterns: []string{"*.test"}}}
}

func TestFetchesOnceAndRetries(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var requests atomic.Int32
		s := newStore(t.Context(), charttest.Transport{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if requests.Add(1) == 1 {
				http.Error(w, "private words", http.StatusBadGateway)
				return
			}
			slow(time.Millisecond)(w, r)
		})})
		all := func(want string, wantRequests int32) {
			var callers sync.WaitGroup
			for range 10 {
				callers.Go(func() {
					got, err := s.get(t.Context(), at("repo.test", ""))
					check(t, got, err, want, false)
				})
			}
			callers.Wait()
			time.Sleep(retryAfter)
			if got := requests.Load(); got != wantRequests {
				t.Errorf("got %d requests, want %d", got, wantRequests)
			}
		}
		all("502", 1)
		all("502", 3)
		all("", 3)
	})
}

func TestHangingRepository(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		mux := http.NewServeMux()
		mux.Handle("hangs.test/", slow(time.Hour))
		mux.Handle("repo.test/", charttest.Repository(web))
		s, began := newStore(t.Context(), charttest.Transport{Handler: mux}), time.Now()
		for i := range 100 {
			if _, err := s.get(t.Context(), at("hangs.test", fmt.Sprint("/", i%20))); !errors.Is(err, ErrPending) {
				t.Fatalf("got %v, want ErrPending", err)
			}
		}
		got, err := s.get(t.Context(), at("repo.test", ""))
		check(t, got, err, "", false)
		if waited := time.Since(began); waited > perHost*patience {
			t.Errorf("callers were held for %s", waited)
		}
	})
}
