package webhook

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Rule selects requests by their operation and resource.
type Rule = registrationv1.RuleWithOperations

// ResolveRules returns all the rules to register, with every default spelled out. It leaves out a kind for which
// resourceOf returns "".
func (h *Hook) ResolveRules(resourceOf func(schema.GroupVersionKind) string) []Rule {
	rules := slices.Concat(h.Rules, h.Dynamic.rules())
	for _, kind := range h.Kinds {
		resource := resourceOf(kind)
		if resource == "" {
			continue
		}
		var resources []string
		if !h.OnlySubresources {
			resources = append(resources, resource)
		}
		for _, name := range h.Subresources {
			resources = append(resources, resource+"/"+name)
		}
		rules = append(rules, Rule{Rule: registrationv1.Rule{APIGroups: []string{kind.Group}, APIVersions: []string{kind.Version}, Resources: resources}})
	}
	for i := range rules {
		rule := &rules[i]
		rule.Scope = cmp.Or(rule.Scope, new(registrationv1.AllScopes))
		if len(rule.Operations) > 0 {
			continue
		}
		for _, op := range h.operations() {
			rule.Operations = append(rule.Operations, registrationv1.OperationType(op))
		}
	}
	return rules
}

// MatchesRules reports whether one of the rules that [Hook.ResolveRules] gave selects a request.
func MatchesRules(rules []Rule, req *admissionv1.AdmissionRequest) bool {
	scope := registrationv1.NamespacedScope
	if req.Namespace == "" || isNamespace(req) {
		scope = registrationv1.ClusterScope
	}
	return slices.ContainsFunc(rules, func(rule Rule) bool {
		return names(rule.Operations, registrationv1.OperationType(req.Operation)) &&
			names(rule.APIGroups, req.Resource.Group) && names(rule.APIVersions, req.Resource.Version) &&
			names([]registrationv1.ScopeType{*rule.Scope}, scope) &&
			slices.ContainsFunc(rule.Resources, func(pattern string) bool {
				resource, subresource, _ := strings.Cut(pattern, "/")
				return names([]string{resource}, req.Resource.Resource) && names([]string{subresource}, req.SubResource)
			})
	})
}

// names reports whether list has the value, or the wildcard.
func names[S ~string](list []S, value S) bool {
	return slices.Contains(list, value) || slices.Contains(list, "*")
}

func isNamespace(req *admissionv1.AdmissionRequest) bool {
	return req.Resource.Group == "" && req.Resource.Resource == "namespaces"
}

// MatchesSelectors reports whether the hook's selectors take a request, given the labels of its namespace.
func (h *Hook) MatchesSelectors(req *admissionv1.AdmissionRequest, namespaceLabels map[string]string) bool {
	if h.NamespaceSelector == nil && h.ObjectSelector == nil {
		return true
	}
	objectLabels := labelsOf(req.Object.Raw, req.OldObject.Raw)
	if isNamespace(req) {
		// A Namespace is selected by its own labels.
		if len(objectLabels) > 0 && !selects(h.NamespaceSelector, objectLabels[0]) {
			return false
		}
	} else if req.Namespace != "" && !selects(h.NamespaceSelector, namespaceLabels) {
		return false
	}
	return h.ObjectSelector == nil ||
		slices.ContainsFunc(objectLabels, func(set labels.Set) bool { return selects(h.ObjectSelector, set) })
}

// labelsOf returns the labels of each object that is present.
func labelsOf(objects ...[]byte) []labels.Set {
	var sets []labels.Set
	for _, raw := range objects {
		var object *metav1.PartialObjectMetadata
		if json.Unmarshal(raw, &object) == nil && object != nil {
			sets = append(sets, object.Labels)
		}
	}
	return sets
}

func selects(selector *metav1.LabelSelector, set labels.Set) bool {
	if selector == nil {
		return true
	}
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	return err == nil && parsed.Matches(set)
}
