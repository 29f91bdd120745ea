package podmeta

import (
	"context"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/trimtab-dev/trimtab/pkg/podmeta"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

const fieldManager = "trimtab-podmeta"

type backfill struct {
	client     kubernetes.Interface
	policy     *livePolicy
	pods       watch.Lister[*corev1.Pod]
	namespaces watch.Lister[*metav1.PartialObjectMetadata]
	selectors  *selectors
	pacer      *pacer
	findings   *findings
	counters   *counters
}

// Reconcile runs again when the pod, the policy or anything else that it read changes.
func (r *backfill) Reconcile(ctx context.Context, pod *corev1.Pod) error {
	policy, release := r.policy.use(ctx)
	defer release()
	defer r.forgetIfGone(pod)

	in, err := r.input(ctx, policy, pod)
	if err != nil {
		return ignoreNotFound(err) // The pod has gone, or its Namespace has yet to reach the cache.
	}
	plan, err := r.selectors.plan(ctx, policy, policy.Backfill, in)
	r.findings.report(ctx, pod.UID, plan)
	if err != nil {
		return err
	}
	if plan.Write.Empty() {
		r.pacer.forget(pod.UID)
		return nil
	}
	if wait := r.pacer.turn(pod.UID, policy); wait > 0 {
		return reconciler.RequeueAfter(wait)
	}
	return r.write(ctx, in.Pod, plan.Write)
}

// input gathers what the policy reads.
func (r *backfill) input(ctx context.Context, policy *podmeta.Policy, pod *corev1.Pod) (podmeta.Input, error) {
	in := podmeta.Input{Pod: pod}
	if policy.NeedsNamespace() {
		namespace, err := r.namespaces.Get(ctx, "", pod.Namespace)
		if err != nil {
			return in, err
		}
		in.NamespaceMeta = &namespace.ObjectMeta
	}
	if policy.Backfill(in).Skip != "" {
		return in, nil
	}
	var err error
	if in.Pod, err = r.readable(ctx, policy, pod); err != nil {
		return in, err
	}
	in.TrimmedAnnotationBytes = trimmedBytes(in.Pod)
	if ref := podmeta.PlaceholderOwner(pod); ref != nil {
		owner, err := r.pods.Get(ctx, pod.Namespace, ref.Name)
		if err == nil {
			owner, err = r.readable(ctx, policy, owner)
		}
		if err != nil {
			return in, ignoreNotFound(err)
		}
		in.Owner = &owner.ObjectMeta
	}
	return in, nil
}

// readable returns the cached pod, or the server's if the policy reads an annotation that was too long to cache.
func (r *backfill) readable(ctx context.Context, policy *podmeta.Policy, pod *corev1.Pod) (*corev1.Pod, error) {
	if !readsTrimmed(policy, pod) {
		return pod, nil
	}
	whole, err := r.client.CoreV1().Pods(pod.Namespace).Get(ctx, pod.Name, metav1.GetOptions{})
	if err != nil {
		return nil, fmt.Errorf("reading the long annotations of Pod %s: %w", pod.Name, err)
	}
	return whole, nil
}

// write patches only the version that was planned for, so a key that someone has set since is never overwritten.
func (r *backfill) write(ctx context.Context, pod *corev1.Pod, changes podmeta.Changes) error {
	patch, err := json.Marshal(map[string]metav1.ObjectMeta{"metadata": {
		ResourceVersion: pod.ResourceVersion, Annotations: changes.Annotations, Labels: changes.Labels,
	}})
	if err != nil {
		return err
	}
	_, err = r.client.CoreV1().Pods(pod.Namespace).Patch(ctx, pod.Name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: fieldManager})
	switch {
	case err == nil:
		r.counters.add(ctx, r.counters.filled)
		return nil
	case apierrors.IsConflict(err), apierrors.IsNotFound(err):
		return nil // The pod's change is on its way to the cache, and queues the key again.
	}
	r.pacer.failed(pod.UID)
	return fmt.Errorf("filling in the pod's metadata: %w", err)
}

func (r *backfill) forget(pod types.UID) {
	r.pacer.forget(pod)
	r.findings.forget(pod)
}

// forgetIfGone covers a pod that was deleted, and so forgotten, before its last reconcile made a note of it.
func (r *backfill) forgetIfGone(pod *corev1.Pod) {
	if now, err := r.pods.Get(context.Background(), pod.Namespace, pod.Name); apierrors.IsNotFound(err) || (err == nil && now.UID != pod.UID) {
		r.forget(pod.UID)
	}
}

func ignoreNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
