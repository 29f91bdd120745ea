package localcluster

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"
)

// parseManifests returns the objects in YAML streams, with Lists flattened.
func parseManifests(manifests [][]byte) ([]*unstructured.Unstructured, error) {
	var objects []*unstructured.Unstructured
	for i, manifest := range manifests {
		text := transform.NewReader(bytes.NewReader(manifest), unicode.BOMOverride(transform.Nop))
		documents := yaml.NewYAMLReader(bufio.NewReader(text))
		for n := 1; ; n++ {
			document, err := documents.Read()
			if errors.Is(err, io.EOF) {
				break
			}
			if err == nil {
				objects, err = appendDocument(objects, document)
			}
			if err != nil {
				return nil, fmt.Errorf("manifest %d, document %d: %w", i+1, n, err)
			}
		}
	}
	return objects, nil
}

func appendDocument(objects []*unstructured.Unstructured, document []byte) ([]*unstructured.Unstructured, error) {
	root := &unstructured.Unstructured{}
	if err := yaml.Unmarshal(document, &root.Object); err != nil || len(root.Object) == 0 {
		return objects, err
	}
	add := func(item runtime.Object) error {
		obj, ok := item.(*unstructured.Unstructured)
		if !ok || obj.GetAPIVersion() == "" || obj.GetKind() == "" || obj.GetName() == "" {
			return errors.New("an object needs apiVersion, kind and metadata.name")
		}
		objects = append(objects, obj)
		return nil
	}
	var err error
	if root.IsList() && root.GetName() == "" {
		err = root.EachListItem(add)
	} else {
		err = add(root)
	}
	return objects, err
}
