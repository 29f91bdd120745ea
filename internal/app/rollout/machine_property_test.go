package rollout

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
)

// site is a model of one cluster: what is applied there, and what of that has come up.
type site struct {
	primary, canary     string
	primaryUp, canaryUp bool
	// weight is in the route, and serving is what the gateway has taken of it.
	weight, serving int32
	down            bool
}

// world runs the machine against a model of its owner. Either may act on an old view of the other.
type world struct {
	*testing.T
	d        *v1alpha1.ApplicationDeployment
	delivery v1alpha1.Delivery
	sites    map[string]*site
	// bad are the snapshots that never become healthy.
	bad  map[string]bool
	now  time.Time
	last Outcome
	log  []string
	// statuses and reports are what the owner's and the machine's caches have yet to pass, the latest last.
	statuses []*v1alpha1.ApplicationDeployment
	reports  []*v1alpha1.Delivery
}

func snapshot(name string) v1alpha1.Snapshot { return v1alpha1.Snapshot{Name: name, Revision: name} }

// newWorld has v1 rolled out.
func newWorld(t *testing.T, spec v1alpha1.ApplicationDeploymentSpec, clusters ...string) *world {
	w := &world{T: t, sites: map[string]*site{}, bad: map[string]bool{}, now: time.Unix(1_800_000_000, 0)}
	w.d = &v1alpha1.ApplicationDeployment{ObjectMeta: metav1.ObjectMeta{Name: "shop", UID: "d", Annotations: map[string]string{}}, Spec: spec}
	w.statuses = append(w.statuses, w.d.DeepCopy())
	for _, name := range clusters {
		w.sites[name] = &site{}
	}
	w.desire("v1")
	w.settle()
	return w
}

func (w *world) desire(name string) { w.delivery.Desired = snapshot(name) }

func (w *world) failf(format string, args ...any) {
	w.Helper()
	w.Fatalf("%s\n%s", fmt.Sprintf(format, args...), strings.Join(w.log[max(0, len(w.log)-30):], "\n"))
}

// deliver is a run of the owner, whose cache is lag versions behind at most.
func (w *world) deliver(lag int) {
	w.statuses = w.statuses[max(0, len(w.statuses)-1-lag):]
	plan := planOf(w.statuses[0], Owner{UID: "owner", Delivery: &w.delivery})
	w.delivery.ObservedPlan, w.delivery.RolledBack, w.delivery.Clusters = plan.ID(), plan.RolledBack(), nil
	applied := map[v1alpha1.Snapshot]int{}
	for _, name := range slices.Sorted(maps.Keys(w.sites)) {
		report := v1alpha1.ClusterDelivery{Name: name, Status: v1alpha1.MemberUnknown}
		report.Snapshot, report.Canary = plan.Snapshots(name)
		if s := w.sites[name]; !s.down {
			w.apply(s, plan.cluster(name), &report)
			if s.canary == "" {
				applied[report.Snapshot]++
			}
		}
		w.delivery.Clusters = append(w.delivery.Clusters, report)
	}
	for s, n := range applied {
		if n == len(w.sites) {
			w.delivery.CurrentSnapshot, w.delivery.CurrentRevision = s.Name, s.Revision
		}
	}
	w.reports = append(w.reports, w.delivery.DeepCopy())
}

func (w *world) apply(s *site, c v1alpha1.ClusterRollout, report *v1alpha1.ClusterDelivery) {
	primary, canary := report.Snapshot.Name, report.Canary.Name
	if c.Stage == v1alpha1.StagePromoting || c.Stage == v1alpha1.StageReturning {
		primary = canary
	}
	w.log = append(w.log, fmt.Sprintf("  %s is %+v and is given %s, %s, %+v", report.Name, *s, primary, canary, c))
	switch {
	case canary != s.canary && (s.weight > 0 || s.serving > 0):
		w.failf("the canary in %s goes while it has traffic", report.Name)
	case c.Weight > s.weight && c.Stage == v1alpha1.StageCanary && (canary != s.canary || !s.canaryUp):
		w.failf("traffic in %s goes to a canary that is not up", report.Name)
	case c.Stage == v1alpha1.StagePromoting && primary != s.primary && s.serving != 100:
		w.failf("the primary in %s is promoted while it has traffic", report.Name)
	case s.serving == 100 && c.Weight < 100 && c.Stage == v1alpha1.StageReturning && (primary != s.primary || !s.primaryUp):
		w.failf("traffic in %s returns to a primary that is not up", report.Name)
	}
	if primary != s.primary {
		s.primary, s.primaryUp = primary, false
	}
	if canary != s.canary {
		s.canary, s.canaryUp = canary, false
	}
	s.weight = c.Weight

	health := map[bool]v1alpha1.MemberStatus{true: v1alpha1.MemberReady, false: v1alpha1.MemberInProgress}
	report.Routed, report.Status = s.serving == s.weight, health[s.primaryUp && (canary == "" || s.canaryUp)]
	report.Components = []v1alpha1.ComponentStatus{{Name: "web", Status: health[s.primaryUp]}}
	if canary != "" {
		report.Components = append(report.Components, v1alpha1.ComponentStatus{Name: "web", Canary: true, Status: health[s.canaryUp]})
	}
}

