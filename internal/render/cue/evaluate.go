package cue

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"cuelang.org/go/cue"
	"cuelang.org/go/cue/cuecontext"
	cueerrors "cuelang.org/go/cue/errors"

	"github.com/trimtab-dev/trimtab/internal/render"
	"github.com/trimtab-dev/trimtab/internal/render/data"
)

// Instance is a template with its properties and context.
type Instance struct {
	template *Template
	value    cue.Value
}

// Output is one of a template's outputs.
type Output struct {
	Name  string
	Value cue.Value
}

// Properties decodes a JSON object. Nothing, and null, are an empty one.
func Properties(text json.RawMessage) (map[string]any, error) {
	if strings.TrimSpace(string(text)) == "" {
		return map[string]any{}, nil
	}
	value, err := data.Decode(text)
	if err != nil {
		return nil, render.Errorf(render.InvalidProperties, "properties are %v", err)
	}
	if value == nil {
		return map[string]any{}, nil
	}
	properties, ok := value.(map[string]any)
	if !ok {
		return nil, render.Errorf(render.InvalidProperties, "properties must be an object, not %s", kindName(kindOf(value)))
	}
	return properties, nil
}

func (t *Template) fill(properties any, context map[string]any) cue.Value {
	read := make(map[string]any, len(context))
	for name, value := range context {
		if t.Reads(name) {
			read[name] = value
		}
	}
	return t.value.Unify(data.Encode(cuecontext.New(), map[string]any{"parameter": properties, "context": read}))
}

// maxRounds bounds how deep fields may depend on conditions over other conditional fields.
const maxRounds = 6

// Bind checks properties and gives them to the template. Its error is a [*render.Error].
func (t *Template) Bind(properties, context map[string]any) (*Instance, error) {
	// Which fields exist can depend on the values of others. So each round fills in what fits so far, and checks the
	// properties against the schema that results.
	var value, parameter cue.Value
	var fitted any
	var c *checker
	schema := lookup(t.value, "parameter")
	for round, accepted := 0, -1; round < maxRounds; round++ {
		c = &checker{Template: t}
		fitted = c.fit(schema, properties, "")
		if c.accepted == accepted && len(c.problems) > 0 {
			break
		}
		accepted = c.accepted
		value = t.fill(fitted, context)
		parameter = lookup(value, "parameter")
		if err := parameter.Validate(); err != nil {
			c.conflicts(err)
			return nil, render.Errorf(render.InvalidProperties, "%s", summarize(c.problems))
		}
		if schema = parameter; len(c.problems) == 0 {
			break
		}
	}
	instance := &Instance{t, value}
	fits := len(c.problems) == 0
	c.missing(parameter, properties, "")
	// Without a workload, a trait that reads it is incomplete whatever its properties.
	switch decidable := context["output"] != nil || !t.facts.context["output"]; {
	case !fits || !decidable:
	case len(c.problems) > 0 && !c.required && instance.complete() && instance.decided():
		return instance, nil // nothing that it makes needs what is missing
	case len(c.problems) == 0 && c.excused && !instance.complete():
		c.strict = true
		c.missing(parameter, properties, "")
	}
	if len(c.problems) > 0 {
		return nil, &render.Error{Reason: render.InvalidProperties, Message: summarize(c.problems), Incomplete: fits}
	}
	return instance, nil
}

// complete reports whether all that the template makes has a value.
func (i *Instance) complete() bool {
	values := []cue.Value{i.Field("output"), i.Field("patch")}
	outputs, _ := i.Outputs()
	patches, _ := i.PatchOutputs()
	for _, output := range append(outputs, patches...) {
		values = append(values, output.Value)
	}
	return !slices.ContainsFunc(values, func(v cue.Value) bool { return v.Exists() && v.Validate(cue.Concrete(true)) != nil })
}

// decided reports whether the template refuses nothing, and leaves nothing out for want of a value to test.
func (i *Instance) decided() bool {
	for _, v := range []cue.Value{i.value, i.Field("outputs"), i.Field("patchOutputs"), i.Field("errs")} {
		if v.Exists() && !onlyAbsent(v.Err()) {
			return false
		}
	}
	return i.Err() == nil
}

