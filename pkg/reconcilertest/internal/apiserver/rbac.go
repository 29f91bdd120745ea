package apiserver

import (
	"fmt"
	"slices"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/authentication/user"
	rbacvalidation "k8s.io/component-helpers/auth/rbac/validation"
)

var (
	roles               = rbacv1.Resource("roles")
	clusterRoles        = rbacv1.Resource("clusterroles")
	roleBindings        = rbacv1.Resource("rolebindings")
	clusterRoleBindings = rbacv1.Resource("clusterrolebindings")

	clusterAdminRules = []rbacv1.PolicyRule{
		{Verbs: []string{"*"}, APIGroups: []string{"*"}, Resources: []string{"*"}},
		{Verbs: []string{"*"}, NonResourceURLs: []string{"*"}},
	}
	// everyonesRules are what a new cluster grants to every authenticated user.
	everyonesRules = []rbacv1.PolicyRule{
		{Verbs: []string{"create"}, APIGroups: []string{authorizationv1.GroupName}, Resources: []string{"selfsubjectaccessreviews", "selfsubjectrulesreviews"}},
		{Verbs: []string{"create"}, APIGroups: []string{authenticationv1.GroupName}, Resources: []string{"selfsubjectreviews"}},
		{Verbs: []string{"get"}, NonResourceURLs: []string{"/api", "/api/*", "/apis", "/apis/*", "/healthz", "/livez", "/readyz", "/openapi", "/openapi/*", "/version", "/version/"}},
	}
)

type access = authorizationv1.ResourceAttributes

func (s *Server) authorize(c *call, verb string) error {
	a := access{Verb: verb, Group: c.Resource.Group, Resource: c.Resource.Resource, Subresource: c.Subresource, Namespace: c.Namespace, Name: c.Name}
	if c.Resource.GroupResource() == namespaces && verb != "list" && verb != "watch" {
		a.Namespace = c.Name // a RoleBinding can grant permissions on its own Namespace
	}
	return s.require(c.user, a)
}

func resourceName(a access) string { return strings.TrimSuffix(a.Resource+"/"+a.Subresource, "/") }

func (s *Server) require(u authenticationv1.UserInfo, a access) error {
	allowed, note := s.allows(u, a.Namespace, ruleFor(a))
	if allowed {
		return nil
	}
	scope := "at the cluster scope"
	if a.Namespace != "" {
		scope = fmt.Sprintf("in the namespace %q", a.Namespace)
	}
	if note != "" {
		scope += ": " + note
	}
	return apierrors.NewForbidden(schema.GroupResource{Group: a.Group, Resource: a.Resource}, a.Name,
		fmt.Errorf("User %q cannot %s resource %q in API group %q %s", u.Username, a.Verb, resourceName(a), a.Group, scope)) //nolint:staticcheck // kube-apiserver's wording
}

func ruleFor(a access) rbacv1.PolicyRule {
	rule := rbacv1.PolicyRule{Verbs: []string{a.Verb}, APIGroups: []string{a.Group}, Resources: []string{resourceName(a)}}
	if a.Name != "" {
		rule.ResourceNames = []string{a.Name}
	}
	return rule
}

// Allows reports whether a ServiceAccount holds a rule in a namespace, or with "" everywhere.
func (s *Server) Allows(accountNamespace, account, namespace string, rule rbacv1.PolicyRule) bool {
	allowed, _ := s.allows(authenticationv1.UserInfo{
		Username: ServiceAccountUser(accountNamespace, account), Groups: append(serviceaccount.MakeGroupNames(accountNamespace), "system:authenticated"),
	}, namespace, rule)
	return allowed
}

// allows reports whether u holds all of wanted in a namespace, or with "" everywhere. The note names missing roles.
func (s *Server) allows(u authenticationv1.UserInfo, namespace string, wanted ...rbacv1.PolicyRule) (allowed bool, note string) {
	if slices.Contains(u.Groups, user.SystemPrivilegedGroup) {
		return true, ""
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	var held []rbacv1.PolicyRule
	if slices.Contains(u.Groups, user.AllAuthenticated) {
		held = slices.Clone(everyonesRules)
	}
	var missing []string
	for _, e := range s.entries(func(k key) bool {
		return k.GroupResource == clusterRoleBindings || k.GroupResource == roleBindings && k.namespace == namespace
	}) {
		binding := e.policy()
		if !slices.ContainsFunc(binding.Subjects, func(subject rbacv1.Subject) bool { return isSubject(u, subject, e.key.namespace) }) {
			continue
		}
		rules, found := s.rulesOf(binding.RoleRef, namespace)
		if held = append(held, rules...); !found {
			missing = append(missing, fmt.Sprintf("RBAC: %s %q not found", binding.RoleRef.Kind, binding.RoleRef.Name))
		}
	}
	allowed, _ = rbacvalidation.Covers(held, wanted)
	return allowed, strings.Join(missing, ", ")
}

// policy is the content of any of the four RBAC kinds.
type policy struct {
	Rules           []rbacv1.PolicyRule     `json:"rules"`
	AggregationRule *rbacv1.AggregationRule `json:"aggregationRule"`
	Subjects        []rbacv1.Subject        `json:"subjects"`
	RoleRef         rbacv1.RoleRef          `json:"roleRef"`
}

func isSubject(u authenticationv1.UserInfo, subject rbacv1.Subject, bindingNamespace string) bool {
	switch subject.Kind {
	case rbacv1.GroupKind:
		return slices.Contains(u.Groups, subject.Name)
	case rbacv1.ServiceAccountKind:
		orDefault(&subject.Namespace, bindingNamespace)
		return u.Username == ServiceAccountUser(subject.Namespace, subject.Name)
	}
	return subject.Kind == rbacv1.UserKind && u.Username == subject.Name
}

// rulesOf returns a role's rules, following aggregation. The caller holds the lock.
func (s *Server) rulesOf(ref rbacv1.RoleRef, namespace string) (rules []rbacv1.PolicyRule, found bool) {
	k := key{GroupResource: clusterRoles, name: ref.Name}
	if ref.Kind == "Role" {
		k.GroupResource, k.namespace = roles, namespace
	}
	if s.find(k) == nil {
		if k.GroupResource == clusterRoles && k.name == "cluster-admin" {
			return clusterAdminRules, true
		}
		return nil, false
	}
	reached := []*entry{s.find(k)}
	for i := 0; i < len(reached); i++ {
		role := reached[i].policy()
		if role.AggregationRule == nil {
			rules = append(rules, role.Rules...)
			continue
		}
		for _, term := range role.AggregationRule.ClusterRoleSelectors {
			selector, err := metav1.LabelSelectorAsSelector(&term)
			for _, e := range s.objects[clusterRoles] {
				if err == nil && selector.Matches(e.labels) && !slices.Contains(reached, e) {
					reached = append(reached, e)
				}
			}
		}
	}
	return rules, true
}
