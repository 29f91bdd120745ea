package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"
)

func TestFieldsBecomeRows(t *testing.T) {
	var root schema
	if err := yaml.UnmarshalStrict([]byte(`
required: [mode]
properties:
  mode: {type: string, enum: [a, b], default: a, description: "a|b, <c>\nor * but not `+"`*`"+`."}
  ports:
    type: array
    maxItems: 4
    items: &port {type: object, properties: {name: {type: string}, number: {type: integer, minimum: 1, maximum: 9}}}
  spare: {type: object, additionalProperties: *port, x-kubernetes-validations: [{rule: x, message: needs a port}]}
`), &root); err != nil {
		t.Fatal(err)
	}
	w := fieldWriter{page: &page{}, heading: "Widget"}
	w.below("spec.", root)
	want := "| `spec.mode` | string; required; default `a`; one of `a`, `b` | a\\|b, \\<c> or \\* but not `*`. |\n" +
		"| `spec.ports` | list of object; length ≤ 4 |  |\n" +
		"| `spec.ports[].name` | string |  |\n" +
		"| `spec.ports[].number` | integer; 1 to 9 |  |\n" +
		"| `spec.spare` | map of object | Rule: needs a port. Its fields are those of `spec.ports[]` in [Widget](#widget). |\n"
	if diff := cmp.Diff(want, w.String()); diff != "" {
		t.Errorf("rows (-want +got):\n%s", diff)
	}
}

func TestVerifyNoticesAStalePageAndLeavesIt(t *testing.T) {
	path := filepath.Join(t.TempDir(), "page.md")
	saying := func(text string) func(*page) error { return func(p *page) error { p.printf("%s", text); return nil } }
	if update(path, saying("old"), true) == nil {
		t.Error("a missing page passes")
	}
	if err := update(path, saying("old"), false); err != nil {
		t.Fatal(err)
	}
	if err := update(path, saying("old"), true); err != nil {
		t.Errorf("a fresh page fails: %v", err)
	}
	if update(path, saying("new"), true) == nil {
		t.Error("a stale page passes")
	}
	if got, err := os.ReadFile(path); err != nil || string(got) != notice+"old" {
		t.Errorf("the page holds %q (%v)", got, err)
	}
}

func TestOnlyTheSectionsOfAPackageCommentArePrinted(t *testing.T) {
	folder := t.TempDir()
	generate := func(comment string) (string, error) {
		if err := os.WriteFile(filepath.Join(folder, "doc.go"), []byte(comment+"package p\n"), 0o600); err != nil {
			t.Fatal(err)
		}
		var p page
		err := commentsPage("Title", "Intro.", folder)(&p)
		return p.String(), err
	}
	got, err := generate("// Package p is for developers.\n//\n// # Limits\n//\n//   - a * b, or `*`\n")
	if want := "# Title\n\nIntro.\n\n## Limits\n\n  - a \\* b, or `*`\n"; got != want || err != nil {
		t.Errorf("got %q (%v), want %q", got, err, want)
	}
	if _, err := generate("// Package p has no section.\n"); err == nil {
		t.Error("a comment with no section passes")
	}
}

func TestASchemaLeavesOutWhatParametersDoNotUse(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a.cue")
	schema := "parameter: {\n\t// Why.\n\tport: #Port\n}\n#Port: int\n"
	if err := os.WriteFile(path, []byte("// Makes a thing.\n"+schema+"#Helper: {}\noutput: #Helper\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	if got, err := readTemplate(path); err != nil || got.summary != "Makes a thing." || got.schema != schema {
		t.Errorf("got %+v (%v)", got, err)
	}
}
