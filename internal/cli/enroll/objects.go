package enroll

import (
	"encoding/base64"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
)

type (
	object struct{ *unstructured.Unstructured }
	fields = map[string]any
)

func (o object) String() string {
	return o.GetKind() + " " + strings.TrimPrefix(o.GetNamespace()+"/"+o.GetName(), "/")
}

func (r Request) object(version schema.GroupVersion, kind, namespace, name string, content fields) object {
	o := object{&unstructured.Unstructured{Object: content}}
	o.SetGroupVersionKind(version.WithKind(kind))
	o.SetNamespace(namespace)
	o.SetName(name)
	o.SetLabels(map[string]string{label: r.id()})
	return o
}

func (r Request) accountName() string { return fmt.Sprintf("trimtab-%s-%s", r.Name, r.id()) }

func (r Request) account() object {
	return r.object(corev1.SchemeGroupVersion, "ServiceAccount", r.AccountNamespace, r.accountName(), fields{"automountServiceAccountToken": false})
}

// token is a Secret, since a requested token would expire with nothing to renew it.
func (r Request) token() object {
	o := r.object(corev1.SchemeGroupVersion, "Secret", r.AccountNamespace, r.accountName(), fields{"type": string(corev1.SecretTypeServiceAccountToken)})
	o.SetAnnotations(map[string]string{corev1.ServiceAccountNameKey: r.accountName()})
	return o
}

// identityRole lets the controller read the UID by which it knows the cluster.
func (r Request) identityRole() object {
	return r.object(rbacv1.SchemeGroupVersion, "Role", metav1.NamespaceSystem, r.accountName(), fields{"rules": []any{fields{
		"apiGroups": []any{""}, "resources": []any{"namespaces"}, "resourceNames": []any{metav1.NamespaceSystem}, "verbs": []any{"get"},
	}}})
}

// bindings have their role in their names, since a binding's role cannot change.
func (r Request) bindings() []object {
	binding := func(kind, namespace, name, roleKind, role string) object {
		return r.object(rbacv1.SchemeGroupVersion, kind, namespace, name, fields{
			"roleRef":  fields{"apiGroup": rbacv1.GroupName, "kind": roleKind, "name": role},
			"subjects": []any{fields{"kind": rbacv1.ServiceAccountKind, "namespace": r.AccountNamespace, "name": r.accountName()}},
		})
	}
	all := []object{binding("RoleBinding", metav1.NamespaceSystem, r.accountName(), "Role", r.accountName())}
	for _, role := range r.ClusterRoles {
		name := r.accountName() + ":" + role
		if len(r.RemoteNamespaces) == 0 {
			all = append(all, binding("ClusterRoleBinding", "", name, "ClusterRole", role))
		}
		for _, namespace := range r.RemoteNamespaces {
			all = append(all, binding("RoleBinding", namespace, name, "ClusterRole", role))
		}
	}
	return all
}

func (r Request) secret(kubeconfig []byte) object {
	return r.object(corev1.SchemeGroupVersion, "Secret", r.Namespace, r.Name, fields{"data": fields{"kubeconfig": base64.StdEncoding.EncodeToString(kubeconfig)}})
}

func (r Request) target() object {
	return r.object(v1alpha1.SchemeGroupVersion, "Target", r.Namespace, r.Name, fields{"spec": fields{"kubeconfigSecretRef": fields{"name": r.Name}}})
}
