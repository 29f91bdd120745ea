package release

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/trimtab-dev/trimtab/internal/render"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
)

const (
	fieldManager = "trimtab-release"
	// maxHookObjects bounds the record of what hooks have left, for charts that name theirs after the revision.
	maxHookObjects = 500

	// nameTaken ends what is said of a hook whose next step is a conflict.
	nameTaken = " would replace an object that is not a hook's: delete or rename that"

	// retrySoon is for what no watch follows, and retryLater for what needs somebody to act.
	retrySoon  = time.Second
	retryLater = 10 * time.Second
)

var ttlField = []string{"spec", "ttlSecondsAfterFinished"}

func (r *Release) idOf(h render.Hook) render.Lookup {
	return render.LookupOf(h.Manifest, r.state.Namespace)
}

func (r *Release) stamp() string {
	return shortDigest(r.site.Owner.Namespace, r.name) + "/" + r.state.Attempt
}

func without(list []render.Lookup, id render.Lookup) []render.Lookup {
	return slices.DeleteFunc(slices.Clone(list), func(other render.Lookup) bool { return other == id })
}

// runHooks takes the hooks of the current phase as far as they can go now. An outcome is stored before the object that
// shows it is deleted, and an attempt before the object that carries it is created.
func (r *Release) runHooks(ctx context.Context, all []render.Hook) (*Wait, error) {
	hooks := r.state.current(all)
	if r.state.Failure != nil {
		if wait, err := r.afterFailure(ctx, hooks); wait != nil || err != nil {
			return wait, err
		}
	}
	for _, h := range hooks {
		id := r.idOf(h)
		if slices.Contains(r.state.Completed, id) {
			continue
		}
		r.state.HookObjects = union(r.state.HookObjects[max(0, len(r.state.HookObjects)-maxHookObjects):], []render.Lookup{id})
		if err := r.save(ctx); err != nil {
			return nil, err
		}
		next, message, live, err := r.advance(ctx, h)
		subject := fmt.Sprintf("the %s hook %s", r.state.event(), id)
		switch {
		case r.state.Operation == uninstall && (apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) || apierrors.IsNotFound(err)):
			reconciler.Warningf(ctx, "HookSkipped", "Skipped %s, since its namespace is being deleted", subject)
		case err != nil:
			return refused(reasonHookFailed, subject, id, err)
		case next == conflict:
			return &Wait{reasonHookFailed, subject + nameTaken, true, retryLater}, nil
		case next == fail:
			r.state.Failure = &failure{Hook: id, Message: subject + " failed: " + message}
			if err := r.save(ctx); err != nil {
				return nil, err
			}
			return r.afterFailure(ctx, hooks)
		case next != succeed:
			return waitFor(live, subject+" "+message, runs(h.Manifest) && r.site.destination.subscribe(ctx, id)), nil
		}
		r.state.Completed = append(r.state.Completed, id)
	}
	if len(hooks) == 0 {
		return nil, nil
	}
	if err := r.save(ctx); err != nil {
		return nil, err
	}
	if err := r.cleanUp(ctx, hooks); err != nil {
		return refused(reasonHookFailed, "deleting the "+r.state.event()+" hooks", render.Lookup{}, err)
	}
	return nil, nil
}

// waitFor reports a hook that takes too long as a failure, but leaves it running, and the release goes on if it ends well.
func waitFor(live *unstructured.Unstructured, message string, watched bool) *Wait {
	wait := &Wait{Reason: ReasonWaitingForHook, Message: message, Retry: time.Until(deadline(live))}
	poll := retrySoon
	if wait.Retry <= 0 {
		wait, poll = &Wait{Reason: reasonHookTimedOut, Failed: true, Message: fmt.Sprintf(
			"%s after more than %.0f minutes, and is still waited for; to see why: kubectl -n %s describe %s %s",
			message, hookTimeout.Minutes(), cmp.Or(live.GetNamespace(), metav1.NamespaceDefault), strings.ToLower(live.GetKind()), live.GetName())}, retryLater
	}
	if !watched {
		wait.Retry = poll
	}
	return wait
}

// advance writes what one hook needs, and returns await, succeed, fail or conflict, with the live object.
func (r *Release) advance(ctx context.Context, h render.Hook) (step, string, *unstructured.Unstructured, error) {
	id := r.idOf(h)
	if runs(h.Manifest) {
		// Before the read, or a change between the two would be missed.
		r.site.destination.subscribe(ctx, id)
	}
	client, err := r.site.destination.client(ctx, id)
	if err != nil {
		return 0, "", nil, err
	}
	live, err := r.fetch(ctx, id)
	desired := h.Manifest.DeepCopy()
	_ = unstructured.SetNestedField(desired.Object, r.stamp(), "metadata", "annotations", hookAnnotation) // It has Helm's annotation.
	// The request's path has the namespace, if the kind has one. A TTL could remove a Job before its outcome is seen.
	desired.SetNamespace("")
	unstructured.RemoveNestedField(desired.Object, ttlField...)
	const longest = 3 // Replace, create, and judge.
	for i := 0; err == nil && i < longest; i++ {
		switch next, message := nextStep(h, live, r.state.Instance, r.stamp()); next {
		case create:
			live, err = client.Create(ctx, desired, metav1.CreateOptions{FieldManager: fieldManager})
		case update:
			live, err = client.Apply(ctx, id.Name, desired, metav1.ApplyOptions{FieldManager: fieldManager, Force: true})
		case replace:
			if err = r.delete(ctx, id, live); err == nil {
				live, err = r.fetch(ctx, id)
			}
		default:
			return next, message, live, nil
		}
	}
	return 0, "", nil, cmp.Or(err, fmt.Errorf("%s keeps changing", id))
}

