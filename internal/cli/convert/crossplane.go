package convert

import (
	"cmp"
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"knative.dev/pkg/kmeta"

	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
)

const (
	workloadGroup         = "workload.crossplane.io"
	objectGroup           = "kubernetes.crossplane.io"
	namespacedObjectGroup = "kubernetes.m.crossplane.io"

	// placementLabel ties a RemoteResource to the Placement that was made for it.
	placementLabel = "trimtab.dev/placement"
)

func (in *input) convertCrossplane(s *source) {
	switch s.Kind {
	case "KubernetesApplication":
		kubernetesApplication(s)
	case "KubernetesApplicationResource":
		in.kubernetesApplicationResource(s)
	case "KubernetesTarget":
		kubernetesTarget(s)
	case "Object":
		in.providerObject(s)
	case "ProviderConfig", "ClusterProviderConfig":
		providerConfig(s)
	case "ProviderConfigUsage":
		s.root.drop(Note, "is Crossplane's own bookkeeping")
	default:
		s.refuseKind()
	}
}

func kubernetesApplication(s *source) {
	s.root.report(Note, "KubernetesApplication is a removed API: Crossplane no longer has it")
	spec := s.root.get("spec")
	placement := &v1alpha1.Placement{ObjectMeta: metadata(s.root.get("metadata"))}
	placement.Spec.TargetSelector = labelSelector(spec.get("targetSelector").or(spec.get("clusterSelector")), Safeguard)
	if target := targetReference(spec); target != "" {
		spec.get("targetSelector").or(spec.get("clusterSelector")).drop(Note, "the Placement stays with Target %q, which is already chosen", target)
		placement.Spec.TargetSelector = targetsNamed(target)
	}
	// Crossplane knew an application's resources by their owner, so two applications may well use the same labels.
	group := map[string]string{placementLabel: kmeta.ChildName(s.name, "")}
	selector := cmp.Or(labelSelector(spec.get("resourceSelector"), Lost), matching(nil))
	original, err := metav1.LabelSelectorAsSelector(selector.LabelSelector())
	maps.Copy(selector.MatchLabels, matching(group).MatchLabels)
	seen := names{}
	for _, template := range spec.get("resourceTemplates").items() {
		meta := metadata(template.get("metadata"))
		if seen[meta.Name] {
			template.get("metadata", "name").invalid("is a duplicate name: %q", meta.Name)
		}
		if err == nil && !original.Matches(labels.Set(meta.Labels)) {
			spec.get("resourceSelector").report(Note, "does not match every template, so label %s alone groups them", placementLabel)
			selector = matching(group)
		}
		seen[meta.Name], meta.Namespace = true, s.namespace
		maps.Copy(meta.Labels, group)
		s.emit(templatedResource(meta, template.get("spec")))
		template.get("spec").sweep(Safeguard)
		placement.Spec.ExpectedResources++
	}
	placement.Spec.ResourceSelector = selector
	s.emit(placement)
	spec.sweep(Safeguard)
}

func targetReference(spec node) string {
	reference := spec.get("targetRef").or(spec.get("clusterRef"))
	reference.take()
	return reference.get("name").text()
}

func templatedResource(meta metav1.ObjectMeta, spec node) *v1alpha1.RemoteResource {
	spec.get("template", "metadata", "name").required()
	resource := remoteResource(meta, spec.get("template"), meta.Name)
	for _, secret := range spec.get("secrets").items() {
		name := secret.get("name").required()
		resource.Spec.Secrets = append(resource.Spec.Secrets, v1alpha1.RemoteSecret{Name: name, RemoteName: meta.Name + "-" + name})
	}
	return resource
}

func (in *input) kubernetesApplicationResource(s *source) {
	for _, owner := range s.root.get("metadata", "ownerReferences").items() {
		if kind, name := owner.get("kind").text(), owner.get("name").text(); kind == "KubernetesApplication" {
			if in.find(workloadGroup, kind, s.namespace, name) == nil {
				owner.refuse("is a copy of a template: convert KubernetesApplication %q instead", name)
			} else {
				s.root.drop(Note, "is a copy of a template of KubernetesApplication %q", name)
			}
			return
		}
	}
	spec := s.root.get("spec")
	resource := templatedResource(metadata(s.root.get("metadata")), spec)
	if target := targetReference(spec); target != "" {
		s.emitFor(target, resource)
	} else {
		spec.refuse("has no targetRef")
	}
}

func kubernetesTarget(s *source) {
	spec := s.root.get("spec")
	secret := spec.get("connectionSecretRef", "name")
	if secret.empty() {
		spec.refuse("has no connectionSecretRef yet: write a Target that names the Secret with the cluster's kubeconfig")
		return
	}
	spec.get("clusterRef").drop(Lost, "Trimtab does not copy the cluster's credentials: keep Secret %q up to date, and from being deleted with the original", secret.text())
	s.emit(&v1alpha1.Target{
		ObjectMeta: metadata(s.root.get("metadata")),
		Spec:       v1alpha1.TargetSpec{KubeconfigSecretRef: v1alpha1.KeyReference{Name: secret.text()}},
	})
}

// remoteResource names a manifest that has no name, and gives it the namespace that Crossplane would have.
func remoteResource(meta metav1.ObjectMeta, manifest node, defaultName string) *v1alpha1.RemoteResource {
	object := embedded(manifest)
	object.SetName(cmp.Or(object.GetName(), defaultName))
	kind := object.GroupVersionKind()
	if object.GetNamespace() == "" && knownScope(kind.GroupKind()) == namespaced {
		object.SetNamespace("default")
	}
	manifest.get("apiVersion").reportRemoved(Note, kind)
	return &v1alpha1.RemoteResource{ObjectMeta: meta, Spec: v1alpha1.RemoteResourceSpec{Manifest: *raw(object.Object)}}
}

// emitFor sends a resource to one Target, through a Placement that all such resources share.
func (s *source) emitFor(target string, resource *v1alpha1.RemoteResource) {
	name := kmeta.ChildName(target, "-objects")
	resource.Labels[placementLabel] = name
	s.emit(resource)
	s.shared = append(s.shared, &v1alpha1.Placement{
		ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: resource.Namespace},
		Spec: v1alpha1.PlacementSpec{
			TargetSelector: targetsNamed(target), ResourceSelector: matching(map[string]string{placementLabel: name}),
		},
	})
}
