package localcluster

import (
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/trimtab-dev/trimtab/pkg/manifest"
)

// parseManifests returns the objects in YAML streams, with Lists flattened.
func parseManifests(manifests [][]byte) ([]*unstructured.Unstructured, error) {
	var objects []*unstructured.Unstructured
	for i, text := range manifests {
		documents, err := manifest.Parse(fmt.Sprintf("manifest %d", i+1), text)
		if err != nil {
			return nil, err
		}
		for _, d := range documents {
			if d.Unstructured().GetName() == "" {
				return nil, d.Errorf(nil, "an object needs metadata.name")
			}
			objects = append(objects, d.Unstructured())
		}
	}
	return objects, nil
}
