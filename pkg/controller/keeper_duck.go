package controller

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"knative.dev/pkg/apis"
	duckv1 "knative.dev/pkg/apis/duck/v1"

	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
)

// duckKeeper keeps Knative's duck status.
type duckKeeper struct{}

func (duckKeeper) before(obj kube.Object) {
	shaped := obj.(duckv1.KRShaped)
	status, set := shaped.GetStatus(), shaped.GetConditionSet()
	manager := set.Manage(status)
	manager.InitializeConditions()
	if status.ObservedGeneration != obj.GetGeneration() {
		manager.MarkUnknown(set.GetTopLevelConditionType(), reconcilingReason, reconcilingText)
	}
}

func (duckKeeper) after(cached, obj kube.Object, o outcome) {
	shaped := obj.(duckv1.KRShaped)
	status, was := shaped.GetStatus(), cached.(duckv1.KRShaped).GetStatus().Conditions
	status.ObservedGeneration = obj.GetGeneration()
	topType := shaped.GetConditionSet().GetTopLevelConditionType()
	for i := range status.Conditions {
		c := &status.Conditions[i]
		if c.Type == topType {
			settled := o.settle(top{string(c.Status), c.Reason, c.Message})
			c.Status, c.Reason, c.Message = corev1.ConditionStatus(settled.status), settled.reason, settled.message
		}
		if j := slices.IndexFunc(was, func(old apis.Condition) bool { return old.Type == c.Type }); j >= 0 && was[j].Status == c.Status {
			c.LastTransitionTime = was[j].LastTransitionTime
		} else {
			c.LastTransitionTime = apis.VolatileTime{Inner: metav1.Now()}
		}
	}
}
