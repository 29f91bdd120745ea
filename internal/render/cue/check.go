package cue

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"cuelang.org/go/cue"
	"cuelang.org/go/cue/cuecontext"

	"github.com/trimtab-dev/trimtab/internal/render/data"
)

// checker holds properties against a schema, which unlike CUE it takes to be closed unless it says otherwise.
type checker struct {
	*Template
	problems []string
	// accepted counts the values that fit.
	accepted int
	// excused is whether a missing property was let pass since the template tests for one of its name. strict lets none.
	excused, strict bool
	// required is whether a missing property is marked with "!", or is never read, so that it is declared only to be asked for.
	required bool
}

func (c *checker) report(path data.Path, format string, args ...any) {
	subject := "properties"
	if path != "" {
		subject = "property " + string(path)
	}
	c.problems = append(c.problems, subject+" "+fmt.Sprintf(format, args...))
}

// fit returns the part of value that schema accepts, or data.Any, and reports the rest.
func (c *checker) fit(schema cue.Value, value any, path data.Path) any {
	kind, accepts := kindOf(value), kindsOf(schema)
	if whole, ok := value.(int64); ok && accepts&cue.NumberKind == cue.FloatKind {
		value, kind = float64(whole), cue.FloatKind
	}
	if accepts&kind == 0 {
		c.report(path, "must be %s, not %s", c.expected(schema), kindName(kind))
		return data.Any{}
	}
	c.accepted++
	if kind != cue.StructKind && kind != cue.ListKind {
		if schema.Unify(data.Encode(cuecontext.New(), value)).Validate() != nil {
			c.accepted--
			c.report(path, "must be %s", c.expected(schema))
			return data.Any{}
		}
		return value
	}
	if choices := choicesOf(schema, kind); len(choices) > 0 {
		return c.fitBest(choices, value, path)
	}
	switch value := value.(type) {
	case map[string]any:
		return c.fitFields(schema, value, path)
	case []any:
		return c.fitItems(schema, value, path)
	}
	return value
}

// fitBest takes the first choice that fits, or else the one that comes closest.
func (c *checker) fitBest(choices []cue.Value, value any, path data.Path) any {
	var best *checker
	var fitted any
	for _, choice := range choices {
		trial := &checker{Template: c.Template}
		got := trial.fit(choice, value, path)
		if best == nil || len(trial.problems) == 0 || trial.accepted > best.accepted {
			best, fitted = trial, got
		}
		if len(trial.problems) == 0 {
			break
		}
	}
	c.problems = append(c.problems, best.problems...)
	c.accepted += best.accepted
	return fitted
}

func (c *checker) fitFields(schema cue.Value, value map[string]any, path data.Path) any {
	fields, hasPatterns := fieldsOf(schema)
	// KubeVela's definitions write {} for any object.
	if len(fields) == 0 && !hasPatterns && (path != "" || c.facts.readsParameter || schema.IncompleteKind() == cue.TopKind) {
		return value
	}
	out := make(map[string]any, len(value))
	for _, name := range slices.Sorted(maps.Keys(value)) {
		field, ok := fields[name]
		if !ok {
			field = schema.LookupPath(cue.MakePath(cue.Str(name).Optional()))
		}
		switch {
		case !field.Exists() && c.facts.readsUndeclared(path.Field(name)) && schema.Allows(cue.Str(name)):
			if value[name] != nil {
				out[name] = value[name]
			}
		case !field.Exists():
			c.report(path.Field(name), "is unknown%s", suggest(name, fields))
		case value[name] == nil && kindsOf(field)&cue.NullKind == 0:
			// A YAML key with nothing after it says no more than an absent one.
		default:
			if fitted := c.fit(field, value[name], path.Field(name)); fitted != (data.Any{}) {
				out[name] = fitted
			}
		}
	}
	return out
}

func (c *checker) fitItems(schema cue.Value, value []any, path data.Path) any {
	if schema.IncompleteKind() != cue.ListKind {
		return value
	}
	out := make([]any, len(value))
	rest := schema.LookupPath(cue.MakePath(cue.AnyIndex))
	for i, item := range value {
		itemSchema := schema.LookupPath(cue.MakePath(cue.Index(i)))
		if !itemSchema.Exists() {
			itemSchema = rest
		}
		if !itemSchema.Exists() {
			if schema.Allows(cue.AnyIndex) || schema.Err() != nil {
				return value
			}
			c.report(path, "must have at most %d items", i)
			return data.Any{}
		}
		out[i] = c.fit(itemSchema, item, path.Index(i))
	}
	return out
}

