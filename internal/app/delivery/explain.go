package delivery

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/trimtab-dev/trimtab/internal/app/plan"
	"github.com/trimtab-dev/trimtab/internal/app/targets"
	"github.com/trimtab-dev/trimtab/pkg/children"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

// namespaceRecheck is how often credentials that may not watch namespaces try one that is missing.
const namespaceRecheck = 15 * time.Second

// explain turns the failures of a sync into a problem, and keeps of them what a retry could fix.
func (r *pass) explain(ctx context.Context, c cluster, state plan.State, live children.Live, err error) (problem *Problem, retry error) {
	var refusal error
	consider := func(outcome children.Outcome, cause error) {
		switch {
		case !c.local() || !r.refusedAccount(cause):
			p, again := r.classify(ctx, c, outcome, cause)
			problem, retry = worse(problem, p), errors.Join(retry, again)
		case refusal == nil:
			refusal = cause
		}
	}
	for _, child := range live {
		if failed(child) {
			consider(child.Outcome, fmt.Errorf("%s: %w", refOf(child), child.Err))
		}
	}
	if problem == nil && refusal == nil && err != nil {
		consider(children.Failed, err)
	}
	if refusal != nil {
		p, again := r.forbidden(ctx, state, refusal)
		return p, errors.Join(retry, again)
	}
	return problem, retry
}

// classify returns no error if something that the reconcile has read must change before the outcome can.
func (r *pass) classify(ctx context.Context, c cluster, outcome children.Outcome, cause error) (*Problem, error) {
	text := targets.Brief(cause.Error())
	if namespace, ok := errors.AsType[*children.NamespaceError](cause); ok {
		p := Errorf(reasonNoNamespace, "namespace %s does not exist: kubectl create namespace %[1]s", namespace.Name)
		if namespace.Terminating {
			p = Errorf(reasonNamespaceGoing, "namespace %s is being deleted", namespace.Name)
		}
		return p, awaitNamespace(ctx, c, namespace.Name, cause)
	}
	if c.local() && apierrors.IsForbidden(cause) {
		if may, err := r.mayImpersonate(ctx); err == nil && !may {
			return Errorf(reasonControllerForbidden, "the controller may not act as %s: bind it to the ClusterRole trimtab-impersonate", r.account), nil
		}
	}
	denied := errors.As(cause, new(*children.PermissionError))
	switch {
	case outcome == children.Conflict:
		return Errorf(reasonExists, "%s", text), nil
	case meta.IsNoMatchError(cause):
		return Errorf(reasonNotServed, "%s", text), nil
	case denied && c.local():
		return Errorf(reasonControllerForbidden, "%s: bind the controller to the ClusterRole trimtab-read-all", text), cause
	case denied:
		return Errorf(reasonForbidden, "%s", text), cause
	case children.Classify(cause) == children.Permanent:
		return Errorf(reasonRejected, "%s", text), nil
	case outcome == children.Rejected:
		return Errorf(reasonRejected, "%s", text), cause
	}
	return Errorf(reasonApplyFailed, "%s", text), cause
}

// contested names a field that another manager keeps changing back, or returns nil.
func contested(live children.Live) *Problem {
	for _, child := range live {
		if child.Outcome == children.Contested {
			return waitf(reasonContested, "%s: %s", refOf(child), targets.Brief(child.Err.Error()))
		}
	}
	return nil
}

// awaitNamespace queues the owner when a namespace is created or has gone. If it cannot be watched, that takes retries.
func awaitNamespace(ctx context.Context, c cluster, name string, cause error) error {
	options := []watch.Option{identityOnly}
	if !c.local() {
		options = append(options, watch.In(c.remote))
	}
	namespace, err := watch.For(ctx, watch.Metadata(ctx, corev1.SchemeGroupVersion.WithKind("Namespace"), options...)).Get(ctx, "", name)
	switch {
	case apierrors.IsNotFound(err), err == nil && namespace.DeletionTimestamp != nil:
		return nil
	case apierrors.IsForbidden(err):
		return reconciler.RequeueAfter(namespaceRecheck)
	}
	return cause
}
