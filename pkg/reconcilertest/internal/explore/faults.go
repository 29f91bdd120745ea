package explore

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/objects"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/trace"
)

// faults derives, from the clean run, all that are not waived.
func (j *judge) faults() []fault {
	all := slices.Concat(requestFaults(j.clean.Requests), j.lags(), j.coalescings(), j.recreations(), j.deletions(), j.staleStarts())
	return j.unwaived(all)
}

func (j *judge) unwaived(faults []fault) []fault {
	return slices.DeleteFunc(faults, func(f fault) bool { return j.plan.Waives(f.Rule) || j.plan.Waives(f.Effect) })
}

func slug(parts ...any) string { return trace.Slug(fmt.Sprintln(parts...)) }

// effects gives the name and the words of each thing that can happen to a request.
var effects = map[trace.Rule]struct{ name, words string }{
	trace.SurvivesCrashes:  {"crash", "the process crashes and restarts after %s"},
	trace.SurvivesTimeouts: {"timeout", "a write commits but reports a timeout: %s"},
	trace.SurvivesFailures: {"fail", "a request fails: %s"},
}

func strike(effect trace.Rule, request, words string) fault {
	e := effects[effect]
	return fault{Rule: effect, Effect: effect, Request: request, Name: e.name + ":" + request, Words: fmt.Sprintf(e.words, words)}
}

func strikeRequest(effect trace.Rule, q trace.Request) fault {
	words := fmt.Sprintf("%q", q)
	if q.Occurrence > 1 && q.Call == "" {
		words = fmt.Sprintf("%s, the %s time", words, ordinal(q.Occurrence))
	}
	return strike(effect, q.Name(), words)
}

func requestFaults(requests []trace.Request) (all []fault) {
	for _, q := range requests {
		// After a write that changed nothing, a crash is as after the write before, and a timeout is as a failure.
		if q.Accepted && q.Changed {
			all = append(all, strikeRequest(trace.SurvivesCrashes, q), strikeRequest(trace.SurvivesTimeouts, q))
		}
		all = append(all, strikeRequest(trace.SurvivesFailures, q))
	}
	return all
}

func ordinal(n int) string {
	suffix := "th"
	if n%100/10 != 1 && n%10 >= 1 && n%10 <= 3 {
		suffix = []string{"st", "nd", "rd"}[n%10-1]
	}
	return fmt.Sprint(n, suffix)
}

// onlyWrites reports whether a phase is a step that can happen while the controllers are not looking.
func (j *judge) onlyWrites(phase int) bool {
	return phase > 0 && phase <= j.plan.Last() && j.plan.Phases[phase].Action.Writes
}

// racesWorkloads reports whether a phase ends or stalls several workloads at once. A controller that hears of one
// before the others may rightly act on that, so a lag holds back all of their events or none.
func (j *judge) racesWorkloads(phase int) bool {
	step := j.plan.Phases[phase].Action
	return step != nil && !step.Writes && len(step.Docs) > 0 && (len(step.Docs) > 1 || step.Docs[0].GetName() == "")
}

func (j *judge) lags() (all []fault) {
	for phase := range j.plan.Phases {
		for _, w := range j.clean.Deliveries[phase] {
			kind := objects.ID{Cluster: w.Cluster, Kind: j.plan.Kinds.For(w.Resource)}
			f := fault{
				Rule: trace.SurvivesLag, Lagging: w, First: phase, Last: phase, Brief: j.racesWorkloads(phase),
				Name: slug("lag", kind, phase), Words: fmt.Sprintf("the cache of %s lags after %s", kind, j.plan.Moment(phase)),
			}
			all = append(all, f)
			if j.onlyWrites(phase + 1) {
				f.Last++
				f.Name, f.Words = slug(f.Name, f.Last), fmt.Sprintf("%s, and still does at %s", f.Words, j.plan.Moment(f.Last))
				all = append(all, f)
			}
		}
	}
	return all
}

func (j *judge) coalescings() (all []fault) {
	add := func(first, last int, down bool, name, words string) {
		all = append(all, fault{Rule: trace.SurvivesCoalescing, First: first, Last: last, Down: down, Name: name, Words: words})
	}
	for phase := range j.plan.Phases {
		if !j.onlyWrites(phase) {
			continue
		}
		add(phase, phase, true, slug("down", phase), j.plan.Moment(phase)+" happens while the process is down")
		if next := phase + 1; j.onlyWrites(next) {
			both := j.plan.Moment(phase) + " and " + j.plan.Moment(next)
			add(phase, next, false, slug("coalesce", phase, next), both+" happen with no reconcile between them")
			add(phase, next, true, slug("down", phase, next), both+" happen while the process is down")
		}
	}
	return all
}

