// Package crds reads the CustomResourceDefinitions in a folder of manifests.
package crds

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"
)

// Read returns those in folder and below it, in the order of their files, with the API server's defaults. Each
// version has a schema. Finding none is an error.
func Read(folder string) ([]apiextensionsv1.CustomResourceDefinition, error) {
	var all []apiextensionsv1.CustomResourceDefinition
	err := filepath.WalkDir(folder, func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != ".yaml" {
			return err
		}
		found, err := readFile(path)
		if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		all = append(all, found...)
		return nil
	})
	if err == nil && len(all) == 0 {
		err = fmt.Errorf("%s holds no CustomResourceDefinition", folder)
	}
	return all, err
}

func readFile(path string) (found []apiextensionsv1.CustomResourceDefinition, err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	for decoder := yaml.NewYAMLToJSONDecoder(file); ; {
		var obj unstructured.Unstructured
		switch err := decoder.Decode(&obj.Object); {
		case errors.Is(err, io.EOF):
			return found, nil
		case err != nil:
			return nil, err
		case obj.GetKind() != "CustomResourceDefinition":
			continue
		}
		var crd apiextensionsv1.CustomResourceDefinition
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, &crd); err != nil {
			return nil, err
		}
		apiextensionsv1.SetObjectDefaults_CustomResourceDefinition(&crd)
		for _, version := range crd.Spec.Versions {
			if version.Schema == nil || version.Schema.OpenAPIV3Schema == nil {
				return nil, fmt.Errorf("version %s of %s has no schema", version.Name, crd.Name)
			}
		}
		found = append(found, crd)
	}
}
