package membership

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/trimtab-dev/trimtab/internal/app/access"
	"github.com/trimtab-dev/trimtab/pkg/health"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

// patience is how long an extension's kind may block Applications before it counts as unavailable.
const patience = 10 * time.Second

// Finder finds members. It is safe for concurrent use.
type Finder struct {
	discoverer *discoverer
	reviewer   *access.Reviewer
	// failing holds, for each Kind whose last read failed, when the failures began.
	failing sync.Map
}

// NewFinder follows the cluster's kinds. Call it in a constructor.
func NewFinder(ctx context.Context, reviewer *access.Reviewer) (*Finder, error) {
	d, err := newDiscoverer(ctx)
	return &Finder{discoverer: d, reviewer: reviewer}, err
}

// Catalog returns what the cluster serves, and queues the key when that changes. Return its error from Reconcile.
func (f *Finder) Catalog(ctx context.Context) (*Catalog, error) {
	latest := f.discoverer.latest.Get(ctx)
	if latest == (discovered{}) {
		return nil, reconciler.RequeueAfter(patience)
	}
	return latest.catalog, latest.err
}

// Query is what an Application selects.
type Query struct {
	// Self is the Application, which is never its own member.
	Self Ref
	// ServiceAccount, in Self's namespace, decides what is read outside that namespace.
	ServiceAccount string
	Selector       labels.Selector
	// Kinds are read in Self's namespace and in Namespaces, or at cluster scope if that is theirs.
	Kinds      []Kind
	Namespaces []string
	// Inferred is set if Kinds are the catalog's, and not the Application's own choice.
	Inferred bool
	// Known are the members found last time. One whose API has broken since stays, with unknown health.
	Known []Ref
}

// Result is what a query found, and what it could not look at.
type Result struct {
	Members []Member
	// Denials say where the ServiceAccount may not list. They depend on RBAC alone, never on what exists there.
	Denials []Denial
	// Forbidden kinds are those that the controller may not watch, and Unavailable ones those whose API fails.
	Forbidden, Unavailable []Kind
}

// Find answers a query. Return its error from Reconcile and leave the status alone: it may mean only "not yet".
func (f *Finder) Find(ctx context.Context, catalog *Catalog, q Query) (Result, error) {
	places, denials, err := f.permitted(ctx, q)
	if err != nil {
		return Result{}, err
	}
	sources := make([]source, len(q.Kinds))
	for i, kind := range q.Kinds {
		if len(places[i]) > 0 {
			sources[i] = open(ctx, kind)
		}
	}
	result := Result{Denials: denials}
	var errs []error
	for i, kind := range q.Kinds {
		var group watch.Group
		if q.Inferred && kind.Namespaced {
			group = catalog.namespaced
		} else if q.Inferred {
			group = catalog.clusterScoped
		}
		for _, namespace := range places[i] {
			members, err := sources[i].list(ctx, group, namespace, q.Selector)
			if err != nil {
				errs = append(errs, f.failed(kind, err, &result))
				break
			}
			f.failing.Delete(kind)
			result.Members = append(result.Members, members...)
		}
	}
	if err := errors.Join(errs...); err != nil {
		return Result{}, err
	}
	result.Members = slices.DeleteFunc(result.Members, func(m Member) bool { return m.Ref == q.Self })
	breakCycles(ctx, catalog, q.Self, result.Members)
	result.Members = append(result.Members, remembered(catalog, q.Known, result.Unavailable)...)
	return result, nil
}

// failed records a read that failed, or returns an error if there can be no answer without it.
func (f *Finder) failed(kind Kind, err error, result *Result) error {
	switch {
	case meta.IsNoMatchError(err):
		return nil // Its CRD has just gone, or has only just come: there are no such objects.
	case apierrors.IsForbidden(err):
		result.Forbidden = append(result.Forbidden, kind)
		return nil
	case scheme.Scheme.Recognizes(kind.GroupVersionKind):
		return err
	}
	since, _ := f.failing.LoadOrStore(kind, time.Now())
	if left := patience - time.Since(since.(time.Time)); left > 0 {
		return reconciler.RequeueAfter(left)
	}
	result.Unavailable = append(result.Unavailable, kind)
	return nil
}

// remembered keeps an Application from turning Ready because its unready members can no longer be seen.
func remembered(catalog *Catalog, known []Ref, unavailable []Kind) []Member {
	var members []Member
	for _, ref := range known {
		kind, served := catalog.Lookup(ref.GroupKind)
		if served && slices.Contains(unavailable, kind) || !served && slices.Contains(catalog.Broken, ref.Group) {
			members = append(members, Member{Ref: ref, Health: health.Result{Status: health.Unknown, Message: "its API is unavailable"}})
		}
	}
	return members
}

// DescribeForbidden says which kinds the controller may not watch, and how to fix that.
func DescribeForbidden(kinds []Kind) string {
	return fmt.Sprintf("the controller may not list and watch %s: bind it to the ClusterRole trimtab-read-all", Some(plurals(kinds), ", "))
}

// DescribeUnavailable says which kinds and groups do not answer.
func DescribeUnavailable(kinds []Kind, groups ...string) string {
	return fmt.Sprintf("the API of %s is unavailable", Some(append(plurals(kinds), groups...), ", "))
}

// Denial is the kinds that a ServiceAccount may not list in one place.
type Denial struct {
	Account access.Account
	// Namespace is empty for the cluster scope.
	Namespace string
	Kinds     []Kind
	// Total is set if it may list none of the kinds that were asked for there.
	Total bool
}

func (d Denial) String() string {
	what := Some(plurals(d.Kinds), ", ")
	if d.Total && len(d.Kinds) > maxNamed {
		what = "anything"
	}
	if d.Namespace == "" {
		return fmt.Sprintf("%s may not list %s at cluster scope: grant it list with a ClusterRoleBinding", d.Account, what)
	}
	return fmt.Sprintf("%s may not list %s in namespace %s: grant it list with a RoleBinding there", d.Account, what, d.Namespace)
}

// permitted returns, for each kind of a query, the namespaces to read it in. "" is the cluster scope.
func (f *Finder) permitted(ctx context.Context, q Query) ([][]string, []Denial, error) {
	places := make([][]string, len(q.Kinds))
	var denials []Denial
	for _, namespace := range slices.Compact(slices.Sorted(slices.Values(append([]string{"", q.Self.Namespace}, q.Namespaces...)))) {
		denial := Denial{Account: access.Account{Namespace: q.Self.Namespace, Name: q.ServiceAccount}, Namespace: namespace, Total: true}
		for i, kind := range q.Kinds {
			if kind.Namespaced == (namespace == "") {
				continue
			}
			allowed, err := f.mayList(ctx, denial.Account, kind, namespace)
			switch {
			case err != nil:
				return nil, nil, err
			case allowed:
				places[i], denial.Total = append(places[i], namespace), false
			default:
				denial.Kinds = append(denial.Kinds, kind)
			}
		}
		if len(denial.Kinds) > 0 {
			denials = append(denials, denial)
		}
	}
	return places, denials, nil
}

func (f *Finder) mayList(ctx context.Context, who access.Account, kind Kind, namespace string) (bool, error) {
	if namespace == who.Namespace {
		return true, nil // The namespace is the boundary of trust.
	}
	return f.reviewer.May(ctx, who, access.Action{Verb: "list", Resource: kind.Resource().GroupResource(), Namespace: namespace})
}
