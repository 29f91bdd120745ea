// Package crdschema reads the schemas of the embedded CRDs, so that offline checks cannot drift from what is installed.
package crdschema

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/kube-openapi/pkg/validation/spec"
	"sigs.k8s.io/yaml"

	"github.com/trimtab-dev/trimtab/config"
)

// Served is a kind's one version.
type Served struct {
	Version string
	Schema  *spec.Schema
}

// Load parses every CRD anew, so the caller may change the result.
func Load() (map[schema.GroupKind]Served, error) {
	required, err := config.Required()
	if err != nil {
		return nil, err
	}
	optional, err := config.Optional()
	if err != nil {
		return nil, err
	}
	schemas := map[schema.GroupKind]Served{}
	for _, file := range slices.Concat(required, optional) {
		if !strings.Contains(file.Name, "-crd") {
			continue
		}
		var crd struct {
			Spec struct {
				Group    string
				Names    struct{ Kind string }
				Versions []struct {
					Name   string
					Schema struct{ OpenAPIV3Schema *spec.Schema }
				}
			}
		}
		if err := yaml.Unmarshal(file.Data, &crd); err != nil {
			return nil, fmt.Errorf("reading %s: %w", file.Name, err)
		}
		for _, version := range crd.Spec.Versions {
			schemas[schema.GroupKind{Group: crd.Spec.Group, Kind: crd.Spec.Names.Kind}] = Served{version.Name, version.Schema.OpenAPIV3Schema}
		}
	}
	return schemas, nil
}
