package rollout

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
)

func specOf(t *testing.T, text string) (spec v1alpha1.ApplicationDeploymentSpec) {
	t.Helper()
	if err := yaml.UnmarshalStrict([]byte("{"+text+"}"), &spec); err != nil {
		t.Fatal(err)
	}
	return spec
}

// want settles, and compares the phase and what each cluster runs, as PRIMARY or PRIMARY+CANARY@WEIGHT.
func (w *world) want(want string) {
	w.Helper()
	w.settle()
	got := string(w.d.Status.Phase)
	for _, name := range slices.Sorted(maps.Keys(w.sites)) {
		s := w.sites[name]
		if got += " " + s.primary; s.canary != "" {
			got += fmt.Sprintf("+%s@%d", s.canary, s.weight)
		}
	}
	if got != want {
		w.failf("got %q, want %q", got, want)
	}
}

const manual = "traffic: {steps: [{weight: 20}, {weight: 100}]}"

func TestHistories(t *testing.T) {
	for _, tc := range []struct {
		name, spec, clusters string
		// run begins with v1 stable and v2 desired.
		run func(*world)
	}{{"a bad revision stops at the first wave and stays rolled back", "waves: [{size: 1}]", "a b", func(w *world) {
		w.bad["v2"] = true
		w.want("Progressing v2 v1")
		w.pass(w.last.Wake - time.Second)
		w.want("Progressing v2 v1")
		w.pass(time.Second)
		w.want("RolledBack v1 v1")
		w.bad["v2"] = false
		w.pass(time.Hour)
		w.want("RolledBack v1 v1")
		w.retry()
		w.want("Complete v2 v2")
	}}, {"a retry counts once", "", "a", func(w *world) {
		w.bad["v2"] = true
		for range 2 {
			w.want("Progressing v2")
			w.pass(time.Hour)
			w.want("RolledBack v1")
			w.retry()
		}
	}}, {"an earlier wave must stay healthy", "waves: [{size: 1}], traffic: {steps: [{weight: 20}]}", "a b", func(w *world) {
		w.settle()
		w.resume()
		w.want("Waiting v2 v1+v2@20")
		w.resume()
		w.sites["a"].down = true
		w.want("Progressing v2 v1+v2@20")
		w.pass(time.Hour)
		w.want("RolledBack v2 v1")
		w.sites["a"].down = false
		w.want("RolledBack v1 v1")
	}}, {"a resume releases one step of one attempt", manual, "a", func(w *world) {
		w.settle()
		w.pass(time.Hour)
		w.want("Waiting v1+v2@20")
		w.resume()
		w.want("Waiting v1+v2@100")
		w.resume()
		w.desire("v3")
		w.want("Waiting v1+v3@20")
	}}, {"a hold starts again after ill health, and the waits add up", "traffic: {steps: [{weight: 20, hold: 5m}]}", "a", func(w *world) {
		for range 3 {
			w.want("Progressing v1+v2@20")
			w.pass(4 * time.Minute)
			w.bad["v2"] = true
			w.settle()
			w.pass(4 * time.Minute)
			w.bad["v2"] = false
		}
		w.want("RolledBack v1")
	}}, {"a pause stops the deadline and holds a new revision, but not an abort", "", "a", func(w *world) {
		w.bad["v2"] = true
		w.settle()
		w.pass(6 * time.Minute)
		w.d.Spec.Paused = true
		w.settle()
		w.pass(time.Hour)
		w.d.Spec.Paused = false
		if w.want("Progressing v2"); w.last.Wake != 4*time.Minute {
			w.failf("%s of the deadline is left, want 4m", w.last.Wake)
		}
		w.d.Spec.Paused = true
		w.desire("v3")
		w.want("Paused v2")
		w.abort()
		w.want("Paused v1")
		w.d.Spec.Paused = false
		w.want("Complete v3")
	}}, {"going back to the stable revision needs no step", manual, "a", func(w *world) {
		w.settle()
		w.desire("v1")
		w.want("Complete v1")
	}}, {"steps are edited and removed", manual, "a", func(w *world) {
		w.settle()
		w.d.Spec = specOf(w.T, "traffic: {steps: [{weight: 10}, {weight: 50}]}")
		w.want("Waiting v1+v2@50")
		w.d.Spec.Traffic = nil
		w.want("Complete v2")
	}}, {"clusters come and go", manual, "a b", func(w *world) {
		w.settle()
		w.sites["c"] = &site{}
		delete(w.sites, "a")
		w.want("Waiting v1+v2@20 v1")
		delete(w.sites, "b")
		w.want("Waiting v1+v2@20")
	}}, {"no clusters is neither success nor failure", manual, "a", func(w *world) {
		w.settle()
		sites := w.sites
		w.sites = nil
		w.settle()
		w.pass(time.Hour)
		w.sites = sites
		w.want("Waiting v1+v2@20")
	}}, {"a dead cluster keeps no other on the candidate", manual, "a b", func(w *world) {
		w.settle()
		w.sites["a"].down = true
		w.abort()
		w.want("RollingBack v1+v2@20 v1")
	}}, {"a healthy canary keeps the traffic from a broken stable revision", manual, "a", func(w *world) {
		w.bad["v1"] = true
		w.settle()
		w.resume()
		w.want("Waiting v1+v2@100")
		w.abort()
		w.settle()
		w.pass(time.Hour)
		w.want("RollingBack v1+v2@100")
		w.desire("v3")
		w.want("Waiting v1+v3@20")
	}}, {"deletion waits for the traffic, up to the deadline", "waves: [{size: 1}], traffic: {steps: [{weight: 20}]}", "a b", func(w *world) {
		w.settle()
		w.resume()
		w.settle()
		w.sites["b"].down, w.d.DeletionTimestamp = true, &metav1.Time{Time: w.now}
		if w.want("RollingBack v2 v1+v2@20"); w.last.Removable {
			w.failf("it may go while a canary has traffic")
		}
		if w.pass(time.Hour); !w.last.Removable {
			w.failf("it waits past its deadline")
		}
	}}, {"deletion waits until the owner has recorded a rollback", "", "a", func(w *world) {
		w.bad["v2"] = true
		w.settle()
		w.abort()
		w.d.DeletionTimestamp = &metav1.Time{Time: w.now}
		if w.advance(0); w.last.Removable {
			w.failf("it may go before the owner knows of the rollback")
		}
		if w.want("RolledBack v1"); !w.last.Removable {
			w.failf("it may not go")
		}
		if got, _ := planOf(nil, Owner{Delivery: &w.delivery}).Snapshots("a"); got.Name != "v1" {
			w.failf("without it the owner runs %s", got.Name)
		}
	}}} {
		t.Run(tc.name, func(t *testing.T) {
			w := newWorld(t, specOf(t, tc.spec), strings.Fields(tc.clusters)...)
			w.desire("v2")
			tc.run(w)
		})
	}
}

