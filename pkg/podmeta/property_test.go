package podmeta_test

import (
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1validation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/trimtab-dev/trimtab/pkg/podmeta"
)

const ownRules = `[{name: team, sources: [{label: team}, {namespaceAnnotation: team}], default: "no one", fill: [{label: team}, {annotation: team}]}]`

var filler = strings.Repeat("x", apivalidation.TotalAnnotationSizeLimitB)

func pick(r *rand.Rand, options ...string) string { return options[r.IntN(len(options))] }

func randomKeys(r *rand.Rand) string {
	keys := "app=web"
	for _, key := range strings.Fields("@Y/app-id @Y/queue @Y/disable-state-aware @Y/placeholder @other Y/app-id Y/queue applicationId spark-app-selector queue disableStateAware placeholder team") {
		if r.IntN(4) > 0 {
			continue
		}
		value := pick(r, "", "a", "b", "true", "False", "a-uniqueautogen")
		if key[0] == '@' {
			value = pick(r, value, value, "kim@lab", strings.Repeat("q", 64))
		}
		keys += " " + key + "=" + value
	}
	return keys
}

// forAll runs check on seeded random policies and valid pods.
func forAll(t *testing.T, check func(p *podmeta.Policy, in podmeta.Input)) {
	t.Helper()
	for seed := range uint64(1000) {
		r := rand.New(rand.NewPCG(seed, 0))
		p := policy(t, data{
			"preset": pick(r, "annotations-first", "yunikorn"), "rules": pick(r, "", ownRules), "uniqueIDs": pick(r, "true", "false"),
			"backfillLabels": pick(r, "true", "false"), "setSchedulerName": pick(r, "", "yunikorn"),
		})
		in := podmeta.Input{
			Pod: pod(randomKeys(r)), Owner: &pod(randomKeys(r)).ObjectMeta, Nonce: "first",
			Namespace: strings.Repeat("n", 1+r.IntN(63)), NamespaceMeta: &pod(pick(r, "", "@team=ml")).ObjectMeta,
			Selector: selector(t, pick(r, "app=web", "app=web,!queue", "applicationId notin (a,b)", "team!=ml")),
		}
		if r.IntN(4) == 0 {
			used := r.IntN(150) + len("filler")
			for key, value := range in.Pod.Annotations {
				used += len(key) + len(value)
			}
			podmeta.Changes{Annotations: data{"filler": filler[used:]}}.Apply(in.Pod)
		}
		if check(p, in); t.Failed() {
			t.Fatalf("seed %d", seed)
		}
	}
}

func applied(in podmeta.Input, plan podmeta.Plan) podmeta.Input {
	in.Pod, in.Nonce = in.Pod.DeepCopy(), "second"
	plan.Write.Apply(in.Pod)
	return in
}

func TestPlansAreIdempotentAndValid(t *testing.T) {
	forAll(t, func(p *podmeta.Policy, in podmeta.Input) {
		before := in.Pod.DeepCopy()
		for _, planFor := range []func(podmeta.Input) podmeta.Plan{p.Admit, p.Backfill} {
			after := applied(in, planFor(in))
			if again := planFor(after).Write; !again.Empty() {
				t.Errorf("a second invocation writes %+v", again)
			}
			if errs := append(metav1validation.ValidateLabels(after.Pod.Labels, nil), apivalidation.ValidateAnnotations(after.Pod.Annotations, nil)...); len(errs) > 0 {
				t.Errorf("the pod is invalid: %.200v", errs)
			}
			if in.Selector.Matches(labels.Set(before.Labels)) && !in.Selector.Matches(labels.Set(after.Pod.Labels)) {
				t.Errorf("%v left the selector %s", after.Pod.Labels, in.Selector)
			}
			restored := after.Pod.DeepCopy()
			podmeta.Changes{Annotations: before.Annotations, Labels: before.Labels}.Apply(restored)
			if !reflect.DeepEqual(restored, after.Pod) || !reflect.DeepEqual(before, in.Pod) {
				t.Error("a value was overwritten, or the input modified")
			}
		}
	})
}

func TestAdmissionAndBackfillResolveAlike(t *testing.T) {
	forAll(t, func(p *podmeta.Policy, in podmeta.Input) {
		admit, backfill := p.Admit(in), p.Backfill(in)
		if !reflect.DeepEqual(admit.Values, backfill.Values) {
			t.Errorf("Admit resolves %+v, Backfill %+v", admit.Values, backfill.Values)
		}
		for _, plan := range []podmeta.Plan{admit, backfill} {
			after := applied(in, plan)
			after.Nonce = in.Nonce
			for i, v := range p.Resolve(after) {
				// A full pod may get its ID but not the flag that says it was generated.
				withheld := slices.ContainsFunc(plan.Withheld, func(w podmeta.Withheld) bool { return w.Rule == v.Rule && v.Rule == podmeta.RuleDisableStateAware })
				if was := plan.Values[i]; !withheld && (v.Value != was.Value || len(v.Conflicts) != len(was.Conflicts)) {
					t.Errorf("writing turned %s into %s", summary(was), summary(v))
				}
			}
		}
		if later := p.Backfill(applied(in, admit)).Write; len(later.Annotations)+len(later.Labels) > 0 {
			t.Errorf("an admitted pod is backfilled with %+v", later)
		}
	})
}

func TestKeysAreAllThatAPlanNeeds(t *testing.T) {
	forAll(t, func(p *podmeta.Policy, in podmeta.Input) {
		want := p.Backfill(in)
		annotationKeys, labelKeys := p.Keys()
		maps.DeleteFunc(in.Pod.Labels, func(key, _ string) bool { return !slices.Contains(labelKeys, key) })
		for key, value := range in.Pod.Annotations {
			if !slices.Contains(annotationKeys, key) {
				in.TrimmedAnnotationBytes += len(key) + len(value)
				delete(in.Pod.Annotations, key)
			}
		}
		if got := p.Backfill(in); !reflect.DeepEqual(want, got) {
			t.Errorf("trimmed: %+v\nwhole: %+v", got, want)
		}
	})
}
