package realcluster

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/objects"
)

// Config implements [cluster.Backend].
func (t *Tenancy) Config(_, user string) *rest.Config {
	if user == "" {
		config := t.plane.Config()
		config.WarningHandler = rest.NoWarnings{}
		return config
	}
	if t.accounts[user] == nil {
		config, err := t.signIn(user)
		if err != nil {
			t.run.Fail(fmt.Errorf("signing in as %s: %w", user, err))
			config = rest.AnonymousClientConfig(t.plane.Config())
		}
		config.QPS, config.WarningHandler = -1, rest.NoWarnings{}
		t.accounts[user] = config
	}
	return rest.CopyConfig(t.accounts[user])
}

// signIn uses the account's own token, so that whom it may impersonate is checked too.
func (t *Tenancy) signIn(user string) (*rest.Config, error) {
	namespace, name, err := serviceaccount.SplitUsername(user)
	if err == nil {
		err = t.prepareAccount(namespace, user)
	}
	if err != nil {
		return nil, err
	}
	account, err := t.ensureAccount(namespace, name)
	if account != nil {
		t.made = append(t.made, account)
	}
	if err = errors.Join(err, t.awaitAuthorizer()); err != nil {
		return nil, err
	}
	data, err := t.plane.ServiceAccountKubeconfig(context.Background(), namespace, name)
	if err != nil {
		return nil, err
	}
	return clientcmd.RESTConfigFromKubeConfig(data)
}

func accountNamed(namespace, name string) *object {
	account := objects.Namespace(name)
	account.SetKind("ServiceAccount")
	account.SetNamespace(namespace)
	return account
}

// ensureAccount returns the ServiceAccount if it had to be made. It retries while the API server still remembers the
// namespace as the last row left it.
func (t *Tenancy) ensureAccount(namespace, name string) (made *object, _ error) {
	err := eventually(func() error {
		account, err := t.send(http.MethodPost, accountNamed(namespace, name), "", nil)
		if made = account; apierrors.IsAlreadyExists(err) {
			return nil
		}
		return err
	})
	return made, err
}

// awaitAuthorizer returns once the authorizer knows the roles and bindings stored so far. It follows each of the four
// kinds in order, so it does when it knows one more of each.
func (t *Tenancy) awaitAuthorizer() error {
	name := fmt.Sprint("reconcilertest-probe-", len(t.made))
	for _, scope := range []string{"Cluster", ""} {
		docs, err := objects.Parse("the probe", fmt.Appendf(nil, `
{apiVersion: rbac.authorization.k8s.io/v1, kind: %[1]sRole, metadata: {name: %[2]s},
 rules: [{apiGroups: [probe], resources: [probe], verbs: [%[1]sprobe]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: %[1]sRoleBinding, metadata: {name: %[2]s},
 roleRef: {kind: %[1]sRole, name: %[2]s}, subjects: [{kind: User, name: %[2]s}]}
---
{apiVersion: authorization.k8s.io/v1, kind: SubjectAccessReview,
 spec: {user: %[2]s, resourceAttributes: {namespace: default, group: probe, resource: probe, verb: %[1]sprobe}}}
`, scope, name))
		if err != nil {
			return err
		}
		for _, d := range docs[:2] {
			if _, err := t.Seed(d.Object); err != nil {
				return err
			}
		}
		err = eventually(func() error {
			review, err := t.send(http.MethodPost, docs[2].Object, "", nil)
			if err != nil {
				return err
			}
			if allowed, _, _ := unstructured.NestedBool(review.Object, "status", "allowed"); !allowed {
				return errors.New("the authorizer has not seen the roles")
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// prepareAccount makes the account's namespace, and grants what only the ownerReference admission plugin asks for.
func (t *Tenancy) prepareAccount(namespace, user string) error {
	live, err := t.client.Find(context.Background(), objects.Namespace(namespace))
	if live == nil && err == nil {
		_, err = t.Seed(objects.Namespace(namespace))
	}
	if err != nil || t.run.OwnerPermissions {
		return err
	}
	docs, err := objects.Parse("the grant", fmt.Appendf(nil, `
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: %[1]s},
 rules: [{apiGroups: ["*"], resources: ["*/finalizers"], verbs: [update]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: %[1]s},
 roleRef: {kind: ClusterRole, name: %[1]s}, subjects: [{kind: User, name: %[2]q}]}
`, fmt.Sprint("reconcilertest-owners-", len(t.made)), user))
	for _, d := range docs {
		if _, err := t.Seed(d.Object); err != nil {
			return err
		}
	}
	return err
}
