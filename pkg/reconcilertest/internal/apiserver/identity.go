package apiserver

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/authentication/user"
)

// authenticate works out who a call acts as, checking any impersonation against the client's own permissions.
func (s *Server) authenticate(c *call) error {
	c.user = authenticationv1.UserInfo{Username: "admin", Groups: []string{user.SystemPrivilegedGroup, user.AllAuthenticated}}
	if c.client.User != "" {
		c.user = authenticationv1.UserInfo{Username: c.client.User, Groups: slices.Concat(c.client.Groups, impliedGroups(c.client.User), []string{user.AllAuthenticated})}
	}
	as, needs := impersonation(c.http.Header)
	if len(needs) == 0 {
		return nil
	}
	if as.Username == "" {
		return apierrors.NewBadRequest("groups, a UID or extras were impersonated without a user")
	}
	for _, need := range needs {
		need.Verb = "impersonate"
		if err := s.require(c.user, need); err != nil {
			return err
		}
	}
	if len(as.Groups) == 0 {
		as.Groups = impliedGroups(as.Username)
	}
	if !slices.Contains(as.Groups, user.AllAuthenticated) {
		as.Groups = append(as.Groups, user.AllAuthenticated)
	}
	c.user = as
	return nil
}

func impliedGroups(username string) []string {
	if namespace, _, err := serviceaccount.SplitUsername(username); err == nil {
		return serviceaccount.MakeGroupNames(namespace)
	}
	return nil
}

// impersonation returns the user that the headers ask for, and what the requester must be allowed to impersonate.
func impersonation(h http.Header) (as authenticationv1.UserInfo, needs []access) {
	as.Username, as.UID = h.Get(authenticationv1.ImpersonateUserHeader), h.Get(authenticationv1.ImpersonateUIDHeader)
	if namespace, name, err := serviceaccount.SplitUsername(as.Username); err == nil {
		needs = append(needs, access{Resource: "serviceaccounts", Namespace: namespace, Name: name})
	} else if as.Username != "" {
		needs = append(needs, access{Resource: "users", Name: as.Username})
	}
	for _, group := range h.Values(authenticationv1.ImpersonateGroupHeader) {
		as.Groups, needs = append(as.Groups, group), append(needs, access{Resource: "groups", Name: group})
	}
	if as.UID != "" {
		needs = append(needs, access{Group: authenticationv1.GroupName, Resource: "uids", Name: as.UID})
	}
	for header, values := range h {
		extra, ok := strings.CutPrefix(header, authenticationv1.ImpersonateUserExtraHeaderPrefix)
		if !ok {
			continue
		}
		if unescaped, err := url.PathUnescape(extra); err == nil {
			extra = unescaped
		}
		if extra = strings.ToLower(extra); as.Extra == nil {
			as.Extra = map[string]authenticationv1.ExtraValue{}
		}
		as.Extra[extra] = values
		for _, value := range values {
			needs = append(needs, access{Group: authenticationv1.GroupName, Resource: "userextras", Subresource: extra, Name: value})
		}
	}
	return as, needs
}

// review answers a SelfSubjectReview or one of the three access reviews.
func (s *Server) review(c *call) (reply, error) {
	obj, err := c.decodeBody(c.res)
	if err != nil {
		return reply{}, err
	}
	if c.res.kind == "SelfSubjectReview" {
		obj.Object["status"] = authenticationv1.SelfSubjectReviewStatus{UserInfo: c.user}
		return jsonReply(http.StatusCreated, obj.Object)
	}
	spec, who := typedAs[authorizationv1.SubjectAccessReview](obj).Spec, c.user
	if c.res.kind != "SelfSubjectAccessReview" {
		who = authenticationv1.UserInfo{Username: spec.User, Groups: spec.Groups}
	}
	var status authorizationv1.SubjectAccessReviewStatus
	var problem string
	switch a, path := spec.ResourceAttributes, spec.NonResourceAttributes; {
	case (a == nil) == (path == nil):
		problem = "exactly one of nonResourceAttributes or resourceAttributes must be specified"
	case who.Username == "" && len(who.Groups) == 0:
		problem = "at least one of user or group must be specified"
	case c.Namespace != "" && (a == nil || a.Namespace != c.Namespace):
		problem = "resourceAttributes.namespace must match metadata.namespace"
	case a != nil:
		status.Allowed, status.Reason = s.allows(who, a.Namespace, ruleFor(*a))
	default:
		status.Allowed, status.Reason = s.allows(who, "", rbacv1.PolicyRule{Verbs: []string{path.Verb}, NonResourceURLs: []string{path.Path}})
	}
	if problem != "" {
		return reply{}, c.res.invalid(obj, field.ErrorList{field.Invalid(field.NewPath("spec"), field.OmitValueType{}, problem)})
	}
	obj.Object["status"] = status
	return jsonReply(http.StatusCreated, obj.Object)
}
