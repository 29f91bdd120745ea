package convert

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"

	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
)

// labelSelector returns nil for a selector that is missing or empty. A field of one that is not understood would
// widen it, so leftovers get the given severity.
func labelSelector(n node, leftovers Severity) *v1alpha1.Selector {
	selector := matching(n.get("matchLabels").textMap())
	for _, item := range n.get("matchExpressions").items() {
		selector.MatchExpressions = append(selector.MatchExpressions, v1alpha1.Requirement{
			Key: item.get("key").required(), Operator: metav1.LabelSelectorOperator(item.get("operator").required()),
			Values: labelValues(item.get("values").texts()),
		})
	}
	n.sweep(leftovers)
	return checked(selector, n)
}

func checked(selector *v1alpha1.Selector, at node) *v1alpha1.Selector {
	var faults []string
	for _, err := range metavalidation.ValidateLabelSelector(selector.LabelSelector(), metavalidation.LabelSelectorValidationOptions{}, nil) {
		faults = append(faults, err.ErrorBody())
	}
	if len(faults) > 0 {
		at.report(Refused, "is not a valid selector: %s", slices.Min(faults))
	}
	if len(selector.MatchLabels)+len(selector.MatchExpressions) == 0 {
		return nil
	}
	return selector
}

func matching(labels map[string]string) *v1alpha1.Selector {
	selector := &v1alpha1.Selector{MatchLabels: map[string]v1alpha1.LabelValue{}}
	for key, value := range labels {
		selector.MatchLabels[key] = v1alpha1.LabelValue(value)
	}
	return selector
}

func targetsNamed(targets ...string) *v1alpha1.Selector {
	if len(targets) == 1 {
		return matching(map[string]string{v1alpha1.TargetNameLabel: targets[0]})
	}
	return &v1alpha1.Selector{MatchExpressions: []v1alpha1.Requirement{
		{Key: v1alpha1.TargetNameLabel, Operator: metav1.LabelSelectorOpIn, Values: labelValues(targets)},
	}}
}

func labelValues(values []string) []v1alpha1.LabelValue {
	var out []v1alpha1.LabelValue
	for _, value := range values {
		out = append(out, v1alpha1.LabelValue(value))
	}
	return out
}
