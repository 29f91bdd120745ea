package podmeta

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/util/validation"
)

// maxListed keeps a Coverage small enough for a webhook configuration, whatever the policy holds.
const maxListed = 256

// Coverage describes the namespaces that a policy covers, in terms that a webhook can be registered with. Every covered
// namespace passes all three fields. A few others may too: it leaves out an excludeNamespaceSelector with several
// requirements, the operators < and >, and lists of over 256 items.
type Coverage struct {
	// Selector selects Namespaces by their labels, which include their names.
	Selector metav1.LabelSelector
	// Include and Exclude are regular expressions that the name must and must not match. Either may be empty, for none.
	Include, Exclude string
}

// Coverage does not depend on the mode.
func (p *Policy) Coverage() (c Coverage) {
	require := func(key string, operator metav1.LabelSelectorOperator, values []string) {
		if operator != "" && len(values) <= maxListed {
			c.Selector.MatchExpressions = append(c.Selector.MatchExpressions,
				metav1.LabelSelectorRequirement{Key: key, Operator: operator, Values: sortedSet(values)})
		}
	}
	include, exclude := p.settings.IncludeNamespaces, p.settings.ExcludeNamespaces
	system := slices.DeleteFunc([]string{metav1.NamespaceSystem, p.systemNamespace}, func(name string) bool {
		return !isName(name) || slices.Contains(include, name)
	})
	if len(system) > 0 {
		require(corev1.LabelMetadataName, metav1.LabelSelectorOpNotIn, system)
	}
	if len(include) > 0 && !slices.ContainsFunc(include, isPattern) {
		require(corev1.LabelMetadataName, metav1.LabelSelectorOpIn, include)
	} else {
		c.Include = regexpOf(include)
	}
	if names := slices.DeleteFunc(slices.Clone(exclude), isPattern); len(names) > 0 {
		require(corev1.LabelMetadataName, metav1.LabelSelectorOpNotIn, names)
	}
	c.Exclude = regexpOf(slices.DeleteFunc(slices.Clone(exclude), isName))

	if included := requirementsOf(p.include); len(included) <= maxListed {
		for _, r := range included {
			require(r.Key(), operators[r.Operator()].same, r.ValuesUnsorted())
		}
	}
	if excluded := requirementsOf(p.exclude); len(excluded) == 1 {
		require(excluded[0].Key(), operators[excluded[0].Operator()].negated, excluded[0].ValuesUnsorted())
	}
	return c
}

var operators = map[selection.Operator]struct{ same, negated metav1.LabelSelectorOperator }{
	selection.In:           {metav1.LabelSelectorOpIn, metav1.LabelSelectorOpNotIn},
	selection.Equals:       {metav1.LabelSelectorOpIn, metav1.LabelSelectorOpNotIn},
	selection.DoubleEquals: {metav1.LabelSelectorOpIn, metav1.LabelSelectorOpNotIn},
	selection.NotIn:        {metav1.LabelSelectorOpNotIn, metav1.LabelSelectorOpIn},
	selection.NotEquals:    {metav1.LabelSelectorOpNotIn, metav1.LabelSelectorOpIn},
	selection.Exists:       {metav1.LabelSelectorOpExists, metav1.LabelSelectorOpDoesNotExist},
	selection.DoesNotExist: {metav1.LabelSelectorOpDoesNotExist, metav1.LabelSelectorOpExists},
}

func requirementsOf(selector labels.Selector) (all labels.Requirements) {
	if selector != nil {
		all, _ = selector.Requirements()
	}
	return all
}

func isName(item string) bool    { return len(validation.IsDNS1123Label(item)) == 0 }
func isPattern(item string) bool { return !isName(item) }

// regexpOf needs no quoting: Parse admits only letters, digits, '-' and the wildcards.
func regexpOf(patterns []string) string {
	all := strings.Join(patterns, "|")
	if all == "" || len(patterns) > maxListed || len(all) > maxListed*validation.DNS1123LabelMaxLength {
		return ""
	}
	return "^(" + strings.NewReplacer("*", ".*", "?", ".").Replace(all) + ")$"
}

// FilledLabels returns, sorted, the pod labels that the rules fill in.
func (p *Policy) FilledLabels() (keys []string) {
	for _, r := range p.rules {
		for _, k := range r.Fill {
			if s := k.source(); s.Origin == OriginLabel {
				keys = append(keys, s.Key)
			}
		}
	}
	return sortedSet(keys)
}
