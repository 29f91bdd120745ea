package rollout

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
)

const defaultDeadline = 10 * time.Minute

// Deadline is how long one step may wait.
func Deadline(d *v1alpha1.ApplicationDeployment) time.Duration {
	if d.Spec.ProgressDeadline != nil {
		return d.Spec.ProgressDeadline.Duration
	}
	return defaultDeadline
}

// stamp is the time as status can store it, rounded up so that nothing ends early.
func (m *machine) stamp() *metav1.Time {
	return &metav1.Time{Time: m.now.Add(time.Second - 1).Truncate(time.Second)}
}

// runDeadline counts the present as time spent waiting, and reports whether the step has had all of its time. The
// waits of a step add up, so one that is healthy only now and then still ends.
func (m *machine) runDeadline() (overdue bool) {
	if m.s.WaitingSince == nil {
		m.s.WaitingSince = m.stamp()
	}
	m.Wake = max(0, Deadline(m.d)-time.Duration(m.s.WaitedSeconds)*time.Second-m.now.Sub(m.s.WaitingSince.Time))
	return m.Wake == 0
}

func (m *machine) stopDeadline() {
	if since := m.s.WaitingSince; since != nil {
		m.s.WaitedSeconds += int64(max(0, m.now.Sub(since.Time)) / time.Second)
		m.s.WaitingSince = nil
	}
}

func (m *machine) resetDeadline() { m.s.WaitingSince, m.s.WaitedSeconds, m.Wake = nil, 0, 0 }