func TestOwnerDoesNotRunAheadOfAMissingStatus(t *testing.T) {
	v1, v2 := snapshot("v1"), snapshot("v2")
	ofAnother := &v1alpha1.ApplicationDeployment{Status: v1alpha1.ApplicationDeploymentStatus{OwnerUID: "earlier", Stable: snapshot("v9")}}
	for name, tc := range map[string]struct {
		d        *v1alpha1.ApplicationDeployment
		delivery v1alpha1.Delivery
		want     v1alpha1.Snapshot
	}{
		"nothing governs":   {nil, v1alpha1.Delivery{CurrentSnapshot: "v1", CurrentRevision: "v1"}, v2},
		"no status":         {&v1alpha1.ApplicationDeployment{}, v1alpha1.Delivery{CurrentSnapshot: "v1", CurrentRevision: "v1"}, v1},
		"a recreated owner": {ofAnother, v1alpha1.Delivery{}, v2},
		"one dead cluster": {&v1alpha1.ApplicationDeployment{}, v1alpha1.Delivery{Clusters: []v1alpha1.ClusterDelivery{
			{Name: "a", Snapshot: v1, Status: v1alpha1.MemberUnknown}, {Name: "b", Snapshot: v1, Status: v1alpha1.MemberReady},
		}}, v1},
		"one that has missed a revision": {&v1alpha1.ApplicationDeployment{}, v1alpha1.Delivery{CurrentSnapshot: "v0", Clusters: []v1alpha1.ClusterDelivery{
			{Name: "a", Snapshot: v1, Status: v1alpha1.MemberUnknown}, {Name: "b", Snapshot: v1, Status: v1alpha1.MemberReady},
		}}, v1},
		"clusters that differ": {&v1alpha1.ApplicationDeployment{}, v1alpha1.Delivery{CurrentSnapshot: "v1", CurrentRevision: "v1", Clusters: []v1alpha1.ClusterDelivery{
			{Name: "a", Snapshot: v2, Status: v1alpha1.MemberReady}, {Name: "b", Snapshot: v1, Status: v1alpha1.MemberReady},
		}}, v1},
	} {
		tc.delivery.Desired = v2
		if got, _ := planOf(tc.d, Owner{UID: "owner", Delivery: &tc.delivery}).Snapshots("a"); got != tc.want {
			t.Errorf("%s: got %v, want %v", name, got, tc.want)
		}
	}
}

func TestWaves(t *testing.T) {
	var all []v1alpha1.ClusterDelivery
	for _, name := range strings.Fields("a b c d e") {
		all = append(all, v1alpha1.ClusterDelivery{Name: name})
	}
	for waves, want := range map[string][]string{
		"":                                     {"abcde"},
		"{size: 2}":                            {"ab", "cd", "e"},
		"{size: 1}, {size: 50%}":               {"a", "bcd", "e"},
		"{targets: [d, gone]}":                 {"d", "abce"},
		"{targets: [gone]}, {size: 4}":         {"a", "bcde"},
		"{targets: [gone]}":                    {"a", "bcde"},
		"{size: 1}, {targets: [x]}, {size: 3}": {"a", "bcd", "e"},
		"{size: 100%}, {targets: [a]}":         {"bcde", "a"},
		"{size: 1}, {targets: [a]}, {size: 9}": {"b", "a", "cde"},
	} {
		var got []string
		var moved []v1alpha1.ClusterRollout
		for len(moved) < len(all) && len(got) < len(all) {
			wave, names := pickWave(specOf(t, "waves: ["+waves+"]").Waves, moved, all)
			got = append(got, strings.Join(names, ""))
			for _, name := range names {
				moved = append(moved, v1alpha1.ClusterRollout{Name: name, Wave: wave})
			}
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", waves, diff)
		}
	}
}
