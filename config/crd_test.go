package config

import (
	"slices"
	"strings"
	"testing"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	crdvalidation "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/validation"
	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	"sigs.k8s.io/yaml"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// installable returns a CRD that has passed the API server's own checks, CEL cost included.
func installable(t *testing.T, list func() ([]File, error), name string) *apiextensions.CustomResourceDefinition {
	t.Helper()
	all, err := list()
	must(t, err)
	i := slices.IndexFunc(all, func(f File) bool { return f.Name == name })
	if i < 0 {
		t.Fatalf("%s is not embedded", name)
	}
	var v1 apiextensionsv1.CustomResourceDefinition
	must(t, yaml.UnmarshalStrict(all[i].Data, &v1))
	apiextensionsv1.SetObjectDefaults_CustomResourceDefinition(&v1)
	crd := &apiextensions.CustomResourceDefinition{}
	must(t, apiextensionsv1.Convert_v1_CustomResourceDefinition_To_apiextensions_CustomResourceDefinition(&v1, crd, nil))
	must(t, crdvalidation.ValidateCustomResourceDefinition(t.Context(), crd).ToAggregate())
	return crd
}

func TestSchemas(t *testing.T) {
	trimtab := installable(t, Required, "300-crd-application.yaml")
	sig := installable(t, Optional, "optional/app-k8s-io-crd.yaml")
	for _, tc := range []struct {
		crd           *apiextensions.CustomResourceDefinition
		spec, refused string
	}{
		{trimtab, `{}`, ""},
		{trimtab, `{selector: {}}`, ""},
		{trimtab, `{selector: {matchLabels: {app.kubernetes.io/name: shop, tier: ""}}, namespaces: [data], kinds: [{kind: Service}]}`, ""},
		{trimtab, `{selector: {matchExpressions: [{key: a, operator: In, values: [b]}, {key: c, operator: Exists}]}}`, ""},
		{trimtab, `{selector: {matchLabels: {"a b": c}}}`, "must be a label key"},
		{trimtab, `{selector: {matchLabels: {a: $NAME}}}`, "spec.selector.matchLabels.a"},
		{trimtab, `{selector: {matchExpressions: [{key: a/b/c, operator: Exists}]}}`, "must be a label key"},
		{trimtab, `{selector: {matchExpressions: [{key: a, operator: Equals}]}}`, "Unsupported value"},
		{trimtab, `{selector: {matchExpressions: [{key: a, operator: In}]}}`, "need values"},
		{trimtab, `{selector: {matchExpressions: [{key: a, operator: Exists, values: [b]}]}}`, "take none"},
		{trimtab, `{namespaces: [Shop]}`, "spec.namespaces[0]"},
		{trimtab, `{namespaces: [` + strings.Repeat("a, ", 64) + `a]}`, "at most 64"},
		{trimtab, `{serviceAccountName: "system:admin"}`, "spec.serviceAccountName"},
		{trimtab, `{kinds: [{group: apps/v1, kind: Deployment}]}`, "spec.kinds[0].group"},
		{sig, `{componentKinds: [{group: apps/v1, kind: deployments}], selector: {matchLabels: {a: $NAME}}, assemblyPhase: Soon}`, ""},
		{sig, `{componentKinds: [{kind: Service}]}`, "spec.componentKinds[0].group: Required"},
	} {
		var obj map[string]any
		must(t, yaml.Unmarshal([]byte("spec: "+tc.spec), &obj))
		schema := tc.crd.Spec.Validation.OpenAPIV3Schema
		validator, _, err := validation.NewSchemaValidator(schema)
		must(t, err)
		s, err := structural.NewStructural(schema)
		must(t, err)
		errs, _ := cel.NewValidator(s, true, celconfig.PerCallLimit).Validate(t.Context(), nil, s, obj, nil, celconfig.RuntimeCELCostBudget)
		got := append(errs, validation.ValidateCustomResource(nil, obj, validator)...).ToAggregate()
		if (got == nil) != (tc.refused == "") || got != nil && !strings.Contains(got.Error(), tc.refused) {
			t.Errorf("%s %s: got error %v, want %q", tc.crd.Name, tc.spec, got, tc.refused)
		}
	}
}
