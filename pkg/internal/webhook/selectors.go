package webhook

import (
	"encoding/json"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Managed clusters such as AKS add expressions to every webhook's namespaceSelector, and put them back if they are
// removed. To tell those from ones that an earlier version of the program wrote, a writer records its own.
const expressionsAnnotation = "trimtab.dev/namespace-expressions"

// expressions are those of namespace selectors, by the name of the entry.
type expressions map[string][]metav1.LabelSelectorRequirement

func expressionsOf(entries []entry) expressions {
	all := expressions{}
	for _, e := range entries {
		if e.NamespaceSelector != nil && len(e.NamespaceSelector.MatchExpressions) > 0 {
			all[e.Name] = e.NamespaceSelector.MatchExpressions
		}
	}
	return all
}

func (all expressions) has(name string, expression metav1.LabelSelectorRequirement) bool {
	return slices.ContainsFunc(all[name], func(other metav1.LabelSelectorRequirement) bool {
		return equality.Semantic.DeepEqual(expression, other)
	})
}

func (all expressions) record(meta *metav1.ObjectMeta) {
	if len(all) == 0 {
		delete(meta.Annotations, expressionsAnnotation)
		return
	}
	data, _ := json.Marshal(all) // Strings always encode.
	metav1.SetMetaDataAnnotation(meta, expressionsAnnotation, string(data))
}

// splitForeign returns live's entries without the expressions that no replica wrote and this one does not want, and
// those expressions.
func splitForeign(live configuration, want []entry) (own []entry, foreign expressions) {
	if digest(live.entries) == live.meta.Annotations[digestAnnotation] {
		return live.entries, nil
	}
	var recorded expressions
	_ = json.Unmarshal([]byte(live.meta.Annotations[expressionsAnnotation]), &recorded) // With no record, none is ours.
	wanted := expressionsOf(want)
	own, foreign = slices.Clone(live.entries), expressions{}
	for i, e := range own {
		if e.NamespaceSelector == nil {
			continue
		}
		selector := &metav1.LabelSelector{MatchLabels: e.NamespaceSelector.MatchLabels}
		for _, expression := range e.NamespaceSelector.MatchExpressions {
			if recorded.has(e.Name, expression) || wanted.has(e.Name, expression) {
				selector.MatchExpressions = append(selector.MatchExpressions, expression)
			} else {
				foreign[e.Name] = append(foreign[e.Name], expression)
			}
		}
		own[i].NamespaceSelector = selector
	}
	return own, foreign
}

func withExpressions(entries []entry, more expressions) []entry {
	entries = slices.Clone(entries)
	for i, e := range entries {
		if len(more[e.Name]) > 0 {
			selector := e.NamespaceSelector.DeepCopy()
			selector.MatchExpressions = append(selector.MatchExpressions, more[e.Name]...)
			entries[i].NamespaceSelector = selector
		}
	}
	return entries
}
