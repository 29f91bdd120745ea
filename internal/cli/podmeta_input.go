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

// findPods returns the named pods and workloads, or all of them, each joined to
// its Namespace, controller and owner where the input has those.
func findPods(cmd *cobra.Command, files *fileFlags, namespace string, names []string) ([]podSubject, error) {
	var all []podSubject
	namespaces := map[string]*metav1.ObjectMeta{}
	inputs := map[objectID]podmeta.Input{}
	var first manifest.Document
	err := files.each(cmd, func(d manifest.Document) error {
		if first.Object == nil {
			first = d
		}
		fields := &fieldReader{document: d}
		if d.Object["kind"] == "Namespace" {
			meta := readMeta(fields, "metadata")
			meta.Labels[corev1.LabelMetadataName] = meta.Name
			namespaces[meta.Name] = &meta
		} else if at, ok := podPath(d); ok {
			s := readPod(fields, at, namespace)
			all, inputs[s.objectID] = append(all, s), s.input
		}
		return fields.err
	})
	if err != nil {
		return nil, err
	}
	if len(all) == 0 {
		return nil, first.Errorf([]string{"kind"}, "kind %q is not Pod and has no pod template, and the input holds no Pod elsewhere", first.Object["kind"])
	}
	for i := range all {
		s, in := &all[i], &all[i].input
		if in.NamespaceMeta, s.namespaceGiven = namespaces[s.namespace]; !s.namespaceGiven {
			in.NamespaceMeta = &metav1.ObjectMeta{Labels: map[string]string{corev1.LabelMetadataName: s.namespace}}
		}
		if ref := metav1.GetControllerOf(in.Pod); ref != nil && s.kind == "Pod" {
			in.Selector = inputs[objectID{ref.Kind, s.namespace, ref.Name}].Selector
		}
		if ref := podmeta.PlaceholderOwner(in.Pod); ref != nil {
			if owner, ok := inputs[objectID{"Pod", s.namespace, ref.Name}]; ok {
				in.Owner = &owner.Pod.ObjectMeta
			}
		}
	}
	return selectPods(all, names)
}

func selectPods(all []podSubject, names []string) ([]podSubject, error) {
	for _, name := range names {
		if !slices.ContainsFunc(all, func(s podSubject) bool { return s.name == name }) {
			return nil, fmt.Errorf("the input holds no Pod or workload named %q", name)
		}
	}
	return slices.DeleteFunc(all, func(s podSubject) bool { return len(names) > 0 && !slices.Contains(names, s.name) }), nil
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
func readPod(fields *fieldReader, at []string, namespace string) podSubject {
	d := fields.document
	meta := readMeta(fields, "metadata")
	id := objectID{fields.text("kind"), cmp.Or(meta.Namespace, namespace), cmp.Or(meta.Name, meta.GenerateName)}
	if len(validation.IsDNS1123Label(id.namespace)) > 0 {
		fields.fail([]string{"metadata", "namespace"}, fmt.Sprintf("%q is an invalid namespace", id.namespace))
	}
	in := podmeta.Input{Namespace: id.namespace, Pod: &corev1.Pod{
		ObjectMeta: readMeta(fields, subpath(at, "metadata")...),
		Spec: corev1.PodSpec{
			SchedulerName: fields.text(subpath(at, "spec", "schedulerName")...),
			NodeName:      fields.text(subpath(at, "spec", "nodeName")...),
		},
		Status: corev1.PodStatus{Phase: corev1.PodPhase(fields.text(subpath(at, "status", "phase")...))},
	}}
	if in.Pod.UID == "" {
		in.Nonce = fmt.Sprint(id.title(), d.Line) // stands in for the admission request's UID
	}
	if len(at) > 0 {
		in.Selector = readSelector(fields, subpath(at[:len(at)-1], "selector"))
	}
	return podSubject{objectID: id, input: in}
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
