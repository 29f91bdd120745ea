package render

import (
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
)

// InvalidName is an object whose name its kind does not allow.
const InvalidName Reason = "InvalidName"

// MaxCronJobName leaves room for the suffix of a CronJob's Jobs.
const MaxCronJobName = 52

// nameRules are those that are stricter than an instance name's, which is a DNS-1123 label.
var nameRules = map[schema.GroupKind]func(name string) []string{
	{Kind: "Service"}:                 validation.IsDNS1035Label,
	{Group: "batch", Kind: "Job"}:     atMost(validation.LabelValueMaxLength),
	{Group: "batch", Kind: "CronJob"}: atMost(MaxCronJobName),
	// The server accepts more, and then cannot create the pods, whose revision label is the name and a hash.
	{Group: "apps", Kind: "StatefulSet"}: atMost(52),
}

func atMost(limit int) func(string) []string {
	return func(name string) []string {
		if len(name) > limit {
			return []string{validation.MaxLenError(limit)}
		}
		return nil
	}
}

// CheckNames refuses the first of a component's objects whose name its kind does not allow.
//
// It is for lint and admission. The controller does not ask, since some clusters and some hashes let such an object
// work, and one that does must stay.
func CheckNames(component string, objects []Object) error {
	for _, o := range objects {
		kind, name := o.Manifest.GroupVersionKind().GroupKind(), o.Manifest.GetName()
		if rule := nameRules[kind]; rule != nil {
			if problems := rule(name); len(problems) > 0 {
				return Errorf(InvalidName, "component %q: invalid name %q for a %s: %s; if the name is generated, give the component an instanceName",
					component, name, kind.Kind, problems[0])
			}
		}
	}
	return nil
}

// RiskyName reports whether an instance name may give names that [CheckNames] refuses, with room for a template's suffix.
func RiskyName(instance string) bool {
	return len(instance) > 32 || len(validation.IsDNS1035Label(instance)) > 0
}
