package apiserver

import (
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

var roleRefPath = field.NewPath("roleRef")

func defaultBinding(ref *rbacv1.RoleRef, subjects []rbacv1.Subject) {
	orDefault(&ref.APIGroup, rbacv1.GroupName)
	for i, subject := range subjects {
		if subject.Kind == rbacv1.UserKind || subject.Kind == rbacv1.GroupKind {
			orDefault(&subjects[i].APIGroup, rbacv1.GroupName)
		}
	}
}

func defaultRoleBinding(b *rbacv1.RoleBinding) { defaultBinding(&b.RoleRef, b.Subjects) }

func defaultClusterRoleBinding(b *rbacv1.ClusterRoleBinding) { defaultBinding(&b.RoleRef, b.Subjects) }

func (f *faults) binding(ref rbacv1.RoleRef, subjects []rbacv1.Subject, inNamespace bool) {
	if ref.Kind != "Role" || !inNamespace {
		oneOf(f, roleRefPath.Child("kind"), ref.Kind, "ClusterRole")
	}
	f.require(ref.Name != "", roleRefPath.Child("name"))
	for i, subject := range subjects {
		at := field.NewPath("subjects").Index(i)
		oneOf(f, at.Child("kind"), subject.Kind, rbacv1.ServiceAccountKind, rbacv1.UserKind, rbacv1.GroupKind)
		f.require(subject.Name != "", at.Child("name"))
		f.require(inNamespace || subject.Kind != rbacv1.ServiceAccountKind || subject.Namespace != "", at.Child("namespace"))
	}
}

func roleBindingRules(_ *Server, f *faults, b, old *rbacv1.RoleBinding) {
	f.binding(b.RoleRef, b.Subjects, true)
	if old != nil {
		f.immutable(roleRefPath, b.RoleRef, old.RoleRef)
	}
}

func clusterRoleBindingRules(_ *Server, f *faults, b, old *rbacv1.ClusterRoleBinding) {
	f.binding(b.RoleRef, b.Subjects, false)
	if old != nil {
		f.immutable(roleRefPath, b.RoleRef, old.RoleRef)
	}
}
