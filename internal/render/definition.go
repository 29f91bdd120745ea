package render

import (
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
)

// Kind tells the two kinds of definition apart.
type Kind string

// The kinds of definition.
const (
	ComponentKind Kind = "ComponentDefinition"
	TraitKind     Kind = "TraitDefinition"
)

// Definition is all of a definition that decides what is rendered. Revisions store it as JSON, so a field can be added
// but never renamed.
type Definition struct {
	Kind Kind `json:"kind"`
	// Namespace is empty for a built-in.
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`

	// Template or Helm is set.
	Template string         `json:"template,omitempty"`
	Helm     *v1alpha1.Helm `json:"helm,omitempty"`

	// ChartDigest is the sha256 of the archive that Helm led to when a revision was made. Older revisions have none.
	ChartDigest string `json:"chartDigest,omitempty"`

	HealthPolicy       string   `json:"healthPolicy,omitempty"`
	CustomStatus       string   `json:"customStatus,omitempty"`
	AppliesToWorkloads []string `json:"appliesToWorkloads,omitempty"`
	ConflictsWith      []string `json:"conflictsWith,omitempty"`
}

// OfComponent returns what a ComponentDefinition says. It shares memory with d.
func OfComponent(d *v1alpha1.ComponentDefinition) Definition {
	out := Definition{
		Kind: ComponentKind, Namespace: d.Namespace, Name: d.Name, Helm: d.Spec.Schematic.Helm,
		HealthPolicy: d.Spec.Status.HealthPolicy, CustomStatus: d.Spec.Status.CustomStatus,
	}
	if cue := d.Spec.Schematic.CUE; cue != nil {
		out.Template = cue.Template
	}
	return out
}

// OfTrait returns what a TraitDefinition says. It shares memory with d.
func OfTrait(d *v1alpha1.TraitDefinition) Definition {
	return Definition{
		Kind: TraitKind, Namespace: d.Namespace, Name: d.Name, Template: d.Spec.Schematic.CUE.Template,
		HealthPolicy: d.Spec.Status.HealthPolicy, CustomStatus: d.Spec.Status.CustomStatus,
		AppliesToWorkloads: d.Spec.AppliesToWorkloads, ConflictsWith: d.Spec.ConflictsWith,
	}
}
