package podmeta

import (
	"fmt"
	"slices"
	"strings"

	"github.com/trimtab-dev/trimtab/pkg/admission"
	"github.com/trimtab-dev/trimtab/pkg/podmeta"
)

const kueuePrefix = "kueue.x-k8s.io/"

// selectionOf says which pods the API server is to send. It does not select by schedulerNames: a later webhook may set
// a pod's scheduler, and only the webhooks that were called the first time are called again.
func selectionOf(policy *podmeta.Policy) admission.Selection {
	if policy.Mode() == podmeta.ModeOff {
		return admission.Selection{None: true}
	}
	coverage := policy.Coverage()
	var conditions []string
	if coverage.Include != "" {
		conditions = append(conditions, fmt.Sprintf("request.namespace.matches(%q)", coverage.Include))
	}
	if coverage.Exclude != "" {
		conditions = append(conditions, fmt.Sprintf("!request.namespace.matches(%q)", coverage.Exclude))
	}
	return admission.Selection{
		NamespaceSelector: coverage.Selector,
		MatchCondition:    strings.Join(conditions, " && "),
		// Kueue's webhook is called once, and gates only a pod that has its label by then. No other policy goes first, since
		// its defaults would take the place of the values that other webhooks set.
		First: policy.Mode() == podmeta.ModeEnforce &&
			slices.ContainsFunc(policy.FilledLabels(), func(key string) bool { return strings.HasPrefix(key, kueuePrefix) }),
	}
}
