// Package access asks the API server what a ServiceAccount may do, and remembers the answers.
//
// An answer is a dependency of the reconcile that asked. A change to a Role or RoleBinding voids the answers about its
// namespace, a change to a ClusterRole or ClusterRoleBinding voids them all, and the keys that used them are queued.
// While RBAC does not change, no request is made for a key that is not reconciled.
package access

import (
	"context"
	"fmt"
	"sync"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	authorizationclient "k8s.io/client-go/kubernetes/typed/authorization/v1"
	kubeclient "knative.dev/pkg/client/injection/kube/client"

	"github.com/trimtab-dev/trimtab/pkg/health"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

const (
	// authorizerLag is how long the server may still answer by the old rules after a change: it has a cache of its own.
	authorizerLag = 2 * time.Second
	// maxAge bounds how long a reconcile trusts an answer, for authorizers other than RBAC, which send no events.
	maxAge = 10 * time.Minute
	// maxAnswers bounds the memory that one namespace takes.
	maxAnswers = 20000
)

// Account is a ServiceAccount. The zero value is the controller itself.
type Account struct{ Namespace, Name string }

func (a Account) String() string { return "ServiceAccount " + a.Namespace + "/" + a.Name }

// Action is a verb on a resource. An empty Namespace is the cluster scope, and an empty Name any object.
type Action struct {
	Verb            string
	Resource        schema.GroupResource
	Namespace, Name string
}

type question struct {
	Account
	Action
}

type answer struct {
	allowed bool
	at      time.Time
}

// ledger holds the answers about one namespace until it is void.
type ledger struct {
	void    *watch.Value[bool]
	answers map[question]answer
}

// Reviewer answers questions of access. It is safe for concurrent use.
type Reviewer struct {
	client authorizationclient.AuthorizationV1Interface

	mu      sync.Mutex
	ledgers map[string]*ledger
	// repeats holds the timers that void a namespace's answers once more, or under "" all of them.
	repeats map[string]*time.Timer
}

// NewReviewer follows RBAC. Call it in a constructor.
func NewReviewer(ctx context.Context) *Reviewer {
	r := &Reviewer{client: kubeclient.Get(ctx).AuthorizationV1(), ledgers: map[string]*ledger{}, repeats: map[string]*time.Timer{}}
	for _, kind := range []string{"Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding"} {
		informer := watch.Metadata(ctx, rbacv1.SchemeGroupVersion.WithKind(kind), watch.Transform("identity", health.TrimMetadata))
		watch.For(ctx, informer).OnChange(func(before, after *metav1.PartialObjectMetadata) {
			if after == nil {
				after = before
			}
			r.changed(after.Namespace)
		})
	}
	return r
}

// May reports whether an account may take an action.
func (r *Reviewer) May(ctx context.Context, who Account, action Action) (bool, error) {
	l, q := r.ledger(ctx, action.Namespace), question{who, action}
	r.mu.Lock()
	known, ok := l.answers[q]
	r.mu.Unlock()
	if ok && time.Since(known.at) < maxAge {
		return known.allowed, nil
	}
	allowed, err := r.ask(ctx, q)
	if err != nil {
		return false, fmt.Errorf("asking who may %s %s: %w", action.Verb, action.Resource, err)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(l.answers) >= maxAnswers {
		clear(l.answers)
	}
	l.answers[q] = answer{allowed, time.Now()}
	return allowed, nil
}

// ledger returns the current ledger of a namespace, and makes the reconcile depend on it.
func (r *Reviewer) ledger(ctx context.Context, namespace string) *ledger {
	for {
		r.mu.Lock()
		l := r.ledgers[namespace]
		if l == nil {
			l = &ledger{watch.NewValue("RBAC", false), map[question]answer{}}
			r.ledgers[namespace] = l
		}
		r.mu.Unlock()
		if !l.void.Get(ctx) {
			return l
		}
	}
}

func (r *Reviewer) ask(ctx context.Context, q question) (bool, error) {
	attributes := &authorizationv1.ResourceAttributes{
		Verb: q.Verb, Group: q.Resource.Group, Resource: q.Resource.Resource, Namespace: q.Action.Namespace, Name: q.Action.Name,
	}
	if q.Account == (Account{}) {
		review, err := r.client.SelfSubjectAccessReviews().Create(ctx, &authorizationv1.SelfSubjectAccessReview{
			Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: attributes},
		}, metav1.CreateOptions{})
		return err == nil && review.Status.Allowed, err
	}
	review, err := r.client.SubjectAccessReviews().Create(ctx, &authorizationv1.SubjectAccessReview{
		Spec: authorizationv1.SubjectAccessReviewSpec{
			User:               "system:serviceaccount:" + q.Account.Namespace + ":" + q.Account.Name,
			Groups:             []string{"system:serviceaccounts", "system:serviceaccounts:" + q.Account.Namespace, "system:authenticated"},
			ResourceAttributes: attributes,
		},
	}, metav1.CreateOptions{})
	return err == nil && review.Status.Allowed, err
}

// changed voids the answers now, and again when the server has certainly caught up.
func (r *Reviewer) changed(namespace string) {
	r.void(namespace)
	r.mu.Lock()
	defer r.mu.Unlock()
	if pending := r.repeats[namespace]; pending != nil {
		pending.Stop()
	}
	var timer *time.Timer
	timer = time.AfterFunc(authorizerLag, func() {
		r.mu.Lock()
		if r.repeats[namespace] == timer {
			delete(r.repeats, namespace)
		}
		r.mu.Unlock()
		r.void(namespace)
	})
	r.repeats[namespace] = timer
}

func (r *Reviewer) void(namespace string) {
	voided := map[string]*ledger{}
	r.mu.Lock()
	if namespace == "" {
		voided, r.ledgers = r.ledgers, voided
	} else if l := r.ledgers[namespace]; l != nil {
		voided[namespace] = l
		delete(r.ledgers, namespace)
	}
	r.mu.Unlock()
	for _, l := range voided {
		l.void.Set(true)
	}
}