// missing reports what has no value in the filled parameter.
func (c *checker) missing(v cue.Value, given any, path data.Path) {
	v, _ = v.Default()
	if choices := choicesOf(v, cue.StructKind); len(choices) > 0 {
		if object, _ := given.(map[string]any); len(object) == 0 {
			choices = choices[:1] // nothing points to another
		}
		var best *checker
		for _, choice := range choices {
			trial := &checker{Template: c.Template, strict: c.strict}
			if trial.missing(choice, given, path); best == nil || len(trial.problems) < len(best.problems) {
				best = trial
			}
		}
		c.problems, c.excused = append(c.problems, best.problems...), c.excused || best.excused
		c.required = c.required || best.required
		return
	}
	if v.Kind() == cue.ListKind {
		items, _ := v.List()
		list, _ := given.([]any)
		for i := 0; i < len(list) && items.Next(); i++ {
			c.missing(items.Value(), list[i], path.Index(i))
		}
		return
	}
	if v.Kind() != cue.StructKind && v.Err() == nil {
		if !v.IsConcrete() && given == nil {
			c.report(path, "is required (%s)", c.expected(v))
		}
		return
	}
	// An error here is an expression that lacks an input, which is reported in its own place.
	fields, err := v.Fields(cue.Optional(true))
	object, _ := given.(map[string]any)
	for err == nil && fields.Next() {
		selector := fields.Selector()
		switch name := selector.Unquoted(); {
		case selector.ConstraintType() == cue.RequiredConstraint:
			c.required = true
			c.report(path.Field(name), "is required (%s)", c.expected(fields.Value()))
		case fields.IsOptional():
		case object[name] != nil || !c.facts.probed[name] || c.strict:
			before := len(c.problems)
			c.missing(fields.Value(), object[name], path.Field(name))
			c.required = c.required || path == "" && len(c.problems) > before && !c.facts.selected[name]
		default:
			c.excused = c.excused || fields.Value().Validate(cue.Concrete(true)) != nil
		}
	}
}

// choicesOf returns those alternatives of a disjunction that may be of a kind.
func choicesOf(schema cue.Value, kind cue.Kind) []cue.Value {
	if schema.Kind() != cue.BottomKind {
		return nil
	}
	op, choices := schema.Eval().Expr()
	if op != cue.OrOp {
		// CUE leaves out a default that another choice covers, and gives what is left.
		if _, hasDefault := schema.Default(); !hasDefault || op != cue.NoOp || len(choices) != 1 {
			return nil
		}
		if _, again := choices[0].Default(); again && choices[0].Kind() == cue.BottomKind {
			return nil
		}
	}
	return slices.DeleteFunc(choices, func(choice cue.Value) bool { return kindsOf(choice)&kind == 0 })
}

func fieldsOf(schema cue.Value) (fields map[string]cue.Value, hasPatterns bool) {
	fields = map[string]cue.Value{}
	iterator, err := schema.Fields(cue.Optional(true), cue.Patterns(true))
	for err == nil && iterator.Next() {
		if selector := iterator.Selector(); selector.ConstraintType() == cue.PatternConstraint {
			hasPatterns = true
		} else {
			fields[selector.Unquoted()] = iterator.Value()
		}
	}
	return fields, hasPatterns
}

// kindsOf is what a schema may accept. One that waits for other values may accept anything.
func kindsOf(schema cue.Value) cue.Kind {
	if kind := schema.IncompleteKind(); kind != cue.BottomKind {
		return kind
	}
	return cue.TopKind
}

func kindOf(value any) cue.Kind {
	switch value.(type) {
	case map[string]any:
		return cue.StructKind
	case []any:
		return cue.ListKind
	case string:
		return cue.StringKind
	case bool:
		return cue.BoolKind
	case int64, json.Number:
		return cue.IntKind
	case float64:
		return cue.FloatKind
	}
	return cue.NullKind
}

func suggest(name string, fields map[string]cue.Value) string {
	names := slices.Sorted(maps.Keys(fields))
	if guess := nearest(name, names); guess != "" {
		return fmt.Sprintf(" (did you mean %s?)", guess)
	}
	if len(names) == 0 {
		return ""
	}
	return " (known: " + strings.Join(names, ", ") + ")"
}
