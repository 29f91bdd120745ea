package delivery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/trimtab-dev/trimtab/internal/app/access"
	"github.com/trimtab-dev/trimtab/internal/app/compose"
	"github.com/trimtab-dev/trimtab/internal/app/membership"
	"github.com/trimtab-dev/trimtab/internal/app/plan"
	"github.com/trimtab-dev/trimtab/pkg/children"
)

var errConcealed = errors.New("the ServiceAccount may not get it")

// checkAccount says why the ServiceAccount cannot be used. The server would let the controller act as one that is gone.
func (r *pass) checkAccount(ctx context.Context) error {
	if err := r.settings.Get(ctx).ServiceAccounts.Check(r.ServiceAccount); err != nil {
		return Errorf(reasonAccountNotAllowed, "the ServiceAccount %v", err)
	}
	_, err := r.accounts.Get(ctx, r.namespace, r.ServiceAccount)
	if apierrors.IsNotFound(err) {
		return Errorf(reasonNoAccount, "%s does not exist: kubectl create serviceaccount %s -n %s", r.account, r.ServiceAccount, r.namespace)
	}
	return err
}

// conceal blanks the children outside the owner's namespace that the account may not get, since the caches that show
// them have the controller's permissions.
func (r *pass) conceal(ctx context.Context, live children.Live) error {
	var errs []error
	for i := range live {
		c := &live[i]
		if c.Namespace == r.namespace || c.Object == nil && c.Err != nil {
			continue
		}
		may, err := r.mayGet(ctx, c)
		if !may && c.Outcome == children.Retained {
			c.Object = nil
		} else if !may {
			*c = children.Child{Kind: c.Kind, Namespace: c.Namespace, Name: c.Name, Outcome: children.Forbidden, Unlisted: c.Unlisted, Err: errConcealed}
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

func (r *pass) mayGet(ctx context.Context, c *children.Child) (bool, error) {
	if r.settings.Get(ctx).ServiceAccounts.Check(r.ServiceAccount) != nil {
		return false, nil //nolint:nilerr // An account that may not be used may get nothing.
	}
	catalog, err := r.finder.Catalog(ctx)
	if err != nil {
		return false, err
	}
	kind, served := catalog.Lookup(c.Kind.GroupKind())
	if !served {
		return c.Object == nil, nil
	}
	action := access.Action{Verb: "get", Resource: kind.Resource().GroupResource(), Namespace: c.Namespace}
	if may, err := r.reviewer.May(ctx, r.account, action); may || err != nil {
		return may, err
	}
	action.Name = c.Name
	return r.reviewer.May(ctx, r.account, action)
}

// refusedAccount reports whether RBAC refused the account, rather than the controller, a quota or a policy.
func (r *pass) refusedAccount(cause error) bool {
	denied, ok := errors.AsType[*children.PermissionError](cause)
	return errors.Is(cause, errConcealed) || ok && (denied.Escalation || denied.User == "system:serviceaccount:"+r.namespace+":"+r.ServiceAccount)
}

// mayImpersonate is a tracked question about the controller's own permissions.
func (r *pass) mayImpersonate(ctx context.Context) (bool, error) {
	return r.reviewer.May(ctx, access.Account{}, access.Action{
		Verb: "impersonate", Resource: schema.GroupResource{Resource: "serviceaccounts"}, Namespace: r.namespace, Name: r.ServiceAccount,
	})
}

// needsOf returns the permissions that it takes to manage the objects.
func needsOf(catalog *membership.Catalog, state plan.State) (grants access.Grants) {
	objects := slices.Clone(state.Leftovers)
	for _, c := range state.Components {
		objects = append(objects, c.Objects...)
	}
	for _, obj := range objects {
		kind, served := catalog.Lookup(obj.Ref.GroupKind)
		if !served {
			continue
		}
		grants.Add(obj.Ref.Namespace, access.Write, kind.Resource().GroupResource())
		if kind.Group == rbacv1.GroupName && obj.Manifest != nil {
			resource := "clusterroles"
			if role, _, _ := unstructured.NestedString(obj.Manifest.Object, "roleRef", "kind"); cmp.Or(role, kind.Kind) == "Role" {
				resource = "roles"
			}
			grants.Add(obj.Ref.Namespace, access.Delegate, rbacv1.Resource(resource))
		}
	}
	return grants
}

// forbidden gives the commands that fix a refusal. The account "default" is every pod's, so they set up another.
func (r *pass) forbidden(ctx context.Context, state plan.State, refusal error) (*Problem, error) {
	unexplained := Errorf(reasonForbidden, "%s", membership.Clip(refusal.Error()))
	catalog, err := r.finder.Catalog(ctx)
	if err != nil {
		return unexplained, err
	}
	all := needsOf(catalog, state)
	lacking, err := r.reviewer.Lacking(ctx, r.account, all)
	if err != nil || len(lacking) == 0 {
		// The permissions may have been granted since.
		return unexplained, cmp.Or(err, refusal)
	}
	summary := fmt.Sprintf("%s may not manage %s", r.account, lacking[0])
	account, commands := r.account, []string{}
	dedicated := compose.InstanceName(r.Application, "deployer")
	if r.ServiceAccount == "default" && r.settings.Get(ctx).ServiceAccounts.Check(dedicated) == nil {
		account.Name = dedicated
		if _, err := r.accounts.Get(ctx, r.namespace, dedicated); err != nil {
			commands = append(commands, fmt.Sprintf("kubectl create serviceaccount %s -n %s", dedicated, r.namespace))
		}
		if lacking, err = r.reviewer.Lacking(ctx, account, all); err != nil {
			return unexplained, err
		}
	}
	commands = append(commands, lacking.Commands(account)...)
	if account != r.account {
		commands = append(commands, fmt.Sprintf(`kubectl patch applications.trimtab.dev %s -n %s --type=merge -p '{"spec":{"serviceAccountName":%q}}'`,
			r.Application, r.namespace, dedicated))
	}
	if slices.ContainsFunc(lacking, func(g access.Grant) bool { return g.Verbs == access.Delegate }) {
		summary += " (the components grant permissions, and bind and escalate let an account grant any)"
	}
	return Errorf(reasonForbidden, "%s; to fix that, run: %s", summary, strings.Join(commands, "; ")), nil
}
