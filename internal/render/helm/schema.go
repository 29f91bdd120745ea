package helm

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	chart "helm.sh/helm/v4/pkg/chart/v2"

	"github.com/trimtab-dev/trimtab/internal/render"
	"github.com/trimtab-dev/trimtab/pkg/message"
)

// maxFaults bounds the problems of one kind that a message names.
const maxFaults = 10

type noLoader struct{}

func (noLoader) Load(string) (any, error) {
	return nil, errors.New("a $ref to another file is not supported")
}

// compileSchema lets a $ref to a URL or a URN allow anything, since a render has no network.
func compileSchema(c *chart.Chart) (schema *jsonschema.Schema, err error) {
	const location = "file:///values.schema.json"
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(c.Schema))
	for err == nil && schema == nil {
		compiler := jsonschema.NewCompiler()
		compiler.UseLoader(noLoader{})
		if err = compiler.AddResource(location, document); err == nil {
			schema, err = compiler.Compile(location)
		}
		if missing, ok := errors.AsType[*jsonschema.LoadURLError](err); ok && !strings.HasPrefix(missing.URL, "file:") && dropReferences(document, missing.URL) {
			err = nil
		}
	}
	if err != nil {
		return nil, fmt.Errorf("%s/values.schema.json: %w", c.ChartFullPath(), err)
	}
	return schema, nil
}

// dropReferences makes a schema allow whatever the one at a URL could. It reports whether there was a $ref to that.
func dropReferences(schema any, url string) (dropped bool) {
	if items, ok := schema.([]any); ok {
		for _, item := range items {
			dropped = dropReferences(item, url) || dropped
		}
	}
	fields, _ := schema.(map[string]any)
	reference, _ := fields["$ref"].(string)
	if target, _, _ := strings.Cut(reference, "#"); target != "" && strings.HasSuffix(url, strings.TrimLeft(target, "./")) {
		delete(fields, "$ref")
		dropped = true
	}
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		if !dropReferences(fields[key], url) {
			continue
		}
		// Under these, to match more is to allow less.
		switch dropped = true; key {
		case "oneOf":
			fields["anyOf"] = fields[key]
			delete(fields, key)
		case "not", "if":
			delete(fields, key)
		}
	}
	return dropped
}

// compileSchemas leaves out the subcharts that values can turn off.
func compileSchemas(c *chart.Chart) error {
	if len(c.Schema) > 0 {
		if _, err := compileSchema(c); err != nil {
			return err
		}
	}
	for _, sub := range c.Dependencies() {
		optional := slices.ContainsFunc(c.Metadata.Dependencies, func(d *chart.Dependency) bool {
			return d.Name == sub.Name() && (d.Condition != "" || len(d.Tags) > 0)
		})
		if !optional {
			if err := compileSchemas(sub); err != nil {
				return err
			}
		}
	}
	return nil
}

const isRequired = "is required"

// validate holds the coalesced values to the schemas of a chart and of its subcharts.
func validate(c *chart.Chart, values map[string]any) error {
	faults, err := faultsOf(c, values, "properties")
	if err != nil || len(faults) == 0 {
		return err
	}
	incomplete := !slices.ContainsFunc(faults, func(fault string) bool { return !strings.HasSuffix(fault, isRequired) })
	slices.Sort(faults)
	return &render.Error{Reason: render.InvalidProperties, Message: message.Join(slices.Compact(faults), "; ", maxFaults), Incomplete: incomplete}
}

func faultsOf(c *chart.Chart, values map[string]any, root string) (faults []string, err error) {
	if len(c.Schema) > 0 {
		schema, err := compileSchema(c)
		if err != nil {
			return nil, err
		}
		if invalid, ok := errors.AsType[*jsonschema.ValidationError](schema.Validate(values)); ok {
			faults = describe(invalid, root)
		}
	}
	for _, sub := range c.Dependencies() {
		if values, ok := values[sub.Name()].(map[string]any); ok {
			more, err := faultsOf(sub, values, root+"."+sub.Name())
			if err != nil {
				return nil, err
			}
			faults = append(faults, more...)
		}
	}
	return faults, nil
}

// describe words a fault from the schema's side alone. The library's own words quote the value.
func describe(e *jsonschema.ValidationError, root string) (faults []string) {
	path := root
	for _, step := range e.InstanceLocation {
		if _, err := strconv.Atoi(step); err == nil {
			path += "[" + step + "]"
		} else {
			path += "." + step
		}
	}
	each := func(names []string, what string) []string {
		for _, name := range names {
			faults = append(faults, path+"."+name+": "+what)
		}
		return faults
	}
	for _, cause := range e.Causes {
		faults = append(faults, describe(cause, root)...)
	}
	var want string
	switch k := e.ErrorKind.(type) {
	case *kind.Required:
		return each(k.Missing, isRequired)
	case *kind.AdditionalProperties:
		return each(k.Properties, "is unknown")
	case *kind.PropertyNames:
		return []string{path + "." + k.Property + ": is not an allowed name"}
	case *kind.FalseSchema:
		return []string{path + ": is not allowed"}
	case *kind.AnyOf, *kind.OneOf:
		if len(faults) > 0 {
			slices.Sort(faults)
			return []string{strings.Join(faults, ", or ")}
		}
		want = "to match only one of the schema's alternatives"
	case *kind.Type:
		want = strings.Join(k.Want, " or ") + ", got " + k.Got
	case *kind.Enum:
		want = fmt.Sprintf("one of %v", k.Want)
	case *kind.Const:
		want = fmt.Sprint(k.Want)
	case *kind.Pattern:
		want = "a string that matches " + k.Want
	case *kind.Format:
		want = "a string in the format " + k.Want
	case *kind.Minimum:
		want = "at least " + k.Want.RatString()
	case *kind.Maximum:
		want = "at most " + k.Want.RatString()
	case *kind.MinLength:
		want = fmt.Sprintf("a string of at least %d characters", k.Want)
	case *kind.MaxLength:
		want = fmt.Sprintf("a string of at most %d characters", k.Want)
	default:
		if len(faults) > 0 {
			return faults
		}
		want = "to satisfy the schema's " + strings.Join(k.KeywordPath(), "/")
	}
	return []string{path + ": expected " + want}
}
