package main

import (
	"os"
	"path/filepath"
	"strings"

	"cuelang.org/go/cue/ast"
	"cuelang.org/go/cue/parser"

	"github.com/trimtab-dev/trimtab/internal/render/builtin"
)

const builtinFolder = "internal/render/builtin/definitions"

// template is one file of the built-ins: a definition's own, or a part that several share.
type template struct {
	name, text string
	// summary is the file's first line, and schema its declarations of parameters.
	summary, schema string
}

func builtinsPage(p *page) error {
	paths, err := filepath.Glob(builtinFolder + "/shared/*.cue")
	if err != nil {
		return err
	}
	var parts []template
	for _, path := range paths {
		part, err := readTemplate(path)
		if err != nil {
			return err
		}
		if part.schema != "" {
			parts = append(parts, part)
		}
	}
	p.printf("# Built-in parameters\n\nThe schemas of the [built-in definitions](../builtins.md), in CUE. A field with `?` is optional, and `*` marks a default.\n")
	for _, d := range builtin.All() {
		own, err := readTemplate(filepath.Join(builtinFolder, d.Name+".cue"))
		if err != nil {
			return err
		}
		p.printf("\n## %s\n\n%s\n", d.Name, own.summary)
		if len(d.AppliesToWorkloads) > 0 {
			p.printf("It applies to %s.\n", code(strings.Join(d.AppliesToWorkloads, "`, `")))
		}
		var links []string
		for _, part := range parts {
			if strings.Contains(d.Template, part.text) {
				links = append(links, link(part.name, "Shared "+part.name))
			}
		}
		if len(links) > 0 {
			p.printf("It has the shared parameters for %s.\n", strings.Join(links, ", "))
		}
		p.cue(own.schema)
	}
	for _, part := range parts {
		p.printf("\n## Shared %s\n", part.name)
		p.cue(part.schema)
	}
	return nil
}

func (p *page) cue(source string) {
	if source != "" {
		p.printf("\n```cue\n%s```\n", source)
	}
}

func readTemplate(path string) (template, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return template{}, err
	}
	file, err := parser.ParseFile(path, text)
	if err != nil {
		return template{}, err
	}
	t := template{name: strings.TrimSuffix(filepath.Base(path), ".cue"), text: string(text)}
	first, _, _ := strings.Cut(t.text, "\n")
	t.summary = prose(strings.TrimPrefix(first, "// "))
	for _, declaration := range file.Decls {
		field, ok := declaration.(*ast.Field)
		if !ok {
			continue
		}
		// A definition stands below its first use.
		name, _, _ := ast.LabelName(field.Label)
		if name == "parameter" || strings.HasPrefix(name, "#") && strings.Contains(t.schema, name) {
			t.schema += t.text[field.Pos().Offset():field.End().Offset()] + "\n"
		}
	}
	return t, nil
}
