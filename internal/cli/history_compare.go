package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pmezard/go-difflib/difflib"
	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/yaml"

	"github.com/trimtab-dev/trimtab/internal/app/revision"
	"github.com/trimtab-dev/trimtab/internal/render"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
)

// revisionPart is the spec, the metadata or one definition of a revision, as text.
type revisionPart struct{ title, text string }

// partsOf titles a definition by its name, so that pinning it does not pass for a change of it.
func partsOf(c revision.Content) []revisionPart {
	parts := []revisionPart{{"spec", asYAML(c.Spec)}}
	if len(c.Labels)+len(c.Annotations) > 0 {
		parts = append(parts, revisionPart{"metadata", asYAML(map[string]map[string]string{"labels": c.Labels, "annotations": c.Annotations})})
	}
	for _, kind := range []render.Kind{render.ComponentKind, render.TraitKind} {
		for _, typ := range slices.Sorted(maps.Keys(c.Definitions[kind])) {
			d := c.Definitions[kind][typ]
			part := revisionPart{fmt.Sprintf("%s %s", kind, d.Name), definitionText(d)}
			if slices.Contains(parts, part) {
				continue
			}
			if slices.ContainsFunc(parts, func(p revisionPart) bool { return p.title == part.title }) {
				part.title = fmt.Sprintf("%s %s", kind, typ)
			}
			parts = append(parts, part)
		}
	}
	return parts
}

// definitionText keeps CUE as its own lines. YAML would quote a text that has tabs into one.
func definitionText(d render.Definition) string {
	sources := []revisionPart{{"template", d.Template}, {"healthPolicy", d.HealthPolicy}, {"customStatus", d.CustomStatus}}
	d.Template, d.HealthPolicy, d.CustomStatus = "", "", ""
	var text strings.Builder
	text.WriteString(asYAML(d))
	for _, source := range sources {
		if source.text != "" {
			fmt.Fprintf(&text, "%s: |\n  %s\n", source.title, strings.ReplaceAll(strings.TrimSuffix(source.text, "\n"), "\n", "\n  "))
		}
	}
	return text.String()
}

// asYAML is for values that were decoded from JSON, and so encode.
func asYAML[T any](value T) string {
	text, _ := yaml.Marshal(value)
	return string(text)
}

func compareRevisions(cmd *cobra.Command, output *outputFlag, from, to revision.Content, changes []string) error {
	before, after := partsOf(from), partsOf(to)
	linesOf := func(parts []revisionPart, title string) []string {
		if i := slices.IndexFunc(parts, func(p revisionPart) bool { return p.title == title }); i >= 0 {
			return slices.Collect(strings.Lines(parts[i].text))
		}
		return nil
	}
	var diff strings.Builder
	seen := sets.New[string]()
	for _, part := range slices.Concat(after, before) {
		if seen.Has(part.title) {
			continue
		}
		seen.Insert(part.title)
		err := difflib.WriteUnifiedDiff(&diff, difflib.UnifiedDiff{
			FromFile: from.Revision + " " + part.title, A: linesOf(before, part.title),
			ToFile: to.Revision + " " + part.title, B: linesOf(after, part.title), Context: 3,
		})
		if err != nil {
			return err
		}
	}
	if output.format != formatText {
		return output.write(cmd.OutOrStdout(), struct {
			From    string   `json:"from"`
			To      string   `json:"to"`
			Changes []string `json:"changes"`
			Diff    string   `json:"diff"`
		}{from.Revision, to.Revision, changes, diff.String()})
	}
	if diff.Len() == 0 {
		cmd.PrintErrf("%s and %s hold the same.\n", from.Revision, to.Revision)
	}
	return writeLines(cmd.OutOrStdout(), diff.String())
}

// changesBetween names what differs, and quotes no value.
func changesBetween(from, to revision.Content) []string {
	changes := []string{}
	find := func(in []v1alpha1.Component, name string) int {
		return slices.IndexFunc(in, func(c v1alpha1.Component) bool { return c.Name == name })
	}
	for _, c := range to.Spec.Components {
		if i := find(from.Spec.Components, c.Name); i < 0 {
			changes = append(changes, c.Name+": added")
		} else if fields := componentChanges(from.Spec.Components[i], c); len(fields) > 0 {
			changes = append(changes, c.Name+": "+strings.Join(fields, ", "))
		}
	}
	for _, c := range from.Spec.Components {
		if find(to.Spec.Components, c.Name) < 0 {
			changes = append(changes, c.Name+": removed")
		}
	}
	for _, field := range changedKeys(from.Spec, to.Spec) {
		// Components that differ in nothing else have changed places.
		if field != "components" || len(changes) == 0 {
			changes = append(changes, "spec."+field)
		}
	}
	if !maps.Equal(from.Labels, to.Labels) || !maps.Equal(from.Annotations, to.Annotations) {
		changes = append(changes, "metadata")
	}
	before := partsOf(from)
	for _, part := range partsOf(to) {
		changed := slices.ContainsFunc(before, func(p revisionPart) bool { return p.title == part.title && p.text != part.text })
		if changed && part.title != "spec" && part.title != "metadata" {
			changes = append(changes, part.title)
		}
	}
	return changes
}

func componentChanges(from, to v1alpha1.Component) []string {
	var fields []string
	for _, field := range changedKeys(from, to) {
		var inner []string
		switch field {
		case "properties":
			inner = changedKeys(from.Properties, to.Properties)
		case "traits":
			for _, typ := range changedKeys(traitsByType(from), traitsByType(to)) {
				inner = append(inner, "trait "+typ)
			}
		}
		if len(inner) == 0 {
			inner = []string{field}
		}
		fields = append(fields, inner...)
	}
	return fields
}

func traitsByType(c v1alpha1.Component) map[string][]*runtime.RawExtension {
	traits := map[string][]*runtime.RawExtension{}
	for _, t := range c.Traits {
		name, _, _ := strings.Cut(t.Type, "@")
		traits[name] = append(traits[name], t.Properties)
	}
	return traits
}

// changedKeys returns the top-level keys at which two values differ as JSON, sorted.
func changedKeys[T any](from, to T) []string {
	var sides [2]map[string]json.RawMessage
	for i, value := range []T{from, to} {
		if text, err := json.Marshal(value); err == nil {
			_ = json.Unmarshal(text, &sides[i]) // What is no object has no keys.
		}
	}
	keys := sets.List(sets.KeySet(sides[0]).Union(sets.KeySet(sides[1])))
	return slices.DeleteFunc(keys, func(key string) bool { return bytes.Equal(sides[0][key], sides[1][key]) })
}
