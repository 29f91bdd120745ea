package apiserver

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/utils/ptr"
)

// checkPrivileges refuses a write whose content needs more permissions than its verb does. On a create, old is nil.
func (s *Server) checkPrivileges(c *call, obj, old *object) error {
	if slices.Contains(c.user.Groups, user.SystemPrivilegedGroup) {
		return nil
	}
	if s.ownerPermissions {
		if err := s.checkOwnerPermissions(c, obj, old); err != nil {
			return err
		}
	}
	return s.checkEscalation(c, obj, old)
}

// checkOwnerPermissions is the OwnerReferencesPermissionEnforcement plugin, which the local cluster and OpenShift enable.
func (s *Server) checkOwnerPermissions(c *call, obj, old *object) error {
	var had []metav1.OwnerReference
	if old != nil {
		had = old.GetOwnerReferences()
	}
	owners := obj.GetOwnerReferences()
	if reflect.DeepEqual(owners, had) || c.Subresource == "status" && c.res.GroupResource() == pods {
		return nil
	}
	refuse := func(why string, cause error) error {
		return apierrors.NewForbidden(c.res.GroupResource(), obj.GetName(), fmt.Errorf("%s: %w", why, cause))
	}
	if old != nil {
		if err := s.authorize(c, "delete"); err != nil {
			return refuse("cannot set an ownerRef on a resource you can't delete", err)
		}
	}
	for _, ref := range owners {
		blocks := func(r metav1.OwnerReference) bool { return r.UID == ref.UID && ptr.Deref(r.BlockOwnerDeletion, false) }
		if !blocks(ref) || slices.ContainsFunc(had, blocks) {
			continue
		}
		err := errors.New("its kind is not served")
		if m, ok := s.Mapping(schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind)); ok {
			need := access{Verb: "update", Group: m.Resource.Group, Resource: m.Resource.Resource, Subresource: "finalizers", Name: ref.Name}
			if m.Namespaced {
				need.Namespace = c.Namespace
			}
			err = s.require(c.user, need)
		}
		if err != nil {
			return refuse("cannot set blockOwnerDeletion if an ownerReference refers to a resource you can't set finalizers on", err)
		}
	}
	return nil
}

// checkEscalation stops a user from granting permissions that the user lacks, short of the verbs escalate and bind.
func (s *Server) checkEscalation(c *call, obj, old *object) error {
	if c.res.Group != rbacv1.GroupName {
		return nil
	}
	if old != nil && reflect.DeepEqual(without(obj.Object, "metadata"), without(old.Object, "metadata")) &&
		reflect.DeepEqual(obj.GetLabels(), old.GetLabels()) && reflect.DeepEqual(obj.GetAnnotations(), old.GetAnnotations()) {
		return nil // only owners or finalizers change
	}
	p := typedAs[policy](obj)
	granted, exemption := p.Rules, access{Verb: "escalate", Group: rbacv1.GroupName, Resource: c.res.Resource, Namespace: c.Namespace, Name: c.Name}
	found := true
	if p.RoleRef.Kind != "" {
		exemption.Verb, exemption.Resource, exemption.Name = "bind", strings.ToLower(p.RoleRef.Kind)+"s", p.RoleRef.Name
		s.mu.Lock()
		granted, found = s.rulesOf(p.RoleRef, c.Namespace)
		s.mu.Unlock()
	} else if p.AggregationRule != nil {
		granted = clusterAdminRules
	}
	if s.require(c.user, exemption) == nil {
		return nil
	}
	if !found {
		return apierrors.NewNotFound(rbacv1.Resource(exemption.Resource), p.RoleRef.Name)
	}
	if allowed, _ := s.allows(c.user, c.Namespace, granted...); !allowed {
		return apierrors.NewForbidden(c.res.GroupResource(), obj.GetName(),
			fmt.Errorf("user %q (groups=%q) is attempting to grant RBAC permissions not currently held", c.user.Username, c.user.Groups))
	}
	return nil
}
