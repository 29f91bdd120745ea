package convert

import (
	"github.com/Masterminds/semver/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-dev/trimtab/internal/render"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
	"github.com/trimtab-dev/trimtab/pkg/manifest"
)

const (
	oamGroup = "core.oam.dev"
	// velaNamespace and systemNamespace hold the definitions that every namespace can use.
	velaNamespace   = "vela-system"
	systemNamespace = "trimtab-system"
)

// IsDefinition reports whether a document is a KubeVela ComponentDefinition or TraitDefinition.
func IsDefinition(doc manifest.Document) bool {
	kind := doc.Unstructured().GroupVersionKind()
	return kind.Group == oamGroup && (kind.Kind == string(render.ComponentKind) || kind.Kind == string(render.TraitKind))
}

// Definition converts a document for which [IsDefinition] holds. The object is a *v1alpha1.ComponentDefinition or a
// *v1alpha1.TraitDefinition, or nil if a finding is [Refused]. One from vela-system moves to trimtab-system. The error
// is a field of the wrong type.
func Definition(doc manifest.Document) (metav1.Object, []Finding, error) {
	s := newSource(doc)
	velaDefinition(s)
	s.root.sweep(Lost)
	if s.err != nil || len(s.objects) == 0 {
		return nil, s.findings, s.err
	}
	object, _ := s.objects[0].(metav1.Object)
	return object, s.findings, nil
}

func velaDefinition(s *source) {
	meta, spec := metadata(s.root.get("metadata")), s.root.get("spec")
	if meta.Namespace == velaNamespace {
		meta.Namespace = systemNamespace
		s.root.get("metadata", "namespace").report(Note, "moves to %s, where every namespace finds it", systemNamespace)
	}
	// These tell KubeVela about the objects that the template makes, which Trimtab reads from the objects.
	for _, key := range []string{"workload", "definitionRef", "childResourceKinds", "podSpecPath", "podDisruptive"} {
		spec.get(key).take()
	}
	status := v1alpha1.StatusTemplates{
		HealthPolicy: spec.get("status", "healthPolicy").text(), CustomStatus: spec.get("status", "customStatus").text(),
	}
	version := spec.get("version").text()
	schematic, ok := velaSchematic(spec)
	switch {
	case !ok:
	case s.Kind != string(render.TraitKind):
		s.emit(&v1alpha1.ComponentDefinition{
			ObjectMeta: meta, Spec: v1alpha1.ComponentDefinitionSpec{Schematic: schematic, Status: status, Version: version},
		})
	case schematic.CUE == nil:
		spec.get("schematic").refuse("a trait needs a CUE template")
	default:
		velaTraitSwitches(spec)
		s.emit(&v1alpha1.TraitDefinition{ObjectMeta: meta, Spec: v1alpha1.TraitDefinitionSpec{
			Schematic: v1alpha1.TraitSchematic{CUE: *schematic.CUE}, Status: status, Version: version,
			AppliesToWorkloads: spec.get("appliesToWorkloads").texts(), ConflictsWith: spec.get("conflictsWith").texts(),
		}})
	}
}

func velaTraitSwitches(spec node) {
	spec.get("workloadRefPath").drop(Lost, "no reference to the workload is filled in: write it in the template, from context.output")
	if stage := spec.get("stage"); stage.text() != "DefaultDispatch" {
		stage.drop(Lost, "a trait's objects are applied together with the workload")
	}
	if field := spec.get("controlPlaneOnly"); field.flag() {
		field.report(Safeguard, "the trait's objects would go to the component's clusters instead of staying in this one")
	}
	for _, key := range []string{"manageWorkload", "revisionEnabled", "skipRevisionAffect"} {
		if field := spec.get(key); field.flag() {
			field.report(Lost, "Trimtab applies the workload itself, and keeps revisions of whole Applications")
		}
	}
}

func velaSchematic(spec node) (schematic v1alpha1.ComponentSchematic, ok bool) {
	n := spec.get("schematic")
	switch template := n.get("cue", "template").or(spec.get("extension", "template")); {
	case template.present():
		schematic.CUE = &v1alpha1.CUE{Template: template.text()}
	case n.get("helm").present():
		schematic.Helm = velaChart(n.get("helm"))
	case n.get("kube").present():
		workload := newWorkload(n.get("kube", "template"), n.get("kube", "parameters"), false)
		schematic.CUE = &v1alpha1.CUE{Template: workload.template()}
	case n.get("terraform").present():
		n.get("terraform").refuse("Trimtab does not run Terraform")
	default:
		n.refuse("the definition has no CUE template or Helm chart")
	}
	return schematic, !spec.owner.has(Refused)
}

func velaChart(n node) *v1alpha1.Helm {
	chart := n.get("release", "chart", "spec")
	helm := &v1alpha1.Helm{
		Repository: n.get("repository", "url").required(), Chart: chart.get("chart").required(), Version: chart.get("version").text(),
	}
	if _, err := semver.NewVersion(helm.Version); err != nil {
		chart.get("version").refuse("the chart must be pinned to one exact version")
	}
	if secret := n.get("repository", "secretRef", "name").text(); secret != "" {
		helm.SecretRef = &v1alpha1.Reference{Name: secret}
	}
	n.get("release", "values").drop(Lost, "a definition holds no values: give them as each component's properties")
	return helm
}
