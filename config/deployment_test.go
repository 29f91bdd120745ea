package config

import (
	"strings"
	"testing"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	"k8s.io/apimachinery/pkg/util/yaml"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
)

func TestApplicationDeploymentSchema(t *testing.T) {
	crd := installable(t, Required, "300-crd-applicationdeployment.yaml")
	version, err := apiextensions.GetSchemaForVersion(crd, "v1alpha1")
	must(t, err)
	validator, _, err := validation.NewSchemaValidator(version.OpenAPIV3Schema)
	must(t, err)
	schema, err := structural.NewStructural(version.OpenAPIV3Schema)
	must(t, err)
	rules := cel.NewValidator(schema, true, celconfig.PerCallLimit)
	object := func(spec string) (obj map[string]any) {
		must(t, yaml.Unmarshal([]byte("spec: {"+spec+"}"), &obj))
		return obj
	}
	before := object("binding: prod")
	for spec, refused := range map[string]string{
		`binding: prod, waves: [{targets: [east]}, {size: 2}, {size: 100%}], progressDeadline: 1m30s`: "",
		`binding: prod, traffic: {steps: [{weight: 0}, {weight: 20, hold: 1.5h}, {weight: 100}]}`:     "",

		`binding: prod, application: shop`:                              "exactly one of application",
		`binding: staging`:                                              "cannot be changed",
		`application: prod`:                                             "cannot be changed",
		`binding: prod, waves: [{}]`:                                    "exactly one of size",
		`binding: prod, waves: [{size: 0}]`:                             "from 1 to 10000",
		`binding: prod, waves: [{size: 101%}]`:                          "from 1% to 100%",
		`binding: prod, waves: [{size: "2"}]`:                           "from 1% to 100%",
		`binding: prod, progressDeadline: 0s`:                           "at least 1s",
		`binding: prod, progressDeadline: 1d`:                           "spec.progressDeadline",
		`binding: prod, traffic: {steps: []}`:                           "at least 1 items",
		`binding: prod, traffic: {steps: [{weight: 101}]}`:              "less than or equal to 100",
		`binding: prod, traffic: {steps: [{weight: 5, hold: -1s}]}`:     "steps[0].hold",
		`binding: prod, traffic: {steps: [{weight: 50}, {weight: 20}]}`: "greater than the one before",
		`binding: prod, traffic: {steps: [{weight: 50}, {weight: 50}]}`: "greater than the one before",
	} {
		errs := validation.ValidateCustomResource(nil, object(spec), validator)
		broken, _ := rules.Validate(t.Context(), nil, schema, object(spec), before, celconfig.RuntimeCELCostBudget)
		if got := append(errs, broken...).ToAggregate(); (got == nil) != (refused == "") || got != nil && !strings.Contains(got.Error(), refused) {
			t.Errorf("%s: got %v, want %q", spec, got, refused)
		}
	}
}
