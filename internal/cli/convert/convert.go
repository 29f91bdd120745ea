package convert

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/trimtab-dev/trimtab/internal/render"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
	"github.com/trimtab-dev/trimtab/pkg/manifest"
)

// Options say how to convert.
type Options struct {
	// Renderer tries out the definitions and Applications.
	Renderer render.Renderer
	// AllowLossy writes the documents that lose a safeguard.
	AllowLossy bool
}

// Outcome is how a document fared.
type Outcome string

// The outcomes.
const (
	Clean   Outcome = "clean"
	Lossy   Outcome = "lossy"
	LeftOut Outcome = "refused"
)

// Result is a conversion.
type Result struct {
	// Objects are in an order in which they can be applied.
	Objects []*unstructured.Unstructured
	// Findings are grouped by document, in the order of files and lines.
	Findings []Finding
	// Outcomes counts the documents.
	Outcomes map[Outcome]int
}

// Convert converts documents, which may refer to each other. It fails on a field of the wrong type, and on two
// documents or results with one name.
func Convert(ctx context.Context, documents []manifest.Document, options Options) (Result, error) {
	in, err := convertAll(documents)
	if err == nil {
		err = in.try(ctx, options.Renderer)
	}
	if err != nil {
		return Result{}, err
	}
	return in.collect(options.AllowLossy)
}

func convertAll(documents []manifest.Document) (*input, error) {
	in, err := newInput(documents)
	if err != nil {
		return nil, err
	}
	var faults []error
	for _, s := range in.sources {
		in.convert(s)
		in.convertible = in.convertible || !s.unchanged
	}
	for _, s := range in.sources {
		in.conclude(s)
		faults = append(faults, s.err)
	}
	return in, errors.Join(faults...)
}

func (in *input) convert(s *source) {
	switch group := s.Group; {
	case group == oamGroup:
		in.convertOAM(s)
	case group == "app.k8s.io" && s.Kind == "Application":
		sigApplication(s)
	case group == workloadGroup || group == objectGroup || group == namespacedObjectGroup:
		in.convertCrossplane(s)
	case strings.HasSuffix(group, ".oam.dev"):
		s.refuseKind()
	default:
		s.unchanged = true
		s.root.take()
	}
}

func (in *input) convertOAM(s *source) {
	registers := s.root.get("spec", "definitionRef").present() &&
		!s.root.get("spec", "schematic").present() && !s.root.get("spec", "extension", "template").present()
	switch kind := s.Kind; {
	case kind == "Application":
		in.velaApplication(s)
	case kind == "ApplicationConfiguration" && s.Version == "v1alpha2":
		in.oamConfiguration(s)
	case kind == "Component" && s.Version == "v1alpha2":
		in.oamComponent(s)
	case kind == "HealthScope":
		s.root.drop(Note, healthScopeNote)
	case strings.HasSuffix(kind, "Definition") && registers:
		s.root.drop(Note, "only registers a kind, which Trimtab does not need")
	case kind == "ComponentDefinition" || kind == "TraitDefinition" || kind == "WorkloadDefinition":
		velaDefinition(s)
	case kind == "Policy" || kind == "Workflow":
		// The Applications that refer to it convert it.
	default:
		s.refuseKind()
	}
}

func (s *source) refuseKind() {
	s.root.refuse("Trimtab has nothing like %s of %s", s.Kind, s.GroupVersion())
}

// conclude accounts for what is left of a document once all have been converted.
func (in *input) conclude(s *source) {
	switch {
	case s.unchanged && s.Group != v1alpha1.SchemeGroupVersion.Group && !in.convertible:
		s.root.report(Lost, "is written unchanged: the input has no kind of OAM, KubeVela, Crossplane or app.k8s.io")
	case s.unchanged:
		s.root.report(Note, "is written unchanged")
	case s.Group == oamGroup && (s.Kind == "Policy" || s.Kind == "Workflow") && in.included[s]:
		s.root.drop(Note, "is converted as part of the Applications that refer to it")
	case s.Group == oamGroup && (s.Kind == "Policy" || s.Kind == "Workflow"):
		s.root.refuse("converts only together with an Application that refers to it")
	}
	s.root.sweep(Lost)
}

// applyOrder puts what is referred to before what refers to it.
var applyOrder = []string{"ComponentDefinition", "TraitDefinition", "Target", "Placement", "Application", "ApplicationBinding", "RemoteResource"}

func rank(u *unstructured.Unstructured) int {
	switch {
	case u.GroupVersionKind().Group == v1alpha1.SchemeGroupVersion.Group:
		return slices.Index(applyOrder, u.GetKind())
	case u.GetKind() == "Namespace" || u.GetKind() == "CustomResourceDefinition":
		return -3
	}
	return -2
}

func compareObjects(a, b *unstructured.Unstructured) int {
	return cmp.Or(
		cmp.Compare(rank(a), rank(b)), cmp.Compare(a.GetAPIVersion(), b.GetAPIVersion()), cmp.Compare(a.GetKind(), b.GetKind()),
		cmp.Compare(a.GetNamespace(), b.GetNamespace()), cmp.Compare(a.GetName(), b.GetName()),
		cmp.Compare(a.GetGenerateName(), b.GetGenerateName()),
	)
}
