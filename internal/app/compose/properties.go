package compose

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/trimtab-dev/trimtab/internal/render"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
)

// PropertiesNotFound is a source of propertiesFrom that does not exist, or lacks its key.
const PropertiesNotFound render.Reason = "PropertiesNotFound"

// Properties returns a component's properties with those of its sources. Documents are merged in order, the inline
// properties over them, and single values last. get returns a Secret or a ConfigMap, or nil if there is none.
func Properties(c *render.Component, get func(kind, name string) (*unstructured.Unstructured, error)) (json.RawMessage, error) {
	inline := c.Request.Component.Properties
	if len(c.PropertiesFrom) == 0 {
		return inline, nil
	}
	documents, values := map[string]any{}, map[string]any{}
	var (
		reason   render.Reason
		problems []string
	)
	for i, source := range c.PropertiesFrom {
		kind, ref := SourceOf(source)
		obj, err := get(kind, ref.Name)
		if err != nil {
			return nil, err
		}
		text, found := valueOf(obj, ref.Key)
		report := func(r render.Reason, what string) {
			reason, problems = cmp.Or(reason, r), append(problems, fmt.Sprintf("propertiesFrom[%d]: %s %s %s", i, kind, ref.Name, what))
		}
		switch {
		case !found && ref.Optional:
		case obj == nil:
			report(PropertiesNotFound, "does not exist")
		case !found:
			report(PropertiesNotFound, "has no key "+ref.Key)
		case source.Path != "" && !utf8.Valid(text):
			report(render.InvalidProperties, "must have UTF-8 text in "+ref.Key)
		case source.Path != "":
			overlay(values, nest(source.Path, string(text)))
		default:
			document, ok := parseDocument(text)
			if !ok {
				report(render.InvalidProperties, "must have a YAML map in "+ref.Key+", or set path to use it as one string")
			}
			overlay(documents, document)
		}
	}
	if len(problems) > 0 {
		return nil, render.Errorf(reason, "%s", strings.Join(problems, "; "))
	}
	given, err := decode(&runtime.RawExtension{Raw: inline})
	if err != nil {
		return nil, render.Errorf(render.InvalidProperties, "%v", err)
	}
	return json.Marshal(overlay(overlay(documents, given), values))
}

// SourceOf returns the kind of a source, and its reference.
func SourceOf(source v1alpha1.PropertiesSource) (string, v1alpha1.KeySelector) {
	if source.SecretKeyRef != nil {
		return "Secret", *source.SecretKeyRef
	}
	return "ConfigMap", *cmp.Or(source.ConfigMapKeyRef, &v1alpha1.KeySelector{})
}

// valueOf returns a key's bytes. Only a Secret that was read from a file has stringData.
func valueOf(obj *unstructured.Unstructured, key string) ([]byte, bool) {
	if obj == nil {
		return nil, false
	}
	plain, encoded := "data", "binaryData"
	if obj.GetKind() == "Secret" {
		plain, encoded = "stringData", "data"
	}
	if text, ok, _ := unstructured.NestedString(obj.Object, plain, key); ok {
		return []byte(text), true
	}
	text, ok, _ := unstructured.NestedString(obj.Object, encoded, key)
	data, err := base64.StdEncoding.DecodeString(text)
	return data, ok && err == nil
}

// parseDocument returns no error, which could quote a secret.
func parseDocument(text []byte) (map[string]any, bool) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), text)
	if err == nil {
		text, err = yaml.YAMLToJSON(text)
	}
	if err != nil {
		return nil, false
	}
	document, err := decode(&runtime.RawExtension{Raw: bytes.TrimSpace(text)})
	return document, err == nil
}

// splitPath splits at each dot that has no backslash before it.
func splitPath(path string) []string {
	const dot = "\x00"
	fields := strings.Split(strings.ReplaceAll(path, `\.`, dot), ".")
	for i := range fields {
		fields[i] = strings.ReplaceAll(fields[i], dot, ".")
	}
	return fields
}

func nest(path string, value any) (outer map[string]any) {
	for _, field := range slices.Backward(splitPath(path)) {
		outer = map[string]any{field: value}
		value = outer
	}
	return outer
}

// overlay merges as Helm merges values files: a null stays, since it removes a chart's default.
func overlay(values, over map[string]any) map[string]any {
	for key, value := range over {
		inner, wasMap := values[key].(map[string]any)
		if fields, isMap := value.(map[string]any); isMap && wasMap {
			value = overlay(inner, fields)
		}
		values[key] = value
	}
	return values
}

// overrideSources appends an override's sources, and drops the component's single values that it sets inline.
func overrideSources(c *v1alpha1.Component, o *v1alpha1.Override) {
	inline, _ := decode(o.Properties) // The merge of the properties reports the error.
	c.PropertiesFrom = append(slices.DeleteFunc(c.PropertiesFrom, func(source v1alpha1.PropertiesSource) bool {
		_, set, _ := unstructured.NestedFieldNoCopy(inline, splitPath(source.Path)...)
		return set && source.Path != ""
	}), o.PropertiesFrom...)
}
