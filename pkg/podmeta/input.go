package podmeta

import (
	"cmp"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// Input is a pod and what the caller knows of its surroundings. Nothing in it
// is modified.
type Input struct {
	// Pod is read for its metadata, spec.schedulerName, spec.nodeName and
	// status.phase. It may be trimmed to [Policy.Keys].
	Pod *corev1.Pod
	// Namespace overrides the pod's own, which can be empty at admission.
	Namespace string
	// NamespaceMeta is the Namespace object's metadata. If
	// [Policy.NeedsNamespace] and it is nil, plans leave the pod alone.
	NamespaceMeta *metav1.ObjectMeta
	// Owner is the metadata of the Pod that [PlaceholderOwner] names, if any.
	Owner *metav1.ObjectMeta
	// Selector is that of the pod's controller. If it is nil and the controller
	// is a ReplicaSet, ReplicationController, StatefulSet, DaemonSet or Job,
	// plans withhold every label. Pass labels.Everything() for "has none".
	Selector labels.Selector
	// Nonce makes a generated ID unique under the uniqueIDs setting: pass the
	// admission request's UID. The default is the pod's UID. With neither, no
	// unique ID is generated.
	Nonce string
	// TrimmedAnnotationBytes is the length of the keys and values of any
	// annotations trimmed from Pod, which count towards the size limit.
	TrimmedAnnotationBytes int
}

func (in Input) namespace() string { return cmp.Or(in.Namespace, in.Pod.Namespace) }

// lookup reads a key of pod, which is in.Pod or in.Owner, or of the namespace.
func (in Input) lookup(pod *metav1.ObjectMeta, s Source) (string, bool) {
	var values map[string]string
	switch {
	case s.Origin == OriginAnnotation:
		values = pod.Annotations
	case s.Origin == OriginLabel:
		values = pod.Labels
	case in.NamespaceMeta != nil:
		values = in.NamespaceMeta.Annotations
	}
	value, ok := values[s.Key]
	return value, ok
}

var (
	mirrorKey       = Source{Origin: OriginAnnotation, Key: corev1.MirrorPodAnnotationKey}
	placeholderKeys = []Source{
		{Origin: OriginAnnotation, Key: "internal." + yunikornDomain + "placeholder"},
		{Origin: OriginAnnotation, Key: yunikornDomain + "placeholder"},
		{Origin: OriginLabel, Key: "placeholder"},
	}
)

func isPlaceholder(pod *corev1.Pod) bool {
	return slices.ContainsFunc(placeholderKeys, func(key Source) bool {
		value, _ := Input{}.lookup(&pod.ObjectMeta, key)
		return isTrue(value)
	})
}

// PlaceholderOwner returns the reference to the Pod that a gang-scheduling
// placeholder stands in for, and nil for any other pod.
func PlaceholderOwner(pod *corev1.Pod) *metav1.OwnerReference {
	if pod == nil || !isPlaceholder(pod) {
		return nil
	}
	for _, ref := range pod.OwnerReferences {
		if ref.APIVersion == "v1" && ref.Kind == "Pod" {
			return &ref
		}
	}
	return nil
}

// owner ignores a later Pod that has taken the owner's name.
func (in Input) owner() *metav1.ObjectMeta {
	if in.Owner == nil {
		return nil
	}
	if ref := PlaceholderOwner(in.Pod); ref != nil && ref.UID != "" && in.Owner.UID != "" && ref.UID != in.Owner.UID {
		return nil
	}
	return in.Owner
}

func isTrue(text string) bool {
	value, err := strconv.ParseBool(text)
	return err == nil && value
}
