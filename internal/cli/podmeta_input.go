package cli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/trimtab-dev/trimtab/pkg/manifest"
	"github.com/trimtab-dev/trimtab/pkg/podmeta"
)

type objectID struct{ kind, namespace, name string }

func (id objectID) title() string { return fmt.Sprintf("%s %s/%s", id.kind, id.namespace, id.name) }

// podSubject is a Pod, or the pod that a workload would make.
type podSubject struct {
	objectID
	input          podmeta.Input
	namespaceGiven bool
}

// podInput is what the files say of pods. Any object may come before or after those that it refers to, so all are kept
// until the end, in a form that is smaller than their text.
type podInput struct {
	pods       []packedPod
	byID       map[objectID]int
	namespaces map[string]*metav1.ObjectMeta
}

type packedPod struct {
	objectID
	line     int
	protobuf []byte
	selector labels.Selector
}

// readPods fails unless the input has a Pod or workload, and one of each of the names.
func readPods(cmd *cobra.Command, files *fileFlags, namespace string, names []string) (*podInput, error) {
	in := &podInput{byID: map[objectID]int{}, namespaces: map[string]*metav1.ObjectMeta{}}
	var first manifest.Document
	err := files.each(cmd, func(d manifest.Document) error {
		if first.Object == nil {
			first = d
		}
		fields := &fieldReader{document: d}
		if d.Object["kind"] == "Namespace" {
			meta := readMeta(fields, "metadata")
			meta.Labels[corev1.LabelMetadataName] = meta.Name
			in.namespaces[meta.Name] = &meta
		} else if at, ok := podPath(d); ok {
			pod := readPod(fields, at, namespace)
			in.byID[pod.objectID], in.pods = len(in.pods), append(in.pods, pod)
		}
		return fields.err
	})
	if err != nil {
		return nil, err
	}
	if len(in.pods) == 0 {
		return nil, first.Errorf([]string{"kind"}, "kind %q is not Pod and has no pod template, and the input holds no Pod elsewhere", first.Object["kind"])
	}
	for _, name := range names {
		if !slices.ContainsFunc(in.pods, func(p packedPod) bool { return p.name == name }) {
			return nil, fmt.Errorf("the input holds no Pod or workload named %q", name)
		}
	}
	return in, nil
}

// subject joins a pod to its Namespace, controller and owner, where the input has those.
func (in *podInput) subject(p packedPod) podSubject {
	s := podSubject{objectID: p.objectID, input: podmeta.Input{Namespace: p.namespace, Pod: p.unpack(), Selector: p.selector}}
	if s.input.Pod.UID == "" {
		s.input.Nonce = fmt.Sprint(p.title(), p.line) // stands in for the admission request's UID
	}
	if s.input.NamespaceMeta, s.namespaceGiven = in.namespaces[p.namespace]; !s.namespaceGiven {
		s.input.NamespaceMeta = &metav1.ObjectMeta{Labels: map[string]string{corev1.LabelMetadataName: p.namespace}}
	}
	if ref := metav1.GetControllerOf(s.input.Pod); ref != nil && p.kind == "Pod" {
		if i, ok := in.byID[objectID{ref.Kind, p.namespace, ref.Name}]; ok {
			s.input.Selector = in.pods[i].selector
		}
	}
	if ref := podmeta.PlaceholderOwner(s.input.Pod); ref != nil {
		if i, ok := in.byID[objectID{"Pod", p.namespace, ref.Name}]; ok {
			s.input.Owner = &in.pods[i].unpack().ObjectMeta
		}
	}
	return s
}

func (p packedPod) unpack() *corev1.Pod {
	pod := &corev1.Pod{}
	_ = pod.Unmarshal(p.protobuf) // It is what Marshal wrote.
	return pod
}

// podPath goes by shape, so that it also finds the templates of custom kinds.
func podPath(d manifest.Document) ([]string, bool) {
	if d.Object["kind"] == "Pod" {
		return nil, true
	}
	for _, at := range [][]string{{"spec", "template"}, {"spec", "jobTemplate", "spec", "template"}, {"template"}} {
		if probe := (fieldReader{document: d}); probe.value(subpath(at, "spec", "containers")...) != nil {
			return at, true
		}
	}
	return nil, false
}

// readPod reads only what the resolver uses, so the rest may be incomplete.
func readPod(fields *fieldReader, at []string, namespace string) packedPod {
	meta := readMeta(fields, "metadata")
	id := objectID{fields.text("kind"), cmp.Or(meta.Namespace, namespace), cmp.Or(meta.Name, meta.GenerateName)}
	if len(validation.IsDNS1123Label(id.namespace)) > 0 {
		fields.fail([]string{"metadata", "namespace"}, fmt.Sprintf("%q is an invalid namespace", id.namespace))
	}
	pod := &corev1.Pod{
		ObjectMeta: readMeta(fields, subpath(at, "metadata")...),
		Spec: corev1.PodSpec{
			SchedulerName: fields.text(subpath(at, "spec", "schedulerName")...),
			NodeName:      fields.text(subpath(at, "spec", "nodeName")...),
		},
		Status: corev1.PodStatus{Phase: corev1.PodPhase(fields.text(subpath(at, "status", "phase")...))},
	}
	packed := packedPod{objectID: id, line: fields.document.Line}
	packed.protobuf, _ = pod.Marshal() // These fields always encode.
	if len(at) > 0 {
		packed.selector = readSelector(fields, subpath(at[:len(at)-1], "selector"))
	}
	return packed
}

func readMeta(fields *fieldReader, at ...string) metav1.ObjectMeta {
	// A misspelt "labels" would otherwise be explained as a pod with none.
	known := metav1.ObjectMeta{}.SwaggerDoc()
	for _, field := range slices.Sorted(maps.Keys(fields.object(at...))) {
		if known[field] == "" {
			fields.fail(subpath(at, field), "is an unknown field")
		}
	}
	return metav1.ObjectMeta{
		Name:              fields.text(subpath(at, "name")...),
		GenerateName:      fields.text(subpath(at, "generateName")...),
		Namespace:         fields.text(subpath(at, "namespace")...),
		UID:               types.UID(fields.text(subpath(at, "uid")...)),
		Labels:            fields.textMap(subpath(at, "labels")...),
		Annotations:       fields.textMap(subpath(at, "annotations")...),
		OwnerReferences:   decodeField[[]metav1.OwnerReference](fields, subpath(at, "ownerReferences")...),
		DeletionTimestamp: decodeField[*metav1.Time](fields, subpath(at, "deletionTimestamp")...),
	}
}

// readSelector also takes the plain map of a ReplicationController.
func readSelector(fields *fieldReader, at []string) labels.Selector {
	raw := fields.object(at...)
	_, hasLabels := raw["matchLabels"]
	if _, hasExpressions := raw["matchExpressions"]; !hasLabels && !hasExpressions {
		return labels.SelectorFromValidatedSet(fields.textMap(at...))
	}
	selector, err := metav1.LabelSelectorAsSelector(decodeField[*metav1.LabelSelector](fields, at...))
	if err != nil {
		fields.fail(at, "is invalid: "+err.Error())
	}
	return selector
}