// refused turns the server's refusal into a wait that names it. Any other error is for a retry with backoff.
func refused(reason, subject string, id render.Lookup, err error) (*Wait, error) {
	if !apierrors.IsForbidden(err) && !apierrors.IsInvalid(err) && !apierrors.IsBadRequest(err) && !apierrors.IsNotFound(err) && !meta.IsNoMatchError(err) {
		return nil, fmt.Errorf("%s: %w", subject, err)
	}
	if id.Kind == "Secret" && !apierrors.IsForbidden(err) {
		// The message may quote the data.
		err = errors.New("the server answered " + string(apierrors.ReasonForError(err)))
	}
	return &Wait{reason, fmt.Sprintf("%s: %v", subject, err), true, retryLater}, nil
}

// afterFailure carries out the delete policies, and waits until somebody asks for another try. It then returns nil.
func (r *Release) afterFailure(ctx context.Context, hooks []render.Hook) (*Wait, error) {
	f := r.state.Failure
	if !f.CleanedUp {
		if err := r.cleanUp(ctx, hooks); err != nil {
			return refused(reasonHookFailed, f.Message+"; deleting the hooks", render.Lookup{}, err)
		}
		f.CleanedUp = true
		if err := r.save(ctx); err != nil {
			return nil, err
		}
	}
	at := slices.IndexFunc(hooks, func(h render.Hook) bool { return r.idOf(h) == f.Hook })
	retry := f.Retry || at < 0
	if !retry && !hasPolicy(hooks[at], onFailure) {
		live, err := r.site.destination.follow(ctx, f.Hook)
		if err == nil && live == nil {
			// The cache may not have seen it yet.
			var found *unstructured.Unstructured
			found, err = r.fetch(ctx, f.Hook)
			retry = found == nil
		}
		if err != nil {
			return nil, err
		}
	}
	if !retry {
		return &Wait{Reason: reasonHookFailed, Failed: true, Message: fmt.Sprintf(
			"%s; to run it again: kubectl -n %s annotate secret %s %s=true", f.Message, r.site.Owner.Namespace, r.name, retryAnnotation)}, nil
	}
	// The failed hook may need the objects that were deleted with it, but no Job runs twice.
	for _, h := range hooks {
		if !runs(h.Manifest) && hasPolicy(h, onSuccess) {
			r.state.Completed = without(r.state.Completed, r.idOf(h))
		}
	}
	r.state.Failure, r.state.Attempt = nil, rand.Text()[:10]
	return nil, nil
}

// cleanUp deletes the finished hooks whose policy says so, the last first. A Job that succeeded and stays gets its TTL.
func (r *Release) cleanUp(ctx context.Context, hooks []render.Hook) error {
	for _, h := range slices.Backward(hooks) {
		id := r.idOf(h)
		succeeded, failed := slices.Contains(r.state.Completed, id), r.state.Failure != nil && r.state.Failure.Hook == id
		ttl, hasTTL, _ := unstructured.NestedInt64(h.Manifest.Object, ttlField...)
		switch {
		case succeeded && hasPolicy(h, onSuccess), failed && hasPolicy(h, onFailure):
			// Helm never deletes a CRD, since the users' objects would go with it.
			if err := r.deleteHook(ctx, id, func(live *unstructured.Unstructured) bool { return live.GetKind() == "CustomResourceDefinition" }); err != nil {
				return err
			}
			r.state.HookObjects = without(r.state.HookObjects, id)
		case succeeded && hasTTL:
			client, err := r.site.destination.client(ctx, id)
			if err == nil {
				patch := fmt.Appendf(nil, `{"spec": {"ttlSecondsAfterFinished": %d}}`, ttl)
				_, err = client.Patch(ctx, id.Name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: fieldManager})
			}
			if ignoreNotFound(err) != nil {
				return err
			}
		}
	}
	return nil
}

// deleteHook deletes an object if a hook of this release made it, and it is not spared.
func (r *Release) deleteHook(ctx context.Context, id render.Lookup, spare func(*unstructured.Unstructured) bool) error {
	live, err := r.fetch(ctx, id)
	if live == nil || releaseOf(live.GetAnnotations()[hookAnnotation]) != releaseOf(r.stamp()) || spare(live) {
		return err
	}
	// An object that was a hook once may have been adopted since.
	if live.GetLabels()[render.LabelComponent] != "" && live.GetAnnotations()[helmHookAnnotation] == "" {
		return nil
	}
	return r.delete(ctx, id, live)
}

func (r *Release) delete(ctx context.Context, id render.Lookup, live *unstructured.Unstructured) error {
	client, err := r.site.destination.client(ctx, id)
	if err != nil {
		return err
	}
	return ignoreNotFound(client.Delete(ctx, id.Name, metav1.DeleteOptions{
		Preconditions: metav1.NewUIDPreconditions(string(live.GetUID())), PropagationPolicy: new(metav1.DeletePropagationBackground),
	}))
}
