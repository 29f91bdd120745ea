package release

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/client-go/discovery"

	"github.com/trimtab-dev/trimtab/internal/cli/dependents"
	"github.com/trimtab-dev/trimtab/pkg/localcluster"
	"github.com/trimtab-dev/trimtab/pkg/localcluster/clustertest"
)

func (f *fixture) wantProblems(report Report, parts ...string) {
	f.Helper()
	if len(report.Problems) != len(parts) {
		f.Fatalf("problems: got %q, want %q", report.Problems, parts)
	}
	for i, part := range parts {
		if !strings.Contains(report.Problems[i], part) {
			f.Errorf("problem %q lacks %q", report.Problems[i], part)
		}
	}
}

func (f *fixture) forbidWrites(r *http.Request) {
	if r.Method != http.MethodGet {
		f.Errorf("unexpected %s %s", r.Method, r.URL.Path)
	}
}

func isPatchOf(r *http.Request, name string) bool {
	return r.Method == http.MethodPatch && strings.HasSuffix(r.URL.Path, "/"+name)
}

// The cluster has no garbage collector, which would remove the illegal references itself.
func TestWithoutACollector(t *testing.T) {
	t.Parallel()
	cluster, install := clustertest.Start(t, localcluster.Options{NoControllers: true}), &sync.Once{}

	t.Run("references from other namespaces go, and a namesake's stay", func(t *testing.T) {
		f, other := fixtureOn(t, cluster, install), fixtureOn(t, cluster, install)
		app, namesake := f.app("shop"), other.app("shop")
		foreign := other.configMap("foreign", app, namesake)
		f.wantProblems(f.release(Options{}, nil))
		foreign.wantOwners(namesake)
		if !namesake.adopts() {
			t.Error("the namesake was turned off")
		}
		report, err := Run(t.Context(), cluster.Config(), Options{})
		f.must(err)
		f.wantProblems(report)
		foreign.wantOwners()
	})

	t.Run("a broken aggregated API is named", func(t *testing.T) {
		f := fixtureOn(t, cluster, install)
		member := f.configMap("member", f.app("shop"))
		f.create(apiServices, "", "v1.broken.example.com", `spec: {group: broken.example.com, version: v1, `+
			`groupPriorityMinimum: 1, versionPriority: 1, service: {namespace: default, name: missing}}`)
		kinds, err := discovery.NewDiscoveryClientForConfig(cluster.Config())
		f.must(err)
		clustertest.Eventually(t, "discovery to fail", func() error {
			if _, err := kinds.ServerPreferredResources(); err == nil {
				return errors.New("it succeeds")
			}
			return nil
		})
		f.wantProblems(f.release(Options{}, nil), "broken.example.com/v1")
		member.wantOwners()
	})
}

func TestDryRunShowsTheReleaseAndASecondReleaseWritesNothing(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	app, other := f.app("shop"), f.app("other")
	shared, foreign := f.configMap("shared", other, app), f.configMap("foreign", other)
	unlisted := f.create(secrets, f.namespace, "unlisted", "{}", app)
	illegal := f.create(clusterRoles, "", f.namespace, "{}", app)
	want := Report{Applications: []*Application{{Namespace: f.namespace, Name: "shop", TurnedOff: true, Released: []dependents.Ref{
		{Group: clusterRoles.Group, Kind: "ClusterRole", Name: f.namespace},
		{Kind: "ConfigMap", Namespace: f.namespace, Name: "shared"},
		{Kind: "Secret", Namespace: f.namespace, Name: "unlisted"},
	}}}}
	check := func(what string, got Report) {
		t.Helper()
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", what, diff)
		}
	}
	check("dry run", f.release(Options{Name: "shop", DryRun: true}, f.forbidWrites))

	want.Applications[0].Unconfirmed = true
	check("release", f.release(Options{Name: "shop"}, nil))
	shared.wantOwners(other)
	foreign.wantOwners(other)
	unlisted.wantOwners()
	illegal.wantOwners()
	if app.adopts() || !other.adopts() {
		t.Errorf("addOwnerRef: got %v and %v, want only the other's on", app.adopts(), other.adopts())
	}

	want.Applications[0].TurnedOff, want.Applications[0].Released = false, []dependents.Ref{}
	check("second release", f.release(Options{Name: "shop"}, f.forbidWrites))
}

func TestAConflictKeepsTheOtherWritersReference(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	app, newcomer := f.app("shop"), f.configMap("newcomer")
	member := f.configMap("member", app)
	var once sync.Once
	f.wantProblems(f.release(Options{}, func(r *http.Request) {
		if isPatchOf(r, "member") {
			once.Do(func() { member.setOwners(app, newcomer) })
		}
	}))
	member.wantOwners(newcomer)
}

func TestAReferenceAddedBehindThePassIsFound(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	app, late := f.app("shop"), f.configMap("late")
	f.configMap("member", app)
	f.wantProblems(f.release(Options{}, func(r *http.Request) {
		if isPatchOf(r, "member") {
			late.setOwners(app)
		}
	}))
	late.wantOwners()
}

func TestWhatTheControllerReleasesIsReportedToo(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	member := f.configMap("member", f.app("shop"))
	report := f.release(Options{}, func(r *http.Request) {
		if isPatchOf(r, "shop") {
			member.patch(`{"metadata":{"ownerReferences":null}}`)
		}
	})
	f.wantProblems(report)
	if diff := cmp.Diff([]dependents.Ref{{Kind: "ConfigMap", Namespace: f.namespace, Name: "member"}}, report.Applications[0].Released); diff != "" {
		t.Errorf("released (-want +got):\n%s", diff)
	}
}

