package reconcilertest

import (
	"fmt"
	"slices"
	"strings"
)

// schedule is one way in which a run departs from the clean one, which is the zero value.
type schedule struct {
	// rule is the one that the schedule tests.
	rule Rule
	// name is how the replay command asks for it, and words how a report tells of it.
	name, words string

	// request is the one that a crash, a failure or a timeout strikes.
	request request
	// first and last are the phases that a lag or a coalescing covers.
	first, last int
	lagging     *watched
	// brief has a lagging cache catch up all at once.
	brief bool
	// down has the process stopped meanwhile.
	down     bool
	recreate *identity
	// merged and seen mark the fault-free counterparts of a coalescing and a recreation.
	merged, seen bool
}

// strikes returns the rule whose fault applies to a request, if any.
func (s *schedule) strikes(q request) Rule {
	if q.occurrence > 0 && q.occurrence == s.request.occurrence && q.String() == s.request.String() {
		return s.rule
	}
	return ""
}

// altersSteps reports whether steps happen at other moments than the row's, so that its expectations need not hold.
func (s *schedule) altersSteps() bool {
	return s.rule == SurvivesCoalescing || s.rule == SurvivesRecreation || s.rule == SurvivesLag && s.last > s.first
}

// schedules derives, from the clean run, all that are not waived.
func (p *plan) schedules(clean *outcome) []schedule {
	all := slices.Concat(requestSchedules(clean), p.lagSchedules(clean), p.coalescings(), p.recreations(clean))
	return slices.DeleteFunc(all, func(s schedule) bool { return p.waived[s.rule] != "" })
}

func slug(parts ...any) string { return strings.Join(strings.Fields(fmt.Sprintln(parts...)), ":") }

func requestSchedules(clean *outcome) (all []schedule) {
	for _, q := range clean.requests {
		what := fmt.Sprintf("%q", q)
		if q.occurrence > 1 {
			what = fmt.Sprintf("%s, the %s time", what, ordinal(q.occurrence))
		}
		add := func(rule Rule, name, words string) {
			all = append(all, schedule{rule: rule, request: q, name: slug(name, q, q.occurrence), words: fmt.Sprintf(words, what)})
		}
		if q.write && q.accepted {
			add(SurvivesCrashes, "crash", "the process crashes and restarts after %s")
			add(SurvivesTimeouts, "timeout", "a write commits but reports a timeout: %s")
		}
		add(SurvivesFailures, "fail", "a request fails: %s")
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
func (p *plan) onlyWrites(phase int) bool {
	return phase > 0 && phase < len(p.phases) && p.phases[phase].action.writes
}

func (p *plan) lagSchedules(clean *outcome) (all []schedule) {
	for phase := range p.phases {
		for _, w := range clean.deliveries[phase] {
			kind := identity{cluster: w.cluster, kind: p.kindFor(w.resource)}
			s := schedule{
				rule: SurvivesLag, lagging: &w, first: phase, last: phase,
				name: slug("lag", kind, phase), words: fmt.Sprintf("the cache of %s lags after %s", kind, p.moment(phase)),
			}
			if all = append(all, s); p.onlyWrites(phase + 1) {
				s.last++
				s.name, s.words = slug("lag", kind, phase, s.last), fmt.Sprintf("%s, and still does at %s", s.words, p.moment(s.last))
				all = append(all, s)
			}
		}
	}
	return all
}

func (p *plan) coalescings() (all []schedule) {
	for phase := range p.phases {
		if !p.onlyWrites(phase) {
			continue
		}
		all = append(all, schedule{
			rule: SurvivesCoalescing, first: phase, last: phase, down: true,
			name: slug("down", phase), words: p.moment(phase) + " happens while the process is down",
		})
		if next := phase + 1; p.onlyWrites(next) {
			both := p.moment(phase) + " and " + p.moment(next)
			all = append(all,
				schedule{rule: SurvivesCoalescing, first: phase, last: next, name: slug("coalesce", phase, next), words: both + " happen with no reconcile between them"},
				schedule{rule: SurvivesCoalescing, first: phase, last: next, down: true, name: slug("down", phase, next), words: both + " happen while the process is down"})
		}
	}
	return all
}

func (p *plan) recreations(clean *outcome) (all []schedule) {
	for _, id := range clean.own {
		// These take everything in them along.
		if id.kind.Kind == "Namespace" || id.kind == crdKind.GroupKind() {
			continue
		}
		all = append(all, schedule{
			rule: SurvivesRecreation, recreate: &id, name: slug("recreate", id),
			words: fmt.Sprintf("after the last step, %s is deleted and created again before a reconcile sees it gone", id),
		})
	}
	return all
}