// onlyAbsent reports whether err says no more than that fields are not there. CUE has no exported code for that.
func onlyAbsent(err error) bool {
	return !slices.ContainsFunc(cueerrors.Errors(err), func(e cueerrors.Error) bool {
		format, _ := e.Msg()
		return !strings.HasPrefix(format, "undefined field") && !strings.HasPrefix(format, "cannot reference optional field")
	})
}

// conflicts reports properties that fit one by one, but not together.
func (c *checker) conflicts(err error) {
	for _, e := range cueerrors.Errors(err) {
		var path data.Path
		for i, name := range e.Path() {
			if index, err := strconv.Atoi(name); err == nil {
				path = path.Index(index)
			} else if i > 0 || name != "parameter" {
				path = path.Field(strings.Trim(name, `"`))
			}
		}
		if text := redact(e, c.source); !strings.HasSuffix(text, ":") { // not the heading of a list of errors
			c.report(path, "must fit the definition: %s", text)
		}
	}
	if c.problems = slices.Compact(c.problems); len(c.problems) == 0 {
		c.report("", "must fit the definition")
	}
}

// Err returns what the template put in errs, or else any conflict in it, as a [*render.Error].
func (i *Instance) Err() error {
	var refusals []string
	if items, err := i.Field("errs").List(); err == nil {
		for items.Next() {
			if text, err := items.Value().String(); err == nil && text != "" {
				refusals = append(refusals, text)
			}
		}
	}
	if len(refusals) > 0 {
		return render.Errorf(render.Refused, "%s", summarize(refusals))
	}
	if err := i.value.Validate(); err != nil {
		return render.Errorf(render.InvalidTemplate, "%s", Explain(err, i.template.source))
	}
	return nil
}

// Field returns a top-level field, which may not exist.
func (i *Instance) Field(name string) cue.Value { return lookup(i.value, name) }

// Outputs returns outputs.NAME in the template's order. As in KubeVela, one whose condition reads an absent optional
// property is left out.
func (i *Instance) Outputs() ([]Output, error) { return i.members("outputs") }

// PatchOutputs is like [Instance.Outputs], for patchOutputs.NAME.
func (i *Instance) PatchOutputs() ([]Output, error) {
	if patches := i.Field("patchOutputs"); patches.Exists() && !onlyAbsent(patches.Err()) {
		return nil, render.Errorf(render.InvalidTemplate, "%s", Explain(patches.Err(), i.template.source))
	}
	return i.members("patchOutputs")
}

func (i *Instance) members(name string) ([]Output, error) {
	outputs, _ := i.Field(name).Default()
	if !outputs.Exists() {
		return nil, nil
	}
	fields, err := outputs.Fields(cue.Optional(true))
	if err != nil {
		return nil, render.Errorf(render.InvalidTemplate, "%s must be a struct of objects: %s", name, Explain(err, i.template.source))
	}
	var out []Output
	for fields.Next() {
		if !fields.IsOptional() {
			out = append(out, Output{fields.Selector().Unquoted(), fields.Value()})
		}
	}
	return out, nil
}

// Healthy evaluates a health policy. One that cannot be evaluated, as when it reads a status that is not there yet, says
// no. why is set if the cause is anything but an absent field or item.
func (t *Template) Healthy(properties, context map[string]any) (healthy bool, why string) {
	verdict := lookup(t.fill(properties, context), "isHealth")
	healthy, err := verdict.Bool()
	if err != nil && verdict.Exists() && (verdict.Validate() != nil || verdict.IsConcrete() && verdict.Err() == nil) {
		if cause := Explain(err, t.source); !strings.Contains(cause, "out of range") {
			return false, "the health policy cannot be evaluated: " + cause
		}
	}
	return healthy, ""
}

// Message evaluates a custom status. It is empty if that cannot be done yet.
func (t *Template) Message(properties, context map[string]any) string {
	message, _ := lookup(t.fill(properties, context), "message").String()
	return message
}

// VetStatus says what is wrong with a status template that should set field to a value of a kind.
func (t *Template) VetStatus(field string, kind cue.Kind) error {
	if !t.Declares(field) {
		return errors.New("does not set " + field)
	}
	if got := kindsOf(lookup(t.value, field)); got&kind == 0 {
		return fmt.Errorf("%s must be %s, not %s", field, kind, kindName(got))
	}
	return t.Vet()
}
