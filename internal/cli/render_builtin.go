package cli

import (
	"fmt"
	"io"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-dev/trimtab/internal/render"
	"github.com/trimtab-dev/trimtab/internal/render/builtin"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
)

// writeBuiltin prints a built-in as a definition that can be applied.
func writeBuiltin(w io.Writer, output *outputFlag, name string) error {
	for _, d := range builtin.All() {
		if d.Name == name {
			return output.write(w, manifestOf(d))
		}
	}
	return fmt.Errorf("there is no built-in %q: they are %s", name, strings.Join(builtinNames(), ", "))
}

func builtinNames() (names []string) {
	for _, d := range builtin.All() {
		names = append(names, d.Name)
	}
	return names
}

func manifestOf(d render.Definition) metav1.Object {
	// YAML writes text with a tab as one long quoted line.
	spaced := strings.NewReplacer("\t", "  ").Replace
	kind, meta := metav1.TypeMeta{APIVersion: v1alpha1.SchemeGroupVersion.String(), Kind: string(d.Kind)}, metav1.ObjectMeta{Name: d.Name}
	template := v1alpha1.CUE{Template: spaced(d.Template)}
	status := v1alpha1.StatusTemplates{HealthPolicy: spaced(d.HealthPolicy), CustomStatus: spaced(d.CustomStatus)}
	if d.Kind == render.TraitKind {
		return &v1alpha1.TraitDefinition{TypeMeta: kind, ObjectMeta: meta, Spec: v1alpha1.TraitDefinitionSpec{
			Schematic: v1alpha1.TraitSchematic{CUE: template}, Status: status, AppliesToWorkloads: d.AppliesToWorkloads,
		}}
	}
	return &v1alpha1.ComponentDefinition{TypeMeta: kind, ObjectMeta: meta, Spec: v1alpha1.ComponentDefinitionSpec{
		Schematic: v1alpha1.ComponentSchematic{CUE: &template}, Status: status,
	}}
}
