package podmeta

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/kubernetes"

	"github.com/trimtab-dev/trimtab/pkg/podmeta"
)

const (
	rememberedSelectors = 4096
	selectorLifetime    = 24 * time.Hour
)

// selectors finds the selectors of pods' controllers. It asks the server, since a ReplicaSet makes its pods before an
// informer would hear of it, and asks once for each, since a selector cannot change.
type selectors struct {
	client kubernetes.Interface
	known  *cache.LRUExpireCache
	custom customSelectors
}

type controllerKey struct {
	namespace string
	uid       types.UID
}

func newSelectors(client kubernetes.Interface) *selectors {
	return &selectors{
		client: client, known: cache.NewLRUExpireCache(rememberedSelectors),
		custom: customSelectors{client: client.Discovery().RESTClient(), known: cache.NewLRUExpireCache(rememberedSelectors)},
	}
}

// plan looks the selector up only if a label is to be written and depends on it. Beside an error, the plan is still
// safe: it withholds those labels.
func (s *selectors) plan(ctx context.Context, policy *podmeta.Policy, planFor func(podmeta.Input) podmeta.Plan, in podmeta.Input) (podmeta.Plan, error) {
	plan, ref := planFor(in), metav1.GetControllerOfNoCopy(in.Pod)
	lookup := s.lookup
	if len(plan.Write.Labels) > 0 && isCustom(ref) {
		lookup = s.custom.lookup
	} else if policy.Mode() != podmeta.ModeEnforce || !slices.ContainsFunc(plan.Withheld, lacksSelector) {
		return plan, nil
	}
	var err error
	if in.Selector, err = lookup(ctx, cmp.Or(in.Namespace, in.Pod.Namespace), ref); err != nil {
		plan.Write.Labels = nil
		return plan, fmt.Errorf("reading the selector of %s %s: %w", ref.Kind, ref.Name, err)
	}
	return planFor(in), nil
}

func lacksSelector(w podmeta.Withheld) bool { return w.Reason == podmeta.ReasonSelectorUnknown }

// lookup returns nil if the controller no longer exists.
func (s *selectors) lookup(ctx context.Context, namespace string, ref *metav1.OwnerReference) (labels.Selector, error) {
	key := controllerKey{namespace, ref.UID}
	if known, ok := s.known.Get(key); ok {
		return known.(labels.Selector), nil
	}
	uid, written, err := s.fetch(ctx, namespace, ref)
	if err != nil || uid != ref.UID {
		return nil, ignoreNotFound(err)
	}
	selector, err := metav1.LabelSelectorAsSelector(written)
	if err == nil && ref.Kind != "ReplicationController" { // The one kind whose selector can be edited.
		s.known.Add(key, selector, selectorLifetime)
	}
	return selector, err
}

func (s *selectors) fetch(ctx context.Context, namespace string, ref *metav1.OwnerReference) (types.UID, *metav1.LabelSelector, error) {
	var latest metav1.GetOptions
	// A typed client returns an empty object beside an error.
	switch ref.Kind {
	case "ReplicaSet":
		c, err := s.client.AppsV1().ReplicaSets(namespace).Get(ctx, ref.Name, latest)
		return c.UID, c.Spec.Selector, err
	case "StatefulSet":
		c, err := s.client.AppsV1().StatefulSets(namespace).Get(ctx, ref.Name, latest)
		return c.UID, c.Spec.Selector, err
	case "DaemonSet":
		c, err := s.client.AppsV1().DaemonSets(namespace).Get(ctx, ref.Name, latest)
		return c.UID, c.Spec.Selector, err
	case "Job":
		c, err := s.client.BatchV1().Jobs(namespace).Get(ctx, ref.Name, latest)
		return c.UID, c.Spec.Selector, err
	case "ReplicationController":
		c, err := s.client.CoreV1().ReplicationControllers(namespace).Get(ctx, ref.Name, latest)
		return c.UID, &metav1.LabelSelector{MatchLabels: c.Spec.Selector}, err
	}
	return "", nil, fmt.Errorf("the kind %s is not supported", ref.Kind)
}
