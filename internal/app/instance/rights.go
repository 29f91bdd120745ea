package instance

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"regexp"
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
	"github.com/trimtab-dev/trimtab/pkg/children"
)

// The verbs that pkg/children needs, and those that let an account hand out rights that it does not hold.
const (
	writeVerbs    = "get,create,patch,delete"
	delegateVerbs = "bind,escalate"
)

// maxGrants bounds a message. Once those are granted, it names the next.
const maxGrants = 8

var (
	denied = regexp.MustCompile(`User "([^"]*)" cannot (\w+) resource "([a-z0-9-]+)" in API group "([a-z0-9.-]*)"(?: in the namespace "([a-z0-9-]+)")?`)

	errConcealed = errors.New("the ServiceAccount may not get it")
)

const escalation = "is attempting to grant RBAC permissions not currently held"

// checkAccount says why the ServiceAccount cannot be used. The server would let the controller act as one that is gone.
func (r *run) checkAccount(ctx context.Context) error {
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
// them have the controller's rights.
func (r *run) conceal(ctx context.Context, live children.Live) error {
	var errs []error
	for i := range live {
		c := &live[i]
		if c.Namespace == r.namespace || c.Object == nil && c.Err != nil {
			continue
		}
		may, err := r.mayGet(ctx, c)
		if !may {
			*c = children.Child{Kind: c.Kind, Namespace: c.Namespace, Name: c.Name, Held: c.Held, Err: errConcealed}
			errs = append(errs, cmp.Or(err, error(&concealed{*c})))
		}
	}
	return errors.Join(errs...)
}

type concealed struct{ child children.Child }

func (c *concealed) Error() string {
	return fmt.Sprintf("%s %s: %v", c.child.Kind.Kind, c.child.Name, errConcealed)
}

func isConcealed(err error) bool { return errors.As(err, new(*concealed)) }

func (r *run) mayGet(ctx context.Context, c *children.Child) (bool, error) {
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

// lacksRights reports whether RBAC refused the account, rather than the controller, a quota or a policy.
func (r *run) lacksRights(cause error) bool {
	if isConcealed(cause) {
		return true
	}
	match := denied.FindStringSubmatch(cause.Error())
	return apierrors.IsForbidden(cause) && (strings.Contains(cause.Error(), escalation) ||
		match != nil && match[1] == "system:serviceaccount:"+r.namespace+":"+r.ServiceAccount)
}

// awaitImpersonation has the owner run again when RBAC changes.
func (r *run) awaitImpersonation(ctx context.Context, cause error) error {
	may, err := r.reviewer.May(ctx, access.Account{}, access.Action{
		Verb: "impersonate", Resource: schema.GroupResource{Resource: "serviceaccounts"}, Namespace: r.namespace, Name: r.ServiceAccount,
	})
	if may {
		return cause
	}
	return err
}

// grant is one role. An empty namespace is the cluster scope.
type grant struct{ namespace, verbs string }

type needs map[grant]sets.Set[schema.GroupResource]

func (n needs) add(namespace, verbs string, resource schema.GroupResource) {
	g := grant{namespace, verbs}
	n[g] = n[g].Union(sets.New(resource))
}

// needsOf returns the rights that it takes to manage the listed objects, and those that a sync was refused.
func needsOf(catalog *membership.Catalog, l *listing, refusals []error) needs {
	n := needs{}
	for _, it := range slices.Concat(l.items, l.unlisted) {
		kind, served := catalog.Lookup(it.child.Kind.GroupKind())
		if !served {
			continue
		}
		n.add(it.child.Namespace, writeVerbs, kind.Resource().GroupResource())
		if kind.Group == rbacv1.GroupName && it.Manifest != nil {
			role, _, _ := unstructured.NestedString(it.Manifest.Object, "roleRef", "kind")
			if resource := "roles"; cmp.Or(role, kind.Kind) == "Role" {
				n.add(it.child.Namespace, delegateVerbs, rbacv1.Resource(resource))
			} else {
				n.add(it.child.Namespace, delegateVerbs, rbacv1.Resource("cluster"+resource))
			}
		}
	}
	for _, cause := range refusals {
		if m := denied.FindStringSubmatch(cause.Error()); m != nil {
			resource, namespace := schema.GroupResource{Group: m[4], Resource: m[3]}, m[5]
			// The server takes a request about a Namespace to be in it.
			if resource == (schema.GroupResource{Resource: "namespaces"}) {
				namespace = ""
			}
			n.add(namespace, writeVerbs, resource)
		}
	}
	return n
}

// lacking returns the part of n that an account does not have. A change to RBAC there runs the owner again.
func (r *run) lacking(ctx context.Context, account access.Account, n needs) (needs, error) {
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

// forbidden gives the commands that mend refusals. The account "default" is every pod's, so they set up another.
func (r *run) forbidden(ctx context.Context, l *listing, refusals []error) (*Problem, error) {
	unexplained := Errorf(reasonForbidden, "%s", membership.Clip(refusals[0].Error()))
	catalog, err := r.finder.Catalog(ctx)
	if err != nil {
		return unexplained, err
	}
	all := needsOf(catalog, l, refusals)
	lacking, err := r.lacking(ctx, r.account, all)
	if err != nil || len(lacking) == 0 {
		// The rights may have come since.
		return unexplained, cmp.Or(err, refusals[0])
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
		summary += " (the components hand out rights, and bind and escalate let an account hand out any)"
	}
	return Errorf(reasonForbidden, "%s; to mend that, run: %s", summary, strings.Join(commands, "; ")), nil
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