func TestASlowReconcileIsAwaited(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	app, late := f.app("shop"), f.configMap("late")
	var polls atomic.Int32
	report := f.release(Options{Patience: time.Minute}, func(r *http.Request) {
		// The first such list chooses the Applications, and the others wait for the controller.
		if strings.HasSuffix(r.URL.Path, f.namespace+"/applications") && polls.Add(1) == 4 {
			late.setOwners(app)
			app.patch(`{"status":{"observedGeneration":2}}`, "status")
		}
	})
	f.wantProblems(report)
	late.wantOwners()
	if got := report.Applications[0]; got.Unconfirmed || len(got.Released) != 1 {
		t.Errorf("got %#v, want it confirmed and one object released", got)
	}
}

func TestAWriterThatUndoesTheReleaseIsReported(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	app := f.app("shop")
	f.wantProblems(f.release(Options{}, func(r *http.Request) {
		if r.URL.Path == "/api/v1/secrets" {
			app.patch(`{"spec":{"addOwnerRef":true}}`)
		}
	}), "something still adds references or turns addOwnerRef on")
}

func TestListsArePagedAndHoldOnlyMetadata(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	for i := range dependents.PageSize {
		f.create(secrets, f.namespace, fmt.Sprint("a", i), "{}")
	}
	last := f.create(secrets, f.namespace, "z", "{}", f.app("shop"))
	var continued atomic.Bool
	f.wantProblems(f.release(Options{}, func(r *http.Request) {
		if r.URL.Path == "/api/v1/secrets" {
			continued.Store(continued.Load() || r.URL.Query().Has("continue"))
			if !strings.Contains(r.Header.Get("Accept"), "as=PartialObjectMetadataList") {
				t.Errorf("Secrets were listed as %s", r.Header.Get("Accept"))
			}
		}
	}))
	last.wantOwners()
	if !continued.Load() {
		t.Error("no second page was asked for")
	}
}

func TestMissingRightsAreNamed(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	app, locked := f.app("shop"), f.app("locked")
	member, kept := f.configMap("member", app), f.configMap("kept", locked)
	secret := f.create(secrets, f.namespace, "secret", "{}", app)
	f.must(f.cluster.Apply(t.Context(), fmt.Appendf(nil, `
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: tenant, namespace: %[1]s}
rules:
- {apiGroups: ["*"], resources: ["*"], verbs: [get, list]}
- {apiGroups: ["*"], resources: ["*"], verbs: [patch, delete], resourceNames: [shop, member, kept]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: tenant, namespace: %[1]s}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: tenant}
subjects: [{kind: User, name: tenant}]`, f.namespace)))
	config := f.cluster.Config()
	config.Impersonate.UserName = "tenant"
	clustertest.Eventually(t, "the Role to apply", func() error {
		_, err := Run(t.Context(), config, Options{Namespace: f.namespace, DryRun: true})
		return err
	})
	f.wantProblems(f.releaseWith(config, Options{}),
		"/locked: cannot turn addOwnerRef off", "cannot release Secret "+f.namespace+"/secret", "clusterroles.rbac.authorization.k8s.io, ")
	member.wantOwners()
	secret.wantOwners(app)
	kept.wantOwners(locked)
}

func TestAnApplicationBeingDeletedIsReleasedButNotCalledSafe(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	app := f.app("shop")
	member := f.configMap("member", app)
	app.patch(`{"metadata":{"finalizers":["example.com/hold"]}}`)
	app.delete()
	f.wantProblems(f.release(Options{}, nil), "already being deleted")
	member.wantOwners()
}

func TestAnObjectIsNotLeftToAnOwnerThatMayBeGoing(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	app, other := f.app("shop"), f.create(secrets, f.namespace, "other", `metadata: {finalizers: [example.com/hold]}`)
	member := f.configMap("member", app, other)
	f.wantProblems(f.release(Options{}, func(r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/secrets/other") {
			r.Header.Set("Impersonate-User", "nobody")
		}
	}), "cannot tell whether its other owner, Secret other, still exists")
	member.wantOwners(app, other)

	other.delete()
	f.wantProblems(f.release(Options{}, nil), "are being deleted")
	member.wantOwners(app, other)

	other.patch(`{"metadata":{"finalizers":null}}`)
}

func TestAnInterruptedReleaseIsNotCalledSafe(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.app("shop")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	config := f.cluster.Config()
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return spy{next, func(r *http.Request) {
			if r.URL.Path == "/api/v1/secrets" {
				cancel()
			}
		}}
	})
	report, err := Run(ctx, config, Options{Namespace: f.namespace})
	f.must(err)
	f.wantProblems(report, "interrupted")
}

// It comes last, because the collector takes up to 30 seconds to learn of a new kind.
func TestDeletingCollectsOnlyWhatWasNotReleased(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	released, unreleased := f.app("released"), f.app("unreleased")
	saved, lost := f.configMap("saved", released), f.configMap("lost", unreleased)
	f.wantProblems(f.release(Options{Name: "released"}, nil))
	released.delete()
	unreleased.delete()
	lost.awaitCollection()
	saved.wantOwners()

	t.Run("nor does releasing hand an object to the collector", func(t *testing.T) {
		f := newFixture(t)
		app, former := f.app("shop"), f.create(clusterRoles, "", f.namespace+"-former", "{}")
		former.delete()
		pinned := f.create(clusterRoles, "", f.namespace, "{}", app, former)
		f.wantProblems(f.release(Options{}, nil), "its other owners no longer exist")
		// This is what the release refrained from making of it.
		f.create(clusterRoles, "", f.namespace+"-twin", "{}", former).awaitCollection()
		pinned.wantOwners(app, former)
	})
}
