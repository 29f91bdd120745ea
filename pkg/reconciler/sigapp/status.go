package sigapp

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-dev/trimtab/internal/app/membership"
	"github.com/trimtab-dev/trimtab/pkg/apis/app/v1beta1"
	"github.com/trimtab-dev/trimtab/pkg/health"
	"github.com/trimtab-dev/trimtab/pkg/message"
)

// maxListed is the most components that status lists.
const maxListed = 100

// Neither of the conditions that the old controller lacked affects Ready.
const (
	conditionKindsResolved v1beta1.ConditionType = "KindsResolved"
	conditionAdopted       v1beta1.ConditionType = "Adopted"
)

const reasonReadyUnknown = "ComponentsReadyUnknown"

// verdict is a condition without its type and times.
type verdict struct {
	status          corev1.ConditionStatus
	reason, message string
}

func yes(reason, message string) verdict { return verdict{corev1.ConditionTrue, reason, message} }
func no(reason, message string) verdict  { return verdict{corev1.ConditionFalse, reason, message} }

// markUndecided keeps the last verdict while caches fill, unless it was about an earlier spec. It returns err.
func markUndecided(app *v1beta1.Application, err error) error {
	if app.Status.ObservedGeneration != app.Generation {
		mark(&app.Status, v1beta1.ConditionReady, verdict{corev1.ConditionUnknown, reasonReadyUnknown, "the components have not been read yet"})
	}
	return err
}

func markComponents(s selection, found membership.Result) {
	status := &s.app.Status
	unready, description := membership.Unready(found.Members)
	status.ComponentsReady = fmt.Sprintf("%d/%d", len(found.Members)-unready, len(found.Members))
	status.Components = nil
	for _, m := range slices.SortedFunc(slices.Values(found.Members), membership.Compare)[:min(len(found.Members), maxListed)] {
		status.Components = append(status.Components, componentOf(m, s.catalog))
	}

	failure := errorOf(s, found)
	var ready verdict
	switch phase := s.app.Spec.AssemblyPhase; {
	case s.unusable != nil:
		ready = no(membership.SelectorReason(s.unusable), s.unusable.Error())
	case failure.status == corev1.ConditionTrue:
		ready = verdict{corev1.ConditionUnknown, reasonReadyUnknown, "some components cannot be read: see the Error condition"}
	case phase == v1beta1.AssemblyPending || phase == v1beta1.AssemblyFailed:
		ready = no("Assembly"+string(phase), "the installer has set spec.assemblyPhase to "+string(phase))
	case len(found.Members) == 0:
		ready = no("NoComponents", "nothing of a kind in spec.componentKinds matches the selector "+membership.Clip(s.selector.String()))
	case unready > 0:
		ready = no(membership.ReasonComponentsNotReady, description)
	default:
		ready = yes("ComponentsReady", "every component is ready")
	}
	mark(status, v1beta1.ConditionReady, ready)
	mark(status, v1beta1.ConditionError, failure)
	mark(status, conditionKindsResolved, kindsResolved(s, found))
}

func componentOf(m membership.Member, catalog *membership.Catalog) v1beta1.Component {
	c := v1beta1.Component{Group: m.Group, Kind: m.Kind, Name: m.Name, Status: v1beta1.ComponentInProgress}
	if m.Health.Ready() || m.Health.Status == health.Unknown {
		c.Status = v1beta1.ComponentStatus(m.Health.Status)
	}
	if kind, ok := catalog.Lookup(m.GroupKind); ok {
		if c.Link = "/apis"; kind.Group == "" {
			c.Link = "/api"
		}
		if c.Link = path.Join(c.Link, kind.Group, kind.Version); kind.Namespaced {
			c.Link = path.Join(c.Link, "namespaces", m.Namespace)
		}
		c.Link = path.Join(c.Link, kind.Plural, m.Name)
	}
	return c
}

