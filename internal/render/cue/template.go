package cue

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"cuelang.org/go/cue"
	"cuelang.org/go/cue/ast"
	"cuelang.org/go/cue/cuecontext"
	"cuelang.org/go/cue/token"
)

// A cue.Context keeps all that it ever compiled, so a Cache starts afresh past any of these.
const (
	maxTemplates = 256
	maxBytes     = 1 << 20
	maxUses      = 20_000
)

// Cache holds compiled templates. The zero value is ready for use.
type Cache struct {
	ctx         *cue.Context
	templates   map[string]*Template
	bytes, uses int
}

// Template is compiled CUE.
type Template struct {
	source string
	// value is the template with no properties and no context.
	value cue.Value
	facts facts
}

// Compile returns the template, or says what is wrong with its syntax, imports or references.
func (c *Cache) Compile(source string) (*Template, error) {
	if c.ctx == nil || len(c.templates) > maxTemplates || c.bytes > maxBytes || c.uses > maxUses {
		*c = Cache{ctx: cuecontext.New(), templates: map[string]*Template{}}
	}
	c.uses++
	if t := c.templates[source]; t != nil {
		return t, nil
	}
	c.bytes += len(source)
	file, err := parse(source)
	if err != nil {
		return nil, err
	}
	t := &Template{source: source, facts: study(file)}
	if t.facts.declares["processing"] {
		return nil, errors.New("processing is not supported: a template cannot make requests")
	}
	t.value = c.ctx.BuildFile(modernize(file))
	// What evaluates at all has a context, even if it is in conflict until it is given properties.
	if err := t.value.Err(); err != nil && !lookup(t.value, "context").Exists() {
		return nil, errors.New(verbatim(err))
	}
	c.templates[source] = t
	return t, nil
}

func parse(source string) (*ast.File, error) {
	file, err := parseWithDivision([]byte(source + "\n\ncontext: _\nparameter: _\n"))
	if err != nil {
		return nil, errors.New(verbatim(err))
	}
	for _, decl := range file.Decls {
		if attribute, ok := decl.(*ast.Attribute); ok && strings.HasPrefix(attribute.Text, "@extern") {
			return nil, errors.New("@extern is not supported: a template cannot read files")
		}
	}
	for spec := range file.ImportSpecs() {
		path, _ := strconv.Unquote(spec.Path.Value)
		root, _, _ := strings.Cut(path, "/")
		if root == "vela" || root == "tool" || root == "kube" || strings.Contains(root, ".") {
			return nil, fmt.Errorf("line %d: package %q is not supported: a template can import only CUE's standard "+
				"library, without tool/*", spec.Pos().Line(), path)
		}
	}
	return file, nil
}

// Declares reports whether the template has such a top-level field, under a condition or not.
func (t *Template) Declares(name string) bool {
	return t.facts.declares[name] || lookup(t.value, name).Exists()
}

// Reads reports whether the template may read a field of its context. Leaving out the others saves time.
func (t *Template) Reads(field string) bool { return t.facts.wholeContext || t.facts.context[field] }

// Vet reports a conflict that no properties can fix.
func (t *Template) Vet() error {
	if t.value.Validate() == nil {
		return nil
	}
	// The conflict may be the template's way to refuse its defaults, so look again with every condition undecided.
	file, err := parse(t.source)
	if err != nil {
		return err
	}
	ast.Walk(file, nil, func(node ast.Node) {
		if clause, ok := node.(*ast.IfClause); ok {
			// The old condition stays, since it may be the only use of an import or a let.
			clause.Condition = ast.NewBinExpr(token.LAND, ast.NewSel(ast.NewIdent("context"), "undecided"), clause.Condition)
		}
	})
	if err := cuecontext.New().BuildFile(modernize(file)).Validate(); err != nil {
		return errors.New(verbatim(err))
	}
	return nil
}

func lookup(v cue.Value, name string) cue.Value { return v.LookupPath(cue.MakePath(cue.Str(name))) }
