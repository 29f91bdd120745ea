package diff

import (
	"context"
	"fmt"
	"slices"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"

	"github.com/trimtab-dev/trimtab/internal/process/settings"
	"github.com/trimtab-dev/trimtab/internal/render"
)

// actAs makes the local cluster's dry runs those of an instance's ServiceAccount, as the controller's writes are. Where
// that cannot be done, they stay the user's, with a warning. It returns a [*render.Error] if the controller could not
// use the account.
func (r *run) actAs(ctx context.Context, in *instance, c *cluster) error {
	namespace, name := in.owner.GetNamespace(), in.serviceAccount
	if parsed, ok := r.settings(ctx); ok {
		if err := parsed.ServiceAccounts.Check(name); err != nil {
			return render.Errorf("ServiceAccountNotAllowed", "the ServiceAccount %v", err)
		}
	}
	unchecked := func(why string) error {
		r.warn.add(fmt.Sprintf("the permissions of ServiceAccount %s/%s were not checked: %s", namespace, name, why))
		return nil
	}
	_, err := r.kube.CoreV1().ServiceAccounts(namespace).Get(ctx, name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err) && name != "default" && r.inFiles("", "ServiceAccount", namespace, name) == nil:
		return render.Errorf("ServiceAccountNotFound", "ServiceAccount %s/%s does not exist: kubectl create serviceaccount %[2]s -n %[1]s", namespace, name)
	case err != nil && !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err):
		return err
	case slices.ContainsFunc(r.files, func(u *unstructured.Unstructured) bool { return r.changesRBAC(ctx, u) }):
		return unchecked("the files change roles or their bindings")
	case r.Config.Impersonate.UserName != "":
		return unchecked("the kubeconfig impersonates someone already")
	}
	review, err := r.kube.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, &authorizationv1.SelfSubjectAccessReview{
		Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &authorizationv1.ResourceAttributes{
			Verb: "impersonate", Resource: "serviceaccounts", Namespace: namespace, Name: name,
		}},
	}, metav1.CreateOptions{})
	if err != nil {
		return err
	} else if !review.Status.Allowed {
		return unchecked("you may not impersonate it")
	}
	c.account, c.asAccount = namespace+"/"+name, rest.CopyConfig(c.config)
	c.asAccount.Impersonate.UserName = "system:serviceaccount:" + namespace + ":" + name
	return nil
}

// changesRBAC reports whether an object of the files is a role or a binding that the cluster is not known to have as it is.
func (r *run) changesRBAC(ctx context.Context, u *unstructured.Unstructured) bool {
	if u.GroupVersionKind().Group != rbacv1.GroupName {
		return false
	}
	namespace := u.GetNamespace()
	if strings.HasPrefix(u.GetKind(), "Cluster") {
		namespace = ""
	}
	resource := rbacv1.SchemeGroupVersion.WithResource(strings.ToLower(u.GetKind()) + "s")
	live, err := r.dynamic.Resource(resource).Namespace(namespace).Get(ctx, u.GetName(), metav1.GetOptions{})
	// The server fills in API groups, which the files may leave out.
	return err != nil || slices.ContainsFunc([]string{"rules", "subjects"}, func(field string) bool {
		wanted, _ := u.Object[field].([]any)
		stored, _ := live.Object[field].([]any)
		return len(wanted) != len(stored) || !equality.Semantic.DeepDerivative(wanted, stored)
	})
}

// settings returns the controller's, which a tenant may be unable to read.
func (r *run) settings(ctx context.Context) (settings.Settings, bool) {
	config, err := r.kube.CoreV1().ConfigMaps(r.SystemNamespace).Get(ctx, settings.Name, metav1.GetOptions{})
	if err != nil {
		return settings.Settings{}, false
	}
	parsed, err := settings.Parse(config.Data)
	return parsed, err == nil
}
