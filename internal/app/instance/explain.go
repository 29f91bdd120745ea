package instance

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	knative "knative.dev/pkg/controller"

	"github.com/trimtab-dev/trimtab/internal/app/targets"
	"github.com/trimtab-dev/trimtab/pkg/children"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

// namespaceRecheck is how often credentials that may not watch namespaces try one that is missing.
const namespaceRecheck = 15 * time.Second

var (
	noNamespace    = regexp.MustCompile(`namespaces "([a-z0-9-]+)" not found$`)
	namespaceGoing = regexp.MustCompile(`in namespace ([a-z0-9-]+) because it is being terminated`)
	// misfit is how the server refuses a field that a kind lacks, or a value of the wrong type: with the code 500.
	misfit = regexp.MustCompile(`failed to create typed patch object`)
	// circumstantial matches refusals that may end with no change to the object.
	circumstantial = regexp.MustCompile(`already allocated|ValidatingAdmissionPolicy|admission webhook`)
)

// explain turns the error of a sync into a problem, and keeps of it what a retry could mend.
func (r *run) explain(ctx context.Context, s site, l *listing, err error) (problem *Problem, retry error) {
	var refusals, passing, errs []error
	for _, cause := range causesOf(err) {
		switch {
		case !targets.Failed(cause):
			passing = append(passing, cause)
		case s.local() && r.lacksRights(cause):
			refusals = append(refusals, cause)
		default:
			p, again := r.classify(ctx, s, cause)
			problem, errs = worse(problem, p), append(errs, again)
		}
	}
	if len(refusals) > 0 {
		p, again := r.forbidden(ctx, l, refusals)
		problem, errs = p, append(errs, again)
	}
	// Beside a fault, these are objects that wait for the faulty one.
	if problem == nil {
		errs = passing
	}
	return problem, errors.Join(errs...)
}

// causesOf takes joined errors apart.
func causesOf(err error) (causes []error) {
	var joined interface{ Unwrap() []error }
	if !errors.As(err, &joined) {
		return slices.DeleteFunc([]error{err}, func(err error) bool { return err == nil })
	}
	for _, inner := range joined.Unwrap() {
		causes = append(causes, causesOf(inner)...)
	}
	return causes
}

// classify returns no error if something that the run has read must change before the outcome can.
func (r *run) classify(ctx context.Context, s site, cause error) (*Problem, error) {
	text := targets.Brief(cause.Error())
	if match := noNamespace.FindStringSubmatch(text); match != nil {
		return Errorf(reasonNoNamespace, "namespace %s does not exist: kubectl create namespace %[1]s", match[1]), r.awaitNamespace(ctx, s, match[1], cause)
	}
	if match := namespaceGoing.FindStringSubmatch(text); match != nil {
		return Errorf(reasonNamespaceGoing, "namespace %s is being deleted", match[1]), r.awaitNamespace(ctx, s, match[1], cause)
	}
	switch {
	case errors.As(cause, new(*children.ConflictError)):
		return Errorf(reasonExists, "%s", text), nil
	case meta.IsNoMatchError(cause):
		return Errorf(reasonNotServed, "%s", text), nil
	case apierrors.IsForbidden(cause) && s.local() && strings.Contains(text, " cannot impersonate "):
		return Errorf(reasonControllerForbidden, "the controller may not act as %s: bind it to the ClusterRole trimtab-impersonate", r.account),
			r.awaitImpersonation(ctx, cause)
	case apierrors.IsForbidden(cause) && s.local() && denied.MatchString(text):
		return Errorf(reasonControllerForbidden, "%s: bind the controller to the ClusterRole trimtab-read-all", text), cause
	case apierrors.IsForbidden(cause) && denied.MatchString(text):
		return Errorf(reasonForbidden, "%s", text), cause
	case circumstantial.MatchString(text):
		return Errorf(reasonRejected, "%s", text), cause
	case knative.IsPermanentError(cause), apierrors.IsInvalid(cause), apierrors.IsBadRequest(cause), apierrors.IsRequestEntityTooLargeError(cause),
		misfit.MatchString(text):
		return Errorf(reasonRejected, "%s", text), nil
	}
	return Errorf(reasonApplyFailed, "%s", text), cause
}

// awaitNamespace has the owner run again when a namespace is created or has gone. If it cannot be watched, that takes retries.
func (r *run) awaitNamespace(ctx context.Context, s site, name string, cause error) error {
	options := []watch.Option{identityOnly}
	if !s.local() {
		cluster, err := r.pool.Connect(ctx, r.identity, s.name)
		if err != nil {
			return err
		}
		options = append(options, watch.In(cluster))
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
