package runner

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"knative.dev/pkg/system"

	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/apiserver"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/cluster"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/objects"
)

// loadRBAC loads the roles and bindings, and works out who each process runs as.
func (s *Setting) loadRBAC() (err error) {
	if s.rbac, err = s.Load(s.RBAC...); err != nil {
		return err
	}
	s.rbac = slices.DeleteFunc(s.rbac, func(d document) bool { return d.GroupVersionKind().Group != rbacv1.GroupName })
	if len(s.rbac) == 0 {
		if len(s.RBAC) > 0 || s.ServiceAccount != "" || s.AdmissionServiceAccount != "" {
			return errors.New("there is no role or binding")
		}
		return nil
	}
	bound, hasBindings, err := boundAccounts(s.rbac)
	account := s.ServiceAccount
	switch {
	case err != nil:
		return err
	case !hasBindings:
		account = cmp.Or(account, s.Namespace+"/controller")
		if err := s.bindRoles(account); err != nil {
			return err
		}
	case account == "" && len(bound) != 1:
		return fmt.Errorf("it binds the ServiceAccounts %v: set Options.ServiceAccount to the controllers' own", bound)
	case account == "":
		account = bound[0]
	}
	s.users = map[string]string{}
	for client, account := range map[string]string{cluster.ControllersClient: account, cluster.AdmissionClient: cmp.Or(s.AdmissionServiceAccount, account)} {
		namespace, name, ok := strings.Cut(account, "/")
		if !ok {
			return fmt.Errorf("the ServiceAccount %q is not written NAMESPACE/NAME", account)
		}
		s.users[client] = apiserver.ServiceAccountUser(namespace, name)
	}
	return nil
}

func boundAccounts(docs []document) (accounts []string, hasBindings bool, _ error) {
	for _, d := range docs {
		if !strings.HasSuffix(d.GetKind(), "Binding") {
			continue
		}
		hasBindings = true
		var binding rbacv1.RoleBinding
		if err := objects.DecodeInto(d.Object, &binding); err != nil {
			return nil, false, fmt.Errorf("%s: %w", d, err)
		}
		for _, subject := range binding.Subjects {
			if subject.Kind == rbacv1.ServiceAccountKind {
				accounts = append(accounts, cmp.Or(subject.Namespace, d.GetNamespace(), "default")+"/"+subject.Name)
			}
		}
	}
	slices.Sort(accounts)
	return slices.Compact(accounts), hasBindings, nil
}

func (s *Setting) bindRoles(account string) error {
	namespace, name, _ := strings.Cut(account, "/")
	var bindings []runtime.Object
	for _, role := range s.rbac {
		bindings = append(bindings, &rbacv1.RoleBinding{
			TypeMeta:   metav1.TypeMeta{APIVersion: role.GetAPIVersion(), Kind: role.GetKind() + "Binding"},
			ObjectMeta: metav1.ObjectMeta{Namespace: role.GetNamespace(), Name: role.GetName()},
			RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: role.GetKind(), Name: role.GetName()},
			Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: namespace, Name: name}},
		})
	}
	docs, err := s.Load(bindings...)
	s.rbac = append(s.rbac, docs...)
	return err
}

// namespaceHint explains a forbidden request that went to Knative's system namespace, where that is not the table's.
// Knative reads it from the environment, which parallel tables share, so the harness cannot set it.
func namespaceHint(requested, table string) string {
	if requested == "" || requested == table || requested != os.Getenv(system.NamespaceEnvKey) {
		return ""
	}
	return fmt.Sprintf("\n%s is %q, and Options.Namespace is %q. Set both to the namespace that the RBAC is written for.",
		system.NamespaceEnvKey, requested, table)
}
