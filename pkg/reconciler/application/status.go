package application

import (
	"errors"
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-dev/trimtab/internal/app/membership"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
)

const (
	reasonNoMembers     = "NoMembers"
	reasonNoBindings    = "NoBindings"
	reasonDenied        = "AccessDenied"
	reasonForbidden     = "ControllerForbidden"
	reasonUnavailable   = "APIUnavailable"
	reasonNotServed     = "KindNotServed"
	reasonClusterScoped = "KindClusterScoped"
	reasonKindsLeftOut  = "KindsLeftOut"
)

// gap is something that could not be looked at. It blocks readiness if the spec asks for it by name.
type gap struct {
	reason, message string
	blocks          bool
}

// gapsOf weighs what a query could not look at. Inferred kinds are those that can be listed: the role "view" lacks
// Secrets, and somebody else's API may be down, and neither should fail an Application that never named them.
func gapsOf(spec *v1alpha1.ApplicationSpec, catalog *membership.Catalog, found membership.Result) []gap {
	named := len(spec.Kinds) > 0
	var gaps []gap
	for _, denial := range found.Denials {
		gaps = append(gaps, gap{reasonDenied, denial.String(), named || denial.Total})
	}
	if len(found.Forbidden) > 0 {
		gaps = append(gaps, gap{reasonForbidden, membership.DescribeForbidden(found.Forbidden) + ", or narrow spec.kinds", true})
	}
	if len(found.Unavailable) > 0 {
		gaps = append(gaps, gap{reasonUnavailable, membership.DescribeUnavailable(found.Unavailable), named})
	}
	if len(catalog.Broken) > 0 && !named {
		gaps = append(gaps, gap{reasonUnavailable, membership.DescribeUnavailable(nil, catalog.Broken...), false})
	}
	return gaps
}

func markMembers(app *v1alpha1.Application, found findings) {
	membership.SetStatus(&app.Status, found.members)
	conditions, makes := app.Status.Manage(), len(app.Spec.Components) > 0
	bound := slices.ContainsFunc(found.members, func(m membership.Member) bool { return m.GroupKind == bindingKind })
	switch unready, description := membership.Unready(found.members); {
	case found.unusable != nil && (!makes || !errors.Is(found.unusable, membership.ErrEmptySelector)):
		conditions.MarkFalse(v1alpha1.ConditionMembersReady, membership.SelectorReason(found.unusable), "%s", found.unusable)
	case unready > 0:
		conditions.MarkFalse(v1alpha1.ConditionMembersReady, membership.ReasonMembersNotReady, "%s", description)
	case makes && app.Spec.BindingsOnly && !bound:
		conditions.MarkFalse(v1alpha1.ConditionMembersReady, reasonNoBindings, "spec.bindingsOnly is set, and no ApplicationBinding names the Application")
	case len(found.members) == 0 && !makes:
		conditions.MarkFalse(v1alpha1.ConditionMembersReady, reasonNoMembers, "nothing matches the selector %s", membership.Clip(found.selector.String()))
	case len(found.members) == 0 && app.Status.CurrentRevision == "":
		conditions.MarkFalse(v1alpha1.ConditionMembersReady, reasonNoMembers, "the components have made nothing yet")
	default:
		conditions.MarkTrue(v1alpha1.ConditionMembersReady)
	}
}

// markVisible comes last, so that Ready gives a blocking gap as its reason rather than the members that it hides.
func markVisible(status *v1alpha1.ApplicationStatus, gaps []gap) {
	blocking := slices.DeleteFunc(slices.Clone(gaps), func(g gap) bool { return !g.blocks })
	switch {
	case len(blocking) > 0:
		status.Manage().MarkFalse(v1alpha1.ConditionMembersVisible, blocking[0].reason, "%s", describe(blocking))
	case len(gaps) > 0:
		status.Manage().MarkTrueWithReason(v1alpha1.ConditionMembersVisible, reasonKindsLeftOut, "%s", describe(gaps))
	default:
		status.Manage().MarkTrue(v1alpha1.ConditionMembersVisible)
	}
}

func describe(gaps []gap) string {
	messages := make([]string, len(gaps))
	for i, g := range gaps {
		messages[i] = g.message
	}
	return membership.Some(slices.Compact(messages), "; ")
}

// matters is false for an update that only retells the members' health, which no reconcile acts on. That is the echo of
// most status writes, and would double the cost of a member's event.
func matters(before, after *v1alpha1.Application) bool {
	acted := func(app *v1alpha1.Application) (metav1.ObjectMeta, v1alpha1.ApplicationStatus) {
		meta, status := app.ObjectMeta, *app.Status.DeepCopy()
		meta.ResourceVersion, status.ComponentsReady, status.ReadyMemberCount, status.Members = "", "", 0, nil
		for i := range status.Conditions {
			status.Conditions[i].Message = ""
		}
		for i := range status.Clusters {
			status.Clusters[i].Message, status.Clusters[i].Components = "", nil
		}
		return meta, status
	}
	oldMeta, oldStatus := acted(before)
	newMeta, newStatus := acted(after)
	return !reflect.DeepEqual(oldMeta, newMeta) || !reflect.DeepEqual(oldStatus, newStatus)
}
