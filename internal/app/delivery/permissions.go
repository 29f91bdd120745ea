package delivery

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/trimtab-dev/trimtab/internal/app/access"
	"github.com/trimtab-dev/trimtab/internal/app/compose"
	"github.com/trimtab-dev/trimtab/internal/app/membership"
	"github.com/trimtab-dev/trimtab/internal/app/plan"
	"github.com/trimtab-dev/trimtab/pkg/children"
)

// The verbs that pkg/children needs, and those that let an account grant permissions that it does not hold.
const (
	writeVerbs    = "get,create,patch,delete"
	delegateVerbs = "bind,escalate"
)

// maxGrants bounds a message. Once those are granted, it names the next.
const maxGrants = 8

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

// grant is one role. An empty namespace is the cluster scope.
type grant struct{ namespace, verbs string }

type needs map[grant]sets.Set[schema.GroupResource]

func (n needs) add(namespace, verbs string, resource schema.GroupResource) {
	g := grant{namespace, verbs}
	n[g] = n[g].Union(sets.New(resource))
}

// needsOf returns the permissions that it takes to manage the objects.
func needsOf(catalog *membership.Catalog, state plan.State) needs {
	n := needs{}
	objects := slices.Clone(state.Leftovers)
	for _, c := range state.Components {
		objects = append(objects, c.Objects...)
	}
	for _, obj := range objects {
		kind, served := catalog.Lookup(obj.Ref.GroupKind)
		if !served {
			continue
		}
		n.add(obj.Ref.Namespace, writeVerbs, kind.Resource().GroupResource())
		if kind.Group == rbacv1.GroupName && obj.Manifest != nil {
			resource := "clusterroles"
			if role, _, _ := unstructured.NestedString(obj.Manifest.Object, "roleRef", "kind"); cmp.Or(role, kind.Kind) == "Role" {
				resource = "roles"
			}
			n.add(obj.Ref.Namespace, delegateVerbs, rbacv1.Resource(resource))
		}
	}
	return n
}

// lacking returns the part of n that an account does not have. A change to RBAC there queues the owner again.
func (r *pass) lacking(ctx context.Context, account access.Account, n needs) (needs, error) {
	lacking := needs{}
	for _, g := range n.grants() {
		for _, resource := range n.resources(g) {
			for verb := range strings.SplitSeq(g.verbs, ",") {
				may, err := r.reviewer.May(ctx, account, access.Action{Verb: verb, Resource: resource, Namespace: g.namespace})
				if err != nil {
					return nil, err
				}
				if !may {
					lacking.add(g.namespace, g.verbs, resource)
					break
				}
			}
		}
	}
	return lacking, nil
}

func (n needs) grants() []grant {
	return slices.SortedFunc(maps.Keys(n), func(a, b grant) int {
		return cmp.Or(cmp.Compare(a.namespace, b.namespace), cmp.Compare(b.verbs, a.verbs))
	})
}

func (n needs) resources(g grant) []schema.GroupResource {
	return slices.SortedFunc(maps.Keys(n[g]), func(a, b schema.GroupResource) int { return cmp.Compare(a.String(), b.String()) })
}

// forbidden gives the commands that fix a refusal. The account "default" is every pod's, so they set up another.
func (r *pass) forbidden(ctx context.Context, state plan.State, refusal error) (*Problem, error) {
	unexplained := Errorf(reasonForbidden, "%s", membership.Clip(refusal.Error()))
	catalog, err := r.finder.Catalog(ctx)
	if err != nil {
		return unexplained, err
	}
	all := needsOf(catalog, state)
	lacking, err := r.lacking(ctx, r.account, all)
	if err != nil || len(lacking) == 0 {
		// The permissions may have been granted since.
		return unexplained, cmp.Or(err, refusal)
	}
	first := lacking.grants()[0]
	summary := fmt.Sprintf("%s may not manage %s %s", r.account, names(lacking.resources(first)), scope(first.namespace))

	account, commands := r.account, []string{}
	dedicated := compose.InstanceName(r.Application, "deployer")
	if r.ServiceAccount == "default" && r.settings.Get(ctx).ServiceAccounts.Check(dedicated) == nil {
		account.Name = dedicated
		if _, err := r.accounts.Get(ctx, r.namespace, dedicated); err != nil {
			commands = append(commands, fmt.Sprintf("kubectl create serviceaccount %s -n %s", dedicated, r.namespace))
		}
		if lacking, err = r.lacking(ctx, account, all); err != nil {
			return unexplained, err
		}
	}
	commands = append(commands, lacking.commands(account)...)
	if account != r.account {
		commands = append(commands, fmt.Sprintf(`kubectl patch applications.trimtab.dev %s -n %s --type=merge -p '{"spec":{"serviceAccountName":%q}}'`,
			r.Application, r.namespace, dedicated))
	}
	if slices.ContainsFunc(lacking.grants(), func(g grant) bool { return g.verbs == delegateVerbs }) {
		summary += " (the components grant permissions, and bind and escalate let an account grant any)"
	}
	return Errorf(reasonForbidden, "%s; to fix that, run: %s", summary, strings.Join(commands, "; ")), nil
}

// commands name each role after what it holds, so that none collides with one that an earlier message had made.
func (n needs) commands(account access.Account) (commands []string) {
	grants := n.grants()
	checked := account.Namespace
	for _, g := range grants[:min(len(grants), maxGrants)] {
		resources := names(n.resources(g))
		sum := sha256.Sum256([]byte(account.Namespace + " " + g.verbs + " " + resources))
		name, role, where := fmt.Sprintf("%s-%x", account.Name, sum[:3]), "clusterrole", ""
		if g.namespace != "" {
			role, where = "role", " -n "+g.namespace
		}
		// Whether it exists is not for this account to learn.
		if g.namespace != "" && g.namespace != account.Namespace && g.namespace != checked {
			checked = g.namespace
			commands = append(commands, fmt.Sprintf("kubectl get namespace %s || kubectl create namespace %[1]s", g.namespace))
		}
		commands = append(commands,
			fmt.Sprintf("kubectl create %s %s%s --verb=%s --resource=%s", role, name, where, g.verbs, resources),
			fmt.Sprintf("kubectl create %sbinding %s%s --%[1]s=%[2]s --serviceaccount=%[4]s:%[5]s", role, name, where, account.Namespace, account.Name))
	}
	return commands
}

func names(resources []schema.GroupResource) string {
	all := make([]string, len(resources))
	for i, resource := range resources {
		all[i] = resource.String()
	}
	return strings.Join(all, ",")
}

func scope(namespace string) string {
	if namespace == "" {
		return "at cluster scope"
	}
	return "in namespace " + namespace
}