func errorOf(s selection, found membership.Result) verdict {
	var causes []string
	if s.unusable != nil && !errors.Is(s.unusable, membership.ErrEmptySelector) {
		causes = append(causes, s.unusable.Error())
	}
	if len(found.Forbidden) > 0 {
		causes = append(causes, membership.DescribeForbidden(found.Forbidden))
	}
	if len(found.Unavailable)+len(s.broken) > 0 {
		causes = append(causes, membership.DescribeUnavailable(found.Unavailable, s.broken...))
	}
	if len(causes) == 0 {
		return no("NoError", "")
	}
	return yes("ErrorSeen", strings.Join(causes, "; "))
}

func kindsResolved(s selection, found membership.Result) verdict {
	reason, causes := "AccessDenied", []string{}
	if len(s.unresolved) > 0 {
		reason, causes = "UnresolvedKinds", []string{message.Join(s.unresolved, "; ", 50)}
	}
	for _, denial := range found.Denials {
		causes = append(causes, denial.String())
	}
	if len(causes) == 0 {
		return yes("KindsResolved", "")
	}
	return no(reason, "left out: "+strings.Join(causes, "; "))
}

// markAdopted says whether references are as the spec asks. Without addOwnerRef it speaks only if one cannot be removed.
func markAdopted(s selection, p *plan, failure error) {
	v := adoptionOf(s, p, failure)
	if v != (verdict{}) {
		mark(&s.app.Status, conditionAdopted, v)
		return
	}
	s.app.Status.Conditions = slices.DeleteFunc(s.app.Status.Conditions, func(c v1beta1.Condition) bool { return c.Type == conditionAdopted })
}

func adoptionOf(s selection, p *plan, failure error) verdict {
	switch {
	case failure != nil:
		return no("PatchFailed", membership.Clip(failure.Error()))
	case len(p.unpatchable) > 0:
		return no("ControllerForbidden", fmt.Sprintf("references are unchanged, since the controller may not patch %s: "+
			"bind it to the ClusterRole trimtab-owner-references", membership.Some(p.unpatchable, ", ")))
	case len(p.held) > 0:
		return no("ReleaseHeld", fmt.Sprintf("still owns %s, whose other owners are going: "+
			"the garbage collector would delete what is released now", membership.Some(p.held, ", ")))
	case !s.app.Spec.AddOwnerRef:
		return verdict{}
	case s.unusable != nil:
		return no(membership.SelectorReason(s.unusable), "nothing is adopted without a usable selector")
	case len(p.denied) > 0:
		return no("AdoptionNotAllowed", fmt.Sprintf("ServiceAccount %s/%s may not delete %s, so they are not adopted and existing references stay: "+
			"grant it delete, or list the namespace in --adopt-namespaces", s.app.Namespace, serviceAccount, membership.Some(p.denied, ", ")))
	}
	var notes, healthOnly []string
	for _, kind := range s.kinds {
		if !s.adoptable[kind.GroupKind()] {
			healthOnly = append(healthOnly, kind.Kind)
		}
	}
	if len(healthOnly) > 0 {
		notes = append(notes, "not adopted, for their scope or the spelling of their entry: "+membership.Some(healthOnly, ", "))
	}
	if len(p.unwatchable) > 0 {
		notes = append(notes, "old references may remain, since "+membership.DescribeForbidden(p.unwatchable))
	}
	return yes("Adopted", strings.Join(notes, "; "))
}

// mark sets a condition, and moves its times only if it has changed.
func mark(status *v1beta1.ApplicationStatus, name v1beta1.ConditionType, v verdict) {
	i := slices.IndexFunc(status.Conditions, func(c v1beta1.Condition) bool { return c.Type == name })
	if i < 0 {
		i, status.Conditions = len(status.Conditions), append(status.Conditions, v1beta1.Condition{Type: name})
	}
	c, now := &status.Conditions[i], metav1.Now().Rfc3339Copy()
	if c.Status != v.status {
		c.LastTransitionTime = now
	}
	if v != (verdict{c.Status, c.Reason, c.Message}) {
		c.Status, c.Reason, c.Message, c.LastUpdateTime = v.status, v.reason, v.message, now
	}
}
