package convert

import (
	"slices"
	"strings"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/trimtab-dev/trimtab/internal/cli/crdschema"
)

// validate refuses the document if one of its objects does not fit its CRD.
func (s *source) validate(object *unstructured.Unstructured) error {
	byKind, err := crdschema.Load()
	if err != nil {
		return err
	}
	var faults []string
	for _, err := range byKind[object.GroupVersionKind().GroupKind()].Validate(object.Object) {
		faults = append(faults, strings.TrimPrefix(err.Field+": ", "<nil>: ")+crdschema.Describe(err))
	}
	for _, fault := range validation.IsDNS1123Subdomain(object.GetName()) {
		faults = append(faults, "metadata.name: "+fault)
	}
	for _, err := range slices.Concat(
		metavalidation.ValidateLabels(object.GetLabels(), field.NewPath("metadata", "labels")),
		apivalidation.ValidateAnnotations(object.GetAnnotations(), field.NewPath("metadata", "annotations")),
	) {
		faults = append(faults, err.Error())
	}
	slices.Sort(faults)
	for _, fault := range faults {
		s.root.report(Refused, "the API server would refuse %s %s: %s", object.GetKind(), object.GetName(), fault)
	}
	return nil
}

// namespace returns a namespace's name. An invalid one is usually a placeholder for a later step to fill in, so it is
// reported and kept.
func (n node) namespace() string {
	name := n.text()
	if name != "" && len(validation.IsDNS1123Label(name)) > 0 {
		n.report(Lost, "%q is not a valid namespace: replace it before applying", name)
	}
	return name
}
