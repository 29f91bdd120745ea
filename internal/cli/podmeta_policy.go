package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/trimtab-dev/trimtab/pkg/manifest"
	"github.com/trimtab-dev/trimtab/pkg/podmeta"
)

// readPodmetaPolicy reads the ConfigMap config-podmeta, or a bare map of its keys.
func readPodmetaPolicy(cmd *cobra.Command, path string) (*podmeta.Policy, error) {
	documents, err := interruptible(cmd.Context(), func() ([]manifest.Document, error) {
		return manifest.Reader{Stdin: cmd.InOrStdin()}.ReadPlain(path)
	})
	if err != nil {
		return nil, err
	}
	d, err := pickPolicy(path, documents)
	if err != nil {
		return nil, err
	}
	if len(d.Duplicates) > 0 {
		return nil, &manifest.Error{File: d.File, Line: d.Duplicates[0].Line, Err: errors.New(d.Duplicates[0].String())}
	}
	read, at := barePolicyData, []string(nil)
	if d.Object["kind"] != nil {
		read, at = configMapData, []string{"data"}
	}
	data, err := read(d)
	if err != nil {
		return nil, err
	}
	policy, err := podmeta.Parse(data, d.Unstructured().GetNamespace())
	if err == nil {
		return policy, nil
	}
	errs := causes(err)
	for i, cause := range errs {
		if keyErr, ok := errors.AsType[*podmeta.KeyError](cause); ok {
			errs[i] = d.Errorf(append(at, keyErr.Key), "%w", cause)
		}
	}
	return nil, errors.Join(errs...)
}

// pickPolicy takes the only document, or config-podmeta from among several.
func pickPolicy(path string, documents []manifest.Document) (manifest.Document, error) {
	if len(documents) == 0 {
		return manifest.Document{}, fmt.Errorf("%s: the policy file is empty", path)
	}
	if len(documents) == 1 && (documents[0].Object["kind"] == nil || documents[0].Object["kind"] == "ConfigMap") {
		return documents[0], nil
	}
	objects, err := manifest.Objects(documents)
	if err != nil {
		return manifest.Document{}, fmt.Errorf("%w; a bare policy must be alone in its file", err)
	}
	if len(documents) == 1 && len(objects) == 1 && objects[0].Object["kind"] != "ConfigMap" {
		return manifest.Document{}, objects[0].Errorf([]string{"kind"}, "want one ConfigMap or a bare policy, found kind %q", objects[0].Object["kind"])
	}
	objects = slices.DeleteFunc(objects, func(d manifest.Document) bool {
		return d.Object["kind"] != "ConfigMap" || d.Unstructured().GetName() != podmeta.ConfigMapName
	})
	if len(objects) != 1 {
		return manifest.Document{}, fmt.Errorf("%s: want one ConfigMap named %s, found %d", path, podmeta.ConfigMapName, len(objects))
	}
	return objects[0], nil
}

func configMapData(d manifest.Document) (map[string]string, error) {
	for _, field := range slices.Sorted(maps.Keys(d.Object)) {
		if !slices.Contains([]string{"apiVersion", "kind", "metadata", "immutable", "data"}, field) {
			return nil, d.Errorf([]string{field}, "unexpected field %q; a policy's keys belong under data", field)
		}
	}
	fields := fieldReader{document: d}
	return fields.textMap("data"), fields.err
}

// barePolicyData spells each value as it would be in the ConfigMap.
func barePolicyData(d manifest.Document) (map[string]string, error) {
	data := map[string]string{}
	for key, value := range d.Object {
		text, isText := value.(string)
		switch {
		case isText || value == nil:
			data[key] = text
		case key == "mode" && value == any(false): // YAML's reading of an unquoted off
			data[key] = string(podmeta.ModeOff)
		default:
			encoded, err := json.Marshal(value)
			if err != nil {
				return nil, d.Errorf([]string{key}, "%w", err)
			}
			data[key] = string(encoded)
		}
	}
	return data, nil
}
