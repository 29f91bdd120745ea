package rollout

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
)

// Why a candidate is given up.
const (
	reasonDeadline   = "DeadlineExceeded"
	reasonAborted    = "Aborted"
	reasonSuperseded = "Superseded"
	reasonDeleted    = "Deleted"
)

// rejected reports whether a rollback is a verdict on the candidate, which deleting the ApplicationDeployment does not lift.
func rejected(r *v1alpha1.Rollback) bool {
	return r != nil && (r.Reason == reasonDeadline || r.Reason == reasonAborted)
}

// releasing reports whether the ApplicationDeployment's deletion will give every cluster the candidate.
func (m *machine) releasing() bool { return m.deleting() && !rejected(m.s.Rollback) }

// rollBack takes each cluster a step towards the stable revision, at its own pace, so that a dead one keeps no other on
// a bad candidate. It reports whether the candidate has been dropped, which lets another begin.
func (m *machine) rollBack() bool {
	s := m.s
	s.Step, s.HealthySince = "", nil
	overdue := len(s.Clusters) > 0 && m.runDeadline()
	var left []v1alpha1.ClusterRollout
	waiting := ""
	for _, c := range s.Clusters {
		next, why := m.stepBack(c, overdue)
		m.moved = m.moved || next != c
		if next.Stage != "" {
			left = append(left, next)
		}
		if waiting == "" {
			waiting = why
		}
	}
	s.Clusters = left
	if waiting == "" {
		waiting = unanswered
	}

	if m.deleting() {
		drained := !slices.ContainsFunc(left, func(c v1alpha1.ClusterRollout) bool { return c.Stage != v1alpha1.StageUpdated })
		// Until the owner has recorded the verdict, only this object holds the candidate back.
		m.Removable = (drained || overdue && !m.moved) && (m.outdated() || m.owner.rolledBack() != nil)
	}
	if m.moved || !m.answered || len(left) > 0 {
		m.say(v1alpha1.RolloutRollingBack, s.Rollback.Reason, "rolling %s back to %s: %s; %s",
			Describe(s.Candidate), Describe(s.Stable), s.Rollback.Message, waiting)
		m.markFailed()
		return false
	}
	m.resetDeadline()
	if m.outdated() {
		m.dropCandidate()
		return true
	}
	m.say(v1alpha1.RolloutRolledBack, s.Rollback.Reason, "%s was rolled back to %s: %s; deploy another revision, or: %s",
		Describe(s.Candidate), Describe(s.Stable), s.Rollback.Message, m.command("retry"))
	m.markFailed()
	return false
}

// markFailed makes a rollback a failure, unless something else is to follow it.
func (m *machine) markFailed() {
	if !m.outdated() {
		m.Ready = corev1.ConditionFalse
	}
}

// outdated reports whether the verdict on the candidate no longer stands in the way.
func (m *machine) outdated() bool {
	desired := m.owner.Delivery.Desired.Name
	return m.releasing() || m.s.Rollback.Reason == reasonSuperseded || desired != "" && desired != m.s.Candidate.Name ||
		m.d.Annotations[v1alpha1.RetryAnnotation] == m.s.Attempt
}

// stepBack returns a cluster's next state, which has no stage once it is stable, or the same one and what it waits for.
func (m *machine) stepBack(c v1alpha1.ClusterRollout, overdue bool) (next v1alpha1.ClusterRollout, why string) {
	to := func(stage v1alpha1.RolloutStage, weight int32) (v1alpha1.ClusterRollout, string) {
		return v1alpha1.ClusterRollout{Name: c.Name, Wave: c.Wave, Stage: stage, Weight: weight}, ""
	}
	report := m.owner.report(c.Name)
	switch {
	case c.Stage == v1alpha1.StageUpdated && m.releasing():
		return c, "" // With no ApplicationDeployment it is given the desired revision anyway.
	case c.Stage == v1alpha1.StageUpdated, c.Stage == v1alpha1.StageCanary && c.Weight == 0:
		return to("", 0)
	case c.Stage == v1alpha1.StageCanary && c.Weight < 100:
		return to(v1alpha1.StageDraining, 0)
	case c.Stage == v1alpha1.StageCanary, c.Stage == v1alpha1.StagePromoting:
		return to(v1alpha1.StageRestoring, 100)
	case !m.answered || report == nil:
		return c, ""
	case c.Stage == v1alpha1.StageRestoring:
		why = m.owner.obstacle(c)
		// A healthy canary keeps the traffic from a sick primary, unless the primary is the only way to what is wanted.
		serving := judge(v1alpha1.ClusterRollout{Stage: v1alpha1.StageCanary}, report) == ""
		if why == "" || overdue && (!serving || m.outdated()) {
			return to(v1alpha1.StageDraining, 0)
		}
		return c, "the canary keeps the traffic while " + why
	}
	if why = m.owner.obstacle(v1alpha1.ClusterRollout{Name: c.Name, Stage: v1alpha1.StageDraining}); why != "" {
		return c, why
	}
	if c.Stage == v1alpha1.StageReturning && m.releasing() {
		return to(v1alpha1.StageUpdated, 0)
	}
	return to("", 0)
}
