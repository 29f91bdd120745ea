package placement

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"knative.dev/pkg/apis"

	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
)

// newcomerWait is how long a first choice waits for a new Target's first probe. Placements that are applied together
// with their Targets would otherwise all take the one that answers first.
const newcomerWait = 3 * time.Second

// candidate is a Target, as one Placement sees it.
type candidate struct {
	name                     string
	matches, ready, deleting bool
	// reason is why it is not ready, and failing since when. That is zero until a probe has failed.
	reason           string
	created, failing time.Time
}

func candidateOf(target *v1alpha1.Target, selector labels.Selector) candidate {
	ready := target.Status.GetCondition(apis.ConditionReady)
	c := candidate{
		name: target.Name, ready: ready.IsTrue(), deleting: target.DeletionTimestamp != nil, created: target.CreationTimestamp.Time,
		matches: selector.Matches(labels.Merge(target.Labels, labels.Set{v1alpha1.TargetNameLabel: target.Name})),
		reason:  "Connecting",
	}
	if ready.IsFalse() {
		c.reason, c.failing = ready.Reason, ready.LastTransitionTime.Inner.Time
	}
	return c
}

func (c candidate) eligible() bool { return c.matches && c.ready && !c.deleting }

// situation is what a choice is made from.
type situation struct {
	placement *v1alpha1.Placement
	selector  labels.Selector
	now       time.Time
	// candidates are all the namespace's Targets, sorted by name, and held those that the Placement has so far.
	candidates, held []candidate
}

func (s *situation) named(names []string) []candidate {
	return slices.DeleteFunc(slices.Clone(s.candidates), func(c candidate) bool { return !slices.Contains(names, c.name) })
}

func (s *situation) count() int { return int(max(s.placement.Spec.Count, 1)) }

// failsAt is when a Target is to be replaced, or zero for never.
func (s *situation) failsAt(c candidate) time.Time {
	if spec := &s.placement.Spec; spec.FailoverAfter != nil && !spec.All && !c.failing.IsZero() {
		return c.failing.Add(spec.FailoverAfter.Duration)
	}
	return time.Time{}
}

func (s *situation) failed(c candidate) bool {
	at := s.failsAt(c)
	return !at.IsZero() && !at.After(s.now)
}

// newcomers is how much longer the first choice waits.
func (s *situation) newcomers() (wait time.Duration) {
	for _, c := range s.candidates {
		if len(s.held) == 0 && !s.placement.Spec.All && c.matches && !c.ready && c.failing.IsZero() {
			wait = max(wait, c.created.Add(newcomerWait).Sub(s.now))
		}
	}
	return wait
}

// nextChange is when time alone could change the picks, or zero for never.
func (s *situation) nextChange(picks []string) time.Duration {
	soonest := s.newcomers()
	for _, c := range s.named(picks) {
		if at := s.failsAt(c); at.After(s.now) && (soonest == 0 || at.Sub(s.now) < soonest) {
			soonest = at.Sub(s.now)
		}
	}
	return soonest
}

// pick returns the sorted choice. load counts the other Placements on each Target, and is asked only if that matters.
func (s *situation) pick(load func() map[string]int) []string {
	if s.newcomers() > 0 {
		return nil
	}
	picks := slices.Clone(s.held)
	free := slices.DeleteFunc(slices.Clone(s.candidates), func(c candidate) bool { return !c.eligible() || slices.Contains(s.held, c) })
	replaceable := func(c candidate) bool { return !c.matches || s.failed(c) }
	switch {
	case s.placement.Spec.All:
		// A selector that matches nothing usable is more likely a slip than a wish to empty every cluster.
		if picks = append(picks, free...); slices.ContainsFunc(picks, candidate.eligible) {
			picks = slices.DeleteFunc(picks, replaceable)
		}
	case len(picks) > s.count() || len(free) > 0 && (len(picks) < s.count() || slices.ContainsFunc(picks, replaceable)):
		picks = append(picks, free...)
		slices.SortFunc(picks, s.preference(load()))
		picks = picks[:min(len(picks), s.count())]
	}
	var names []string
	for _, c := range picks {
		names = append(names, c.name)
	}
	slices.Sort(names)
	return names
}

// preference puts first what is held and may stay, then what is free, and last what is kept only for want of better.
func (s *situation) preference(load map[string]int) func(a, b candidate) int {
	rank := func(c candidate) int {
		switch held := slices.Contains(s.held, c); {
		case held && c.eligible():
			return 0
		case held && c.matches && !s.failed(c):
			return 1
		case !held:
			return 2
		case c.ready:
			return 3
		default:
			return 4
		}
	}
	// Replicas do not see each other's latest picks, so a tie must fall differently for each Placement.
	lot := func(c candidate) []byte {
		sum := sha256.Sum256([]byte(s.placement.Name + "/" + c.name))
		return sum[:]
	}
	return func(a, b candidate) int {
		if order := cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(load[a.name], load[b.name])); order != 0 {
			return order
		}
		return bytes.Compare(lot(a), lot(b))
	}
}
