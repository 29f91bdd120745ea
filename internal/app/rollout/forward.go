package rollout

import (
	"fmt"
	"slices"
	"strings"

	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
)

const unanswered = "the step has not been applied yet"

// rollOn takes the candidate further, once every cluster that has it is healthy.
func (m *machine) rollOn() {
	s := m.s
	blocked, nowhere := m.blocked(), m.answered && len(m.owner.Delivery.Clusters) == 0
	if blocked != "" {
		s.Step, s.HealthySince = "", nil
	}
	switch {
	case m.paused():
		m.stopDeadline()
		m.say(v1alpha1.RolloutPaused, "Paused", "%s; paused: %s", m.position(), m.howToResume())
	case nowhere:
		m.stopDeadline()
		m.progressing(blocked)
	case blocked == "":
		m.stopDeadline()
		m.nextStep()
	case m.runDeadline():
		s.Rollback = &v1alpha1.Rollback{Reason: reasonDeadline, Message: fmt.Sprintf("after %s, %s", Deadline(m.d), blocked)}
		m.resetDeadline()
		m.rollBack()
	default:
		m.progressing(blocked)
	}
}

// blocked says what the present step waits for, or nothing.
func (m *machine) blocked() string {
	if !m.answered {
		return unanswered
	}
	if len(m.owner.Delivery.Clusters) == 0 {
		return "the components go to no cluster"
	}
	for _, c := range m.s.Clusters {
		if why := m.owner.obstacle(c); why != "" {
			return why
		}
	}
	return ""
}

func (m *machine) progressing(why string) {
	m.say(v1alpha1.RolloutProgressing, "Progressing", "%s; %s", m.position(), why)
}

// nextStep moves the present wave's clusters, which are always at one stage and weight.
func (m *machine) nextStep() {
	i := slices.IndexFunc(m.s.Clusters, func(c v1alpha1.ClusterRollout) bool { return c.Stage != v1alpha1.StageUpdated })
	if i < 0 {
		m.nextWave()
		return
	}
	stage, weight := m.s.Clusters[i].Stage, m.s.Clusters[i].Weight
	switch {
	case stage == v1alpha1.StagePromoting:
		stage, weight = v1alpha1.StageReturning, 0
	case stage == v1alpha1.StageReturning:
		stage = v1alpha1.StageUpdated
	case m.holds(weight):
		return
	case weight == 100:
		stage = v1alpha1.StagePromoting
	default:
		weight = m.weightAfter(weight)
	}
	for ; i < len(m.s.Clusters); i++ {
		m.s.Clusters[i].Stage, m.s.Clusters[i].Weight = stage, weight
	}
	m.moved = true
	m.progressing(unanswered)
}

// steps are known by their weights, so that an edit in mid-rollout neither repeats nor skips one.
func (m *machine) steps() []v1alpha1.TrafficStep {
	if m.d.Spec.Traffic == nil {
		return nil
	}
	return m.d.Spec.Traffic.Steps
}

func (m *machine) weightAfter(weight int32) int32 {
	for _, step := range m.steps() {
		if step.Weight > weight {
			return step.Weight
		}
	}
	return 100
}

// holds reports whether a healthy traffic step must go on.
func (m *machine) holds(weight int32) bool {
	s := m.s
	i := slices.IndexFunc(m.steps(), func(step v1alpha1.TrafficStep) bool { return step.Weight == weight })
	if i < 0 {
		return false
	}
	s.Step = planID(m.d, s.Sequence)
	if s.HealthySince == nil {
		s.HealthySince = m.stamp()
	}
	switch hold := m.steps()[i].Hold; {
	case m.d.Annotations[v1alpha1.ResumeAnnotation] == s.Step:
		return false
	case hold == nil:
		m.say(v1alpha1.RolloutWaiting, "WaitingForResume", "%s; to go on: %s", m.position(), m.command("resume"))
	case hold.Duration == 0 || m.now.Sub(s.HealthySince.Time) >= hold.Duration:
		return false
	default:
		m.Wake = hold.Duration - m.now.Sub(s.HealthySince.Time)
		m.progressing(fmt.Sprintf("holding for %s", hold.Duration))
	}
	return true
}

func (m *machine) nextWave() {
	s := m.s
	m.moved = true
	wave, names := pickWave(m.d.Spec.Waves, s.Clusters, m.owner.Delivery.Clusters)
	if len(names) == 0 {
		s.Stable = s.Candidate
		m.dropCandidate()
		m.complete()
		return
	}
	stage := v1alpha1.StageUpdated
	if traffic := m.d.Spec.Traffic; traffic != nil {
		stage, s.Route, s.ExistingRoute = v1alpha1.StageCanary, traffic.Route, traffic.ExistingRoute
	}
	for _, name := range names {
		s.Clusters = append(s.Clusters, v1alpha1.ClusterRollout{Name: name, Wave: wave, Stage: stage})
	}
	m.progressing(unanswered)
}

// position says where the rollout is.
func (m *machine) position() string {
	candidate, clusters := Describe(m.s.Candidate), m.s.Clusters
	if len(clusters) == 0 {
		return candidate + " is about to begin"
	}
	last := clusters[len(clusters)-1]
	var names []string
	for _, c := range clusters {
		if c.Wave == last.Wave {
			names = append(names, c.Name)
		}
	}
	if len(names) > 5 {
		names = append(names[:4], fmt.Sprintf("%d more", len(names)-4))
	}
	where := fmt.Sprintf("%s in wave %d (%s)", candidate, last.Wave, strings.Join(names, ", "))
	switch last.Stage {
	case v1alpha1.StageCanary:
		if m.answered && !m.moved && lacksCanary(m.owner.report(last.Name)) {
			return fmt.Sprintf("%s is at the step of %d%%, but has no canary, since no Deployment that can run twice has changed", where, last.Weight)
		}
		return fmt.Sprintf("%s has %d%% of the traffic", where, last.Weight)
	case v1alpha1.StagePromoting:
		return where + " is replacing the primary"
	case v1alpha1.StageReturning:
		return where + " is returning traffic to the primary"
	default:
		return where
	}
}
