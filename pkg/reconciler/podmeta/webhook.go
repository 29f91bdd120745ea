package podmeta

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	kubeclient "knative.dev/pkg/client/injection/kube/client"

	"github.com/trimtab-dev/trimtab/internal/process/policyreport"
	"github.com/trimtab-dev/trimtab/pkg/admission"
	"github.com/trimtab-dev/trimtab/pkg/podmeta"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

const (
	admissionTimeout = 3 * time.Second
	// lookupTimeout leaves time to answer with what is known.
	lookupTimeout = 2 * time.Second
)

// Webhook fills in the metadata of pods as they are created. It is registered only for the namespaces that the policy
// covers, and fails open.
var Webhook = admission.Define(webhookName, buildWebhook)

func buildWebhook(ctx context.Context) (*admission.Handler, error) {
	policy, err := followPolicy(ctx, policyreport.Webhook)
	if err != nil {
		return nil, err
	}
	counters, err := newCounters(ctx, webhookName, policy)
	if err != nil {
		return nil, err
	}
	a := &admitter{
		client:     kubeclient.Get(ctx),
		policy:     policy,
		namespaces: watch.For(ctx, watch.Metadata(ctx, namespaceKind)),
		selectors:  newSelectors(kubeclient.Get(ctx)),
		counters:   counters,
	}
	return admission.Mutate(a.admit, admission.Operations(admission.Create), admission.Dynamic(policy.registration),
		admission.FailOpen(), admission.Timeout(admissionTimeout), admission.Reinvoke())
}

type admitter struct {
	client     kubernetes.Interface
	policy     *livePolicy
	namespaces watch.Lister[*metav1.PartialObjectMetadata]
	selectors  *selectors
	counters   *counters
}

func (a *admitter) admit(ctx context.Context, pod *corev1.Pod) error {
	policy, release := a.policy.use(ctx)
	defer release()
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()

	in, err := a.input(ctx, policy, pod)
	if err != nil {
		return err
	}
	plan, err := a.selectors.plan(ctx, policy, policy.Admit, in)
	if err != nil {
		admission.Warnf(ctx, "no label was filled in: %v", err)
	}
	for _, warning := range plan.Warnings {
		admission.Warnf(ctx, "%s", warning)
	}
	plan.Write.Apply(pod)
	if !admission.RequestFrom(ctx).DryRun {
		a.count(ctx, policy, plan)
	}
	return nil
}

// input gathers what the policy reads.
func (a *admitter) input(ctx context.Context, policy *podmeta.Policy, pod *corev1.Pod) (in podmeta.Input, err error) {
	request := admission.RequestFrom(ctx)
	in = podmeta.Input{Pod: pod, Namespace: request.Namespace, Nonce: string(request.UID)}
	if policy.NeedsNamespace() {
		if in.NamespaceMeta, err = a.namespace(ctx, request.Namespace); err != nil {
			return in, fmt.Errorf("reading Namespace %s: %w", request.Namespace, err)
		}
	}
	if ref := podmeta.PlaceholderOwner(pod); ref != nil && policy.Admit(in).Skip == "" {
		owner, err := a.client.CoreV1().Pods(request.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
		if err == nil {
			in.Owner = &owner.ObjectMeta
		} else if !apierrors.IsNotFound(err) {
			return in, fmt.Errorf("reading the placeholder's owner, Pod %s: %w", ref.Name, err)
		}
	}
	return in, nil
}

// namespace asks the server for one that is too new to be cached.
func (a *admitter) namespace(ctx context.Context, name string) (*metav1.ObjectMeta, error) {
	if cached, err := a.namespaces.Get(ctx, "", name); err == nil {
		return &cached.ObjectMeta, nil
	}
	live, err := a.client.CoreV1().Namespaces().Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	return &live.ObjectMeta, nil
}

// count records what the controller can miss: it never sees a pod that finishes at once, and filling in hides from it
// that a legacy label was the source.
func (a *admitter) count(ctx context.Context, policy *podmeta.Policy, plan podmeta.Plan) {
	for _, v := range plan.Values {
		if len(v.Conflicts) > 0 {
			a.counters.addConflict(ctx, v)
		}
		if v.Legacy {
			a.counters.addLegacy(ctx, v)
		}
	}
	for _, w := range plan.Withheld {
		if policy.Mode() == podmeta.ModeEnforce || !lacksSelector(w) {
			a.counters.addWithheld(ctx, w)
		}
	}
	if !plan.Write.Empty() {
		a.counters.add(ctx, a.counters.filled)
	}
}
