package rollout

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
)

// Outcome is an ApplicationDeployment's next state.
type Outcome struct {
	// Status has its conditions as they were.
	Status v1alpha1.ApplicationDeploymentStatus
	// Ready, Reason and Message are for the Ready condition.
	Ready           corev1.ConditionStatus
	Reason, Message string
	// Wake is when time alone can change the outcome, or zero.
	Wake time.Duration
	// Removable is set if the ApplicationDeployment is being deleted and need not be waited for.
	Removable bool
}

// machine is one call of Advance.
type machine struct {
	Outcome
	d     *v1alpha1.ApplicationDeployment
	s     *v1alpha1.ApplicationDeploymentStatus
	owner Owner
	now   time.Time
	// answered is set if the owner's report is about the plan that the call began with.
	answered bool
	// moved is set once the plan has changed.
	moved bool
}

// Advance takes a rollout one step further, if it may go. It changes no argument.
func Advance(d *v1alpha1.ApplicationDeployment, owner Owner, now time.Time) Outcome {
	m := &machine{d: d, owner: owner, now: now}
	m.Status = *d.Status.DeepCopy()
	if d.Status.OwnerUID != owner.UID {
		m.Status = Forget(&m.Status)
		m.Status.OwnerUID = owner.UID
	}
	m.s = &m.Status
	m.run()
	if m.moved {
		m.s.Sequence++
		m.s.Step, m.s.HealthySince = "", nil
		m.resetDeadline()
		if len(m.s.Clusters) > 0 {
			m.runDeadline()
		}
	}
	m.count()
	return m.Outcome
}

// Forget returns the status of an ApplicationDeployment that governs nothing. Its sequence stays, so that no plan's ID
// is ever used again, and so do the routes that it has yet to put back.
func Forget(s *v1alpha1.ApplicationDeploymentStatus) v1alpha1.ApplicationDeploymentStatus {
	return v1alpha1.ApplicationDeploymentStatus{Status: s.Status, Sequence: s.Sequence, Borrowed: s.Borrowed}
}

func (m *machine) run() {
	s, delivery := m.s, m.owner.Delivery
	if s.Stable.Name == "" {
		// Until the owner has seen this ApplicationDeployment, what it runs may still change.
		if delivery.ObservedPlan != planID(m.d, 0) || running(delivery).Name == "" {
			m.Removable = m.deleting()
			m.say(v1alpha1.RolloutPending, "NothingDeployed", "waiting for a first revision to be deployed, which goes to all clusters at once")
			return
		}
		s.Stable, m.moved = running(delivery), true
		if earlier := m.owner.rolledBack(); earlier != nil {
			s.Stable, s.Candidate, s.Attempt = earlier.Stable, earlier.Candidate, planID(m.d, s.Sequence+1)
			s.Rollback = &v1alpha1.Rollback{Reason: reasonAborted, Message: "an earlier ApplicationDeployment rolled it back, or had not finished it when it was backed up"}
		}
	} else {
		m.answered = delivery.ObservedPlan == planID(m.d, s.Sequence)
	}
	// No clusters at all may be a Placement that has not decided, which must not pass for success.
	if m.answered && len(delivery.Clusters) > 0 {
		s.Clusters = slices.DeleteFunc(s.Clusters, func(c v1alpha1.ClusterRollout) bool { return m.owner.report(c.Name) == nil })
	}

	if s.Candidate.Name != "" && s.Rollback == nil {
		s.Rollback = m.objection()
		if s.Rollback != nil {
			m.resetDeadline()
		}
	}
	if s.Rollback != nil && !m.rollBack() {
		return
	}
	if s.Candidate.Name == "" && !m.begin() {
		return
	}
	m.rollOn()
}

// objection returns the reason to give up the candidate, other than its deadline.
func (m *machine) objection() *v1alpha1.Rollback {
	switch desired := m.owner.Delivery.Desired; {
	case m.d.Annotations[v1alpha1.AbortAnnotation] == m.s.Attempt:
		return &v1alpha1.Rollback{Reason: reasonAborted, Message: "it was aborted"}
	case m.deleting():
		return &v1alpha1.Rollback{Reason: reasonDeleted, Message: "the ApplicationDeployment is being deleted"}
	case desired.Name != "" && desired.Name != m.s.Candidate.Name && !m.paused():
		return &v1alpha1.Rollback{Reason: reasonSuperseded, Message: Describe(desired) + " is desired instead"}
	}
	return nil
}

// begin makes the desired snapshot the candidate, and reports whether it did.
func (m *machine) begin() bool {
	m.Removable = m.deleting()
	switch desired := m.owner.Delivery.Desired; {
	case desired.Name == "" || desired.Name == m.s.Stable.Name:
		m.complete()
	case m.paused() || m.deleting():
		m.say(v1alpha1.RolloutPaused, "Paused", "paused before %s: %s", Describe(desired), m.howToResume())
	default:
		m.s.Candidate, m.s.Attempt, m.moved = desired, planID(m.d, m.s.Sequence+1), true
		return true
	}
	return false
}

func (m *machine) complete() {
	m.say(v1alpha1.RolloutComplete, "", "%s is rolled out", Describe(m.s.Stable))
	m.Ready = corev1.ConditionTrue
}

func (m *machine) dropCandidate() {
	s := m.s
	s.Candidate, s.Attempt, s.Clusters, s.Rollback = v1alpha1.Snapshot{}, "", nil, nil
	s.Route, s.ExistingRoute = "", ""
}

func (m *machine) deleting() bool { return m.d.DeletionTimestamp != nil }

func (m *machine) paused() bool { return m.d.Spec.Paused || m.owner.Suspended }

func (m *machine) howToResume() string {
	if m.owner.Suspended {
		return "its owner is suspended"
	}
	return m.command("resume")
}

func (m *machine) command(verb string) string {
	return fmt.Sprintf("trimtab rollout %s %s -n %s", verb, m.d.Name, m.d.Namespace)
}

func (m *machine) say(phase v1alpha1.RolloutPhase, reason, format string, args ...any) {
	m.s.Phase, m.Ready, m.Reason, m.Message = phase, corev1.ConditionUnknown, reason, fmt.Sprintf(format, args...)
}

// count fills in the figures that are only for people.
func (m *machine) count() {
	s, total := m.s, len(m.owner.Delivery.Clusters)
	s.Weight, s.Updated = nil, ""
	updated := 0
	for _, c := range s.Clusters {
		if c.Stage == v1alpha1.StageUpdated {
			updated++
		} else if s.Weight == nil || c.Weight > *s.Weight {
			s.Weight = &c.Weight
		}
	}
	if s.Phase == v1alpha1.RolloutComplete {
		updated = total
	}
	if s.Phase != v1alpha1.RolloutPending {
		s.Updated = fmt.Sprintf("%d/%d", updated, max(total, len(s.Clusters)))
	}
}

// Describe names a snapshot for people. A binding can have several of one revision.
func Describe(s v1alpha1.Snapshot) string {
	if s.Name == s.Revision {
		return s.Name
	}
	return fmt.Sprintf("%s (%s)", s.Revision, s.Name)
}
