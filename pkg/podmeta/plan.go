package podmeta

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// Plan is what to do about one pod.
type Plan struct {
	// Skip says why the pod is left alone. If it is set, nothing else is.
	Skip   string
	Values Values
	// Proposed is what [ModeEnforce] writes, given in [ModeReport] too.
	Proposed Changes
	// Write is what the caller writes: Proposed in ModeEnforce, else nothing.
	Write Changes
	// Withheld are the missing keys that cannot safely be filled in.
	Withheld []Withheld
	// Warnings are for the pod's author: conflicts and, with the
	// warnLegacyLabels setting, legacy labels.
	Warnings []string
}

// Withheld is a key that stays missing, and why.
type Withheld struct {
	Rule   string
	Key    Source
	Reason Reason
}

// Reason is why a key is withheld. It is fit to be a metric's label.
type Reason string

// The reasons to withhold a key.
const (
	// ReasonIllegalLabel means that the value is no legal label value.
	ReasonIllegalLabel Reason = "IllegalLabelValue"
	// ReasonAnnotationsFull means that the annotations would pass 256 KiB.
	ReasonAnnotationsFull Reason = "AnnotationsFull"
	// ReasonLeavesSelector means that the pod's controller would lose it.
	ReasonLeavesSelector Reason = "LeavesSelector"
	// ReasonSelectorUnknown means that [Input.Selector] is needed to decide. A
	// caller can plan without it, and look it up only on seeing this.
	ReasonSelectorUnknown Reason = "SelectorUnknown"
)

// Admit plans for a pod that is being created.
func (p *Policy) Admit(in Input) Plan {
	if skip := p.skip(in); skip != "" {
		return Plan{Skip: skip}
	}
	plan := p.plan(in, func(r rule, v Value, _ Source) bool {
		return !r.schedulerOwned || v.Source.Origin != OriginGenerated
	})
	if schedulerOf(in.Pod) == corev1.DefaultSchedulerName && in.Pod.Spec.NodeName == "" && !runsScheduler(in.Pod, p.settings.SetSchedulerName) {
		plan.Proposed.SchedulerName = p.settings.SetSchedulerName
	}
	return p.decide(plan)
}

// Backfill plans for a pod that exists. A scheduler may be tracking it, so only
// values that the pod already carries are copied, and to labels only with the
// backfillLabels setting. Write with the pod's resourceVersion as a
// precondition, since a key that is missing now may be set by then.
func (p *Policy) Backfill(in Input) Plan {
	switch skip := p.skip(in); {
	case skip != "":
		return Plan{Skip: skip}
	case in.Pod.DeletionTimestamp != nil:
		return Plan{Skip: "the pod is terminating"}
	case in.Pod.Status.Phase == corev1.PodSucceeded || in.Pod.Status.Phase == corev1.PodFailed:
		return Plan{Skip: "the pod has finished"}
	}
	return p.decide(p.plan(in, func(_ rule, v Value, key Source) bool {
		return v.Source.onPod() && (key.Origin != OriginLabel || p.settings.BackfillLabels)
	}))
}

func (p *Policy) decide(plan Plan) Plan {
	if p.Mode() == ModeEnforce {
		plan.Write = plan.Proposed
	}
	return plan
}

func (p *Policy) plan(in Input, wanted func(r rule, v Value, key Source) bool) Plan {
	plan := Plan{Values: p.Resolve(in)}
	room := apivalidation.TotalAnnotationSizeLimitB - in.TrimmedAnnotationBytes
	for key, value := range in.Pod.Annotations {
		room -= len(key) + len(value)
	}
	for i, r := range p.rules {
		v := plan.Values[i]
		plan.Warnings = append(plan.Warnings, p.warnings(r, v)...)
		text := r.textToWrite(in, v)
		for _, k := range r.Fill {
			key := k.source()
			if _, present := in.lookup(&in.Pod.ObjectMeta, key); present || text == "" || !wanted(r, v, key) {
				continue
			}
			var reason Reason
			switch size := len(key.Key) + len(text); {
			case key.Origin == OriginLabel:
				if reason = in.refuseLabel(key.Key, text); reason == "" {
					plan.Proposed.Labels = added(plan.Proposed.Labels, map[string]string{key.Key: text})
				}
			case size > room:
				reason = ReasonAnnotationsFull
			default:
				room -= size
				plan.Proposed.Annotations = added(plan.Proposed.Annotations, map[string]string{key.Key: text})
			}
			if reason != "" {
				plan.Withheld = append(plan.Withheld, Withheld{Rule: r.Name, Key: key, Reason: reason})
			}
		}
	}
	return plan
}

// textToWrite copies YuniKorn's ID as it is written, before the UID is put in.
func (r rule) textToWrite(in Input, v Value) string {
	if r.schedulerOwned && v.Source.onPod() {
		text, _ := in.lookup(&in.Pod.ObjectMeta, v.Source)
		return text
	}
	return v.Value
}

func (p *Policy) warnings(r rule, v Value) []string {
	var warnings []string
	if len(v.Conflicts) > 0 {
		warnings = append(warnings, v.ConflictMessage())
	}
	if v.Legacy && p.settings.WarnLegacyLabels {
		warning := fmt.Sprintf("%s comes from the legacy %s", v.Rule, v.Source)
		if first := r.Sources[0]; !first.Legacy {
			warning += fmt.Sprintf("; %s is read first", first.source())
		}
		warnings = append(warnings, warning)
	}
	return warnings
}

// refuseLabel looks only at the selector's requirements on key, so the answer
// is the same for a pod whose other labels have been trimmed.
func (in Input) refuseLabel(key, value string) Reason {
	if !isLabelValue(value) {
		return ReasonIllegalLabel
	}
	if in.Selector == nil {
		if hasSelectingController(in.Pod) {
			return ReasonSelectorUnknown
		}
		return ""
	}
	requirements, _ := in.Selector.Requirements()
	for _, requirement := range requirements {
		if requirement.Key() == key && !requirement.Matches(labels.Set{key: value}) {
			return ReasonLeavesSelector
		}
	}
	return ""
}

var selectingKinds = []string{"apps/v1 ReplicaSet", "apps/v1 StatefulSet", "apps/v1 DaemonSet", "batch/v1 Job", "v1 ReplicationController"}

func hasSelectingController(pod *corev1.Pod) bool {
	ref := metav1.GetControllerOfNoCopy(pod)
	return ref != nil && slices.Contains(selectingKinds, ref.APIVersion+" "+ref.Kind)
}
