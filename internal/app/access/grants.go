package access

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// The verbs that package children needs, and those that let an account grant permissions that it does not hold.
const (
	Write    = "get,create,patch,delete"
	Delegate = "bind,escalate"
)

// maxGrants bounds a message. Once those are granted, it names the next.
const maxGrants = 8

// Grant is one role. An empty Namespace is the cluster scope.
type Grant struct {
	Namespace, Verbs string
	// resources is sorted, and written as kubectl takes them.
	resources []string
}

func (g Grant) String() string {
	if g.Namespace == "" {
		return strings.Join(g.resources, ",") + " at cluster scope"
	}
	return strings.Join(g.resources, ",") + " in namespace " + g.Namespace
}

// Grants are sorted by namespace, with Write first.
type Grants []Grant

// Add adds a resource to the role of a namespace and verbs.
func (all *Grants) Add(namespace, verbs string, resource schema.GroupResource) {
	added := Grant{Namespace: namespace, Verbs: verbs}
	i, found := slices.BinarySearchFunc(*all, added, func(a, b Grant) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(b.Verbs, a.Verbs))
	})
	if !found {
		*all = slices.Insert(*all, i, added)
	}
	g := &(*all)[i]
	if at, found := slices.BinarySearch(g.resources, resource.String()); !found {
		g.resources = slices.Insert(g.resources, at, resource.String())
	}
}

// Lacking returns the part of the grants that an account does not have.
func (r *Reviewer) Lacking(ctx context.Context, who Account, all Grants) (lacking Grants, _ error) {
	for _, g := range all {
		for _, name := range g.resources {
			for verb := range strings.SplitSeq(g.Verbs, ",") {
				action := Action{Verb: verb, Resource: schema.ParseGroupResource(name), Namespace: g.Namespace}
				may, err := r.May(ctx, who, action)
				if err != nil {
					return nil, err
				}
				if !may {
					lacking.Add(g.Namespace, g.Verbs, action.Resource)
					break
				}
			}
		}
	}
	return lacking, nil
}

// Commands give an account the grants. They name each role after what it holds, so that none collides with one that
// earlier commands made.
func (all Grants) Commands(account Account) (commands []string) {
	checked := account.Namespace
	for _, g := range all[:min(len(all), maxGrants)] {
		resources := strings.Join(g.resources, ",")
		sum := sha256.Sum256([]byte(account.Namespace + " " + g.Verbs + " " + resources))
		name, role, where := fmt.Sprintf("%s-%x", account.Name, sum[:3]), "clusterrole", ""
		if g.Namespace != "" {
			role, where = "role", " -n "+g.Namespace
		}
		// Whether it exists is not for this account to learn.
		if g.Namespace != "" && g.Namespace != account.Namespace && g.Namespace != checked {
			checked = g.Namespace
			commands = append(commands, fmt.Sprintf("kubectl get namespace %s || kubectl create namespace %[1]s", g.Namespace))
		}
		commands = append(commands,
			fmt.Sprintf("kubectl create %s %s%s --verb=%s --resource=%s", role, name, where, g.Verbs, resources),
			fmt.Sprintf("kubectl create %sbinding %s%s --%[1]s=%[2]s --serviceaccount=%[4]s:%[5]s", role, name, where, account.Namespace, account.Name))
	}
	return commands
}
