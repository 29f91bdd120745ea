package engine

import (
	"encoding/json"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/trimtab-dev/trimtab/internal/render"
	"github.com/trimtab-dev/trimtab/pkg/children"
)

// stateless returns a chart's objects for a caller that keeps no release, or refuses a chart that needs one.
func stateless(request render.Request, chart render.Chart) ([]render.Object, error) {
	if len(chart.Hooks) > 0 || len(chart.Lookups) > 0 || chart.Placeholders {
		return nil, render.Errorf(render.InvalidChart, "%s: the chart has hooks, calls lookup or generates values, which is not supported", componentName(request))
	}
	var crds []*unstructured.Unstructured
	_ = json.Unmarshal(chart.CRDs, &crds)
	var objects []render.Object
	for _, crd := range crds {
		_ = unstructured.SetNestedField(crd.Object, "disabled", "metadata", "annotations", children.PruneAnnotation)
		objects = append(objects, render.Object{Key: "customresourcedefinition-" + crd.GetName(), Manifest: crd})
	}
	label(objects, request)
	return append(objects, chart.Objects...), nil
}