// converge brings up a cluster's pods, and lets its gateway catch up.
func (w *world) converge(s *site) {
	s.primaryUp, s.canaryUp, s.serving = s.primary != "" && !w.bad[s.primary], s.canary != "" && !w.bad[s.canary], s.weight
}

// advance is a run of the machine. Only what survives JSON is kept, as after a crash.
func (w *world) advance(lag int) {
	w.reports = w.reports[max(0, len(w.reports)-1-lag):]
	before, seen := w.d.Status, w.reports[0]
	w.last = Advance(w.d, Owner{UID: "owner", Delivery: seen}, w.now)
	data, err := json.Marshal(w.last.Status)
	w.d.Status = v1alpha1.ApplicationDeploymentStatus{}
	if err != nil || json.Unmarshal(data, &w.d.Status) != nil {
		w.failf("the status does not survive JSON: %v", err)
	}
	w.statuses = append(w.statuses, w.d.DeepCopy())
	w.log = append(w.log, w.last.Message)

	after := &w.d.Status
	promoted := before.Stable.Name != "" && after.Stable != before.Stable
	joined := slices.ContainsFunc(after.Clusters, func(c v1alpha1.ClusterRollout) bool {
		return !slices.ContainsFunc(before.Clusters, func(b v1alpha1.ClusterRollout) bool { return b.Name == c.Name })
	})
	if (joined || promoted) && w.d.Spec.Paused {
		w.failf("it went on while paused")
	}
	if promoted && w.bad[after.Stable.Name] {
		w.failf("%s became stable, and was never healthy", after.Stable.Name)
	}
	for _, report := range seen.Clusters {
		earlier := slices.ContainsFunc(before.Clusters, func(c v1alpha1.ClusterRollout) bool { return c.Name == report.Name })
		if (promoted || joined && earlier) &&
			(report.Status != v1alpha1.MemberReady || report.Snapshot != before.Candidate || report.Canary.Name != "") {
			w.failf("it went ahead of %+v", report)
		}
	}
}

// settle runs everything, with the clock still, until nothing changes.
func (w *world) settle() {
	w.Helper()
	previous := ""
	for range 500 {
		w.deliver(0)
		w.advance(0)
		for _, s := range w.sites {
			w.converge(s)
		}
		w.deliver(0)
		report, _ := json.Marshal(w.delivery)
		state := fmt.Sprint(w.d.Status.Sequence, w.last.Message, string(report))
		if state == previous {
			return
		}
		previous = state
	}
	w.failf("it does not settle")
}

func (w *world) pass(d time.Duration) {
	w.now = w.now.Add(d)
	w.settle()
}

func (w *world) resume() { w.d.Annotations[v1alpha1.ResumeAnnotation] = w.d.Status.Step }
func (w *world) abort()  { w.d.Annotations[v1alpha1.AbortAnnotation] = w.d.Status.Attempt }
func (w *world) retry()  { w.d.Annotations[v1alpha1.RetryAnnotation] = w.d.Status.Attempt }