func (j *judge) recreations() (all []fault) {
	for _, id := range j.clean.Own {
		// These take everything in them along.
		if id.Kind.Kind == "Namespace" || id.Kind == objects.CRDKind.GroupKind() {
			continue
		}
		all = append(all, fault{
			Rule: trace.SurvivesRecreation, Object: id, Name: slug("recreate", id),
			Words: fmt.Sprintf("after the last step, %s is deleted and created again before a reconcile sees it gone", id),
		})
	}
	return all
}

// deletions deletes the reconciled object after each failed write. Without a finalizer the garbage collector does all
// the cleaning up, whatever the controllers had done.
func (j *judge) deletions() (all []fault) {
	for _, q := range j.clean.Requests {
		if !q.Accepted || !q.Changed || q.Reconcile == nil {
			continue
		}
		owners := j.clean.Finalized[q.Reconcile.Phase]
		at := slices.IndexFunc(owners, func(id objects.ID) bool {
			return id.Cluster == "" && id.Namespace == q.Reconcile.Key.Namespace && id.Name == q.Reconcile.Key.Name
		})
		for _, effect := range []trace.Rule{trace.SurvivesFailures, trace.SurvivesTimeouts} {
			// What a lost reply leaves in the cluster, the failure of the next write leaves too.
			if at < 0 || effect == trace.SurvivesTimeouts && q.Call == "" {
				continue
			}
			f := strikeRequest(effect, q)
			f.Rule, f.Object, f.Last = trace.SurvivesDeletion, owners[at], q.Reconcile.Phase
			f.Name, f.Words = "delete-after:"+f.Name, fmt.Sprintf("%s, and %s is deleted before the retry", f.Words, f.Object)
			all = append(all, f)
		}
	}
	return all
}

// staleStarts restarts on each view after the next step and after the last, and on the views of each recreation of a
// reconciled object.
func (j *judge) staleStarts() (all []fault) {
	if len(j.clean.Views) == 0 || j.plan.Waives(trace.SurvivesStaleStart) {
		return nil
	}
	last := j.plan.Last()
	for _, view := range j.clean.Views {
		for _, phase := range slices.Compact([]int{min(view.Phase+1, last), last}) {
			all = append(all, fault{
				Rule: trace.SurvivesStaleStart, View: view.Name, Last: phase, Name: slug("stale", phase, view.Name),
				Words: fmt.Sprintf("after %s, the process restarts on a stale view of the cluster, as of %s", j.plan.Moment(phase), view.Words),
			})
		}
	}
	for _, f := range j.unwaived(j.recreations()) {
		if !slices.ContainsFunc(j.clean.Requests, func(q trace.Request) bool {
			return q.Reconcile != nil && q.Reconcile.Key == types.NamespacedName{Namespace: f.Object.Namespace, Name: f.Object.Name}
		}) {
			continue
		}
		for _, view := range j.reference(f).Views {
			if view.Phase > last {
				all = append(all, fault{
					Rule: trace.SurvivesStaleStart, View: view.Name, Object: f.Object, Name: slug("stale", f.Name, view.Name),
					Words: fmt.Sprintf("%s is deleted and created again, and then the process restarts on a stale view of the cluster, as of %s", f.Object, view.Words),
				})
			}
		}
	}
	return all
}

func reordering(seed uint64) fault {
	return fault{Rule: trace.SurvivesReordering, Seed: seed, Name: slug("order", seed), Words: "queued keys are reconciled in a random order"}
}

// parse returns the faults of a schedule's name. After the first, one may strike a request that the clean run lacks.
func parse(name string, singles []fault) (faults []fault, _ error) {
	for part := range strings.SplitSeq(name, ",") {
		before := len(faults)
		verb, argument, _ := strings.Cut(part, ":")
		if at := slices.IndexFunc(singles, func(f fault) bool { return f.Name == part }); at >= 0 {
			faults = append(faults, singles[at])
			continue
		}
		if seed, err := strconv.ParseUint(argument, 10, 64); err == nil && verb == "order" {
			faults = append(faults, reordering(seed))
		}
		for effect, e := range effects {
			if e.name == verb && before > 0 {
				faults = append(faults, strike(effect, argument, argument))
			}
		}
		if len(faults) == before {
			return nil, fmt.Errorf("the row has no schedule %q", part)
		}
	}
	return faults, nil
}
