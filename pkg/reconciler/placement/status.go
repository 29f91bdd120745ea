package placement

import (
	"cmp"
	"fmt"
	"slices"

	"knative.dev/pkg/apis"

	"github.com/trimtab-dev/trimtab/internal/app/targets"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
)

const maxListed = 100

func markScheduled(p *v1alpha1.Placement, s *situation) {
	var strays, down []string
	for _, c := range s.named(p.Status.Targets) {
		if !c.matches {
			strays = append(strays, c.name)
		} else if !c.ready {
			down = append(down, fmt.Sprintf("%s (%s)", c.name, c.reason))
		}
	}
	conditions, picked := p.Status.Manage(), len(p.Status.Targets)
	fail := func(reason, format string, args ...any) {
		conditions.MarkFalse(v1alpha1.ConditionScheduled, reason, format, args...)
	}
	switch {
	case s.newcomers() > 0:
		conditions.MarkUnknown(v1alpha1.ConditionScheduled, "Connecting", "waiting for new Targets to answer")
	case picked == 0:
		fail("NoTarget", "%s", whyNoMore(s))
	case len(strays) > 0:
		fail("NoLongerMatches", "keeping %s until a Target that matches can take over: %s", targets.Few(strays), whyNoMore(s))
	case len(down) > 0:
		fail("TargetNotReady", "not ready: %s; %s", targets.Few(down), outlook(s))
	case !p.Spec.All && picked < s.count():
		fail("TooFewTargets", "picked %d of %d: %s", picked, s.count(), whyNoMore(s))
	default:
		conditions.MarkTrue(v1alpha1.ConditionScheduled)
	}
}

// whyNoMore explains why no further Target can be picked.
func whyNoMore(s *situation) string {
	var names, unusable []string
	matching := 0
	for _, c := range s.candidates {
		names = append(names, c.name)
		if !c.matches {
			continue
		}
		if matching++; c.deleting {
			unusable = append(unusable, c.name+" (being deleted)")
		} else if !c.ready {
			unusable = append(unusable, fmt.Sprintf("%s (%s)", c.name, c.reason))
		}
	}
	switch {
	case len(names) == 0:
		return fmt.Sprintf("the namespace %s has no Targets", s.placement.Namespace)
	case matching == 0:
		return targets.Brief(fmt.Sprintf("none of the Targets %s matches %s", targets.Few(names), s.selector))
	case len(unusable) > 0:
		return "matching but not usable: " + targets.Few(unusable)
	default:
		return "no other Target matches"
	}
}

// outlook says what becomes of picks that are not ready.
func outlook(s *situation) string {
	switch spec := &s.placement.Spec; {
	case spec.All:
		return "deliveries there wait"
	case spec.FailoverAfter == nil:
		return "deliveries there wait, since failoverAfter is not set"
	case slices.ContainsFunc(s.named(s.placement.Status.Targets), s.failed):
		return "no other Target can take over"
	default:
		return "failing over after " + spec.FailoverAfter.Duration.String()
	}
}

func markGroup(p *v1alpha1.Placement, members []*v1alpha1.RemoteResource) {
	var conflicts []string
	var unready, ready []v1alpha1.PlacedResource
	for _, member := range members {
		if others := without(member.Status.Placements, []string{p.Name}); len(others) > 0 && len(member.Status.Placements) > 1 {
			conflicts = append(conflicts, fmt.Sprintf("%s (also by %s)", member.Name, targets.Few(others)))
		}
		if entry := judge(p, member); entry.Status == v1alpha1.MemberReady {
			ready = append(ready, entry)
		} else {
			unready = append(unready, entry)
		}
	}
	expected := int(p.Spec.ExpectedResources)
	p.Status.Resources = slices.Concat(unready, ready)[:min(len(members), maxListed)]
	if p.Status.ResourcesReady = ""; p.Spec.ResourceSelector != nil || expected > 0 {
		p.Status.ResourcesReady = fmt.Sprintf("%d/%d", len(ready), max(len(members), expected))
	}

	const condition = v1alpha1.ConditionResourcesReady
	conditions := p.Status.Manage()
	failed := slices.IndexFunc(unready, func(r v1alpha1.PlacedResource) bool { return r.Status == v1alpha1.MemberFailed })
	switch {
	case len(conflicts) > 0:
		conditions.MarkFalse(condition, "Conflict", "selected by more than one Placement: %s", targets.Few(conflicts))
	case len(members) < expected:
		conditions.MarkFalse(condition, "ResourcesMissing", "resourceSelector matches %d of the %d RemoteResources expected", len(members), expected)
	case failed >= 0:
		conditions.MarkFalse(condition, "ResourcesNotReady", "RemoteResource %s: %s", unready[failed].Name, unready[failed].Message)
	case len(unready) > 0:
		conditions.MarkUnknown(condition, "Progressing", "RemoteResource %s: %s", unready[0].Name, unready[0].Message)
	default:
		conditions.MarkTrue(condition)
	}
	// A Placement that cannot be scheduled is the cause of its members' trouble, and so is what Ready should show.
	if c := conditions.GetCondition(v1alpha1.ConditionScheduled); c.IsFalse() {
		conditions.MarkFalse(c.Type, c.Reason, "%s", c.Message)
	}
}

// judge believes a member's Ready only if that is about its present spec and the present picks.
func judge(p *v1alpha1.Placement, member *v1alpha1.RemoteResource) v1alpha1.PlacedResource {
	entry := v1alpha1.PlacedResource{Name: member.Name, Status: v1alpha1.MemberInProgress, Message: "not delivered yet"}
	var clusters []string
	for _, c := range member.Status.Clusters {
		if !c.Leaving {
			clusters = append(clusters, c.Name)
		}
	}
	switch ready := member.Status.GetCondition(apis.ConditionReady); {
	case member.DeletionTimestamp != nil:
		entry.Status, entry.Message = v1alpha1.MemberTerminating, "being deleted"
	case ready == nil || member.Status.ObservedGeneration != member.Generation || !slices.Contains(member.Status.Placements, p.Name):
	case ready.IsFalse():
		entry.Status, entry.Message = v1alpha1.MemberFailed, targets.Brief(ready.Message)
	case ready.IsUnknown():
		entry.Message = targets.Brief(cmp.Or(ready.Message, entry.Message))
	case slices.Equal(clusters, p.Status.Targets):
		entry.Status, entry.Message = v1alpha1.MemberReady, ""
	}
	return entry
}