func randomSpec(r *rand.Rand) (spec v1alpha1.ApplicationDeploymentSpec) {
	for range r.IntN(3) {
		spec.Waves = append(spec.Waves, []v1alpha1.Wave{
			{Size: new(intstr.FromInt(1))}, {Size: new(intstr.FromString("40%"))}, {Targets: []string{"b"}}, {Targets: []string{"a", "d"}},
		}[r.IntN(4)])
	}
	if r.IntN(3) == 0 {
		return spec
	}
	spec.Traffic = &v1alpha1.Traffic{}
	for weight := r.Int32N(3) * 25; weight <= 100; weight += 25 + r.Int32N(3)*25 {
		hold := []*metav1.Duration{nil, {}, {}, {Duration: time.Minute}}[r.IntN(4)]
		spec.Traffic.Steps = append(spec.Traffic.Steps, v1alpha1.TrafficStep{Weight: weight, Hold: hold})
	}
	return spec
}

// disturb does one thing that a user or a cluster might.
func (w *world) disturb(r *rand.Rand) {
	names := slices.Sorted(maps.Keys(w.sites))
	name := names[r.IntN(len(names))]
	switch r.IntN(12) {
	case 0, 1:
		w.desire(fmt.Sprint("v", 1+r.IntN(5)))
	case 2:
		w.abort()
	case 3:
		w.retry()
	case 4:
		w.d.Spec.Paused = r.IntN(3) == 0
	case 5:
		w.d.Spec = randomSpec(r)
	case 6:
		w.sites[name].down = r.IntN(3) == 0
	case 7:
		w.sites[fmt.Sprint("new", len(w.log))] = &site{}
	case 8:
		if len(names) > 1 {
			delete(w.sites, name)
		}
	default:
		w.now = w.now.Add(time.Duration(r.IntN(400_000)) * time.Millisecond)
	}
}

func TestAnyHistoryIsSafeAndEndsCorrectly(t *testing.T) {
	reached := map[string]bool{}
	for seed := range uint64(200) {
		r := rand.New(rand.NewPCG(seed, 8))
		w := newWorld(t, randomSpec(r), []string{"a", "b", "c", "d"}[:1+r.IntN(4)]...)
		w.log = append(w.log, fmt.Sprint("seed ", seed))
		w.bad["v5"], w.bad["v1"] = true, r.IntN(5) == 0
		w.desire("v2")
		for range r.IntN(400) {
			switch n := r.IntN(20); {
			case n < 6:
				w.deliver(r.IntN(3))
			case n < 12:
				w.advance(r.IntN(3))
			case n < 17:
				for _, name := range slices.Sorted(maps.Keys(w.sites)) {
					if r.IntN(4) > 0 {
						w.converge(w.sites[name])
					}
				}
			case n < 18:
				w.resume()
			default:
				w.disturb(r)
			}
			for _, c := range w.d.Status.Clusters {
				reached[string(c.Stage)] = true
			}
			reached[string(w.d.Status.Phase)] = true
		}

		w.d.Spec.Paused = false
		for _, s := range w.sites {
			s.down = false
		}
		w.settle()
		// Retrying overrules an earlier abort, so that the end depends on the desired revision alone.
		if w.d.Status.Rollback != nil {
			w.retry()
		}
		for i := 0; i < 200 && w.d.Status.Phase != v1alpha1.RolloutComplete; i++ {
			w.resume()
			w.pass(4 * time.Minute)
			if i > 8 && w.d.Status.Phase == v1alpha1.RolloutRolledBack {
				break
			}
		}
		s, desired := w.d.Status, w.delivery.Desired
		want := v1alpha1.RolloutComplete
		if w.bad[desired.Name] && desired != s.Stable {
			want = v1alpha1.RolloutRolledBack
		}
		if w.pass(time.Hour); w.d.Status.Phase != want || w.d.Status.Sequence != s.Sequence || w.last.Wake != 0 ||
			want == v1alpha1.RolloutComplete && s.Stable != desired {
			w.failf("seed %d: want %s at rest for %s, got %+v", seed, want, desired.Name, w.d.Status)
		}
		for name, got := range w.sites {
			if got.primary != s.Stable.Name || got.canary != "" || got.serving != 0 {
				w.failf("seed %d: %s ends as %+v, want %s alone", seed, name, *got, s.Stable.Name)
			}
		}
	}
	for _, state := range strings.Fields("Canary Promoting Returning Updated Restoring Draining Progressing Waiting Paused RollingBack RolledBack Complete") {
		if !reached[state] {
			t.Errorf("no history reached %s", state)
		}
	}
}
