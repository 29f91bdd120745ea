package docs

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"
)

// A part is a piece of a file that a block can show, under any of its names.
type part struct {
	names []string
	text  string
}

// excerpt returns the named parts of a file, or all of it.
func excerpt(repo fs.FS, file string, names []string) (string, error) {
	text, err := fs.ReadFile(repo, file)
	if err != nil {
		return "", err
	}
	if err := checkRun(repo, file); err != nil || len(names) == 0 {
		return strings.TrimSpace(string(text)), err
	}
	split, separator := documents, "\n---\n"
	if path.Ext(file) == ".go" {
		split, separator = declarations, "\n\n"
	}
	parts, err := split(string(text))
	if err != nil {
		return "", fmt.Errorf("%s: %w", file, err)
	}
	var shown []string
	for _, name := range names {
		found := slices.DeleteFunc(slices.Clone(parts), func(p part) bool { return !slices.Contains(p.names, name) })
		if len(found) != 1 {
			return "", fmt.Errorf("%s has %d parts named %s, want 1", file, len(found), name)
		}
		shown = append(shown, found[0].text)
	}
	return strings.Join(shown, separator), nil
}

// checkRun refuses a file that no test is seen to use. The demo's test installs the top of config/.
func checkRun(repo fs.FS, file string) error {
	if strings.HasSuffix(file, "_test.go") || path.Dir(file) == "config" && path.Ext(file) == ".yaml" {
		return nil
	}
	if !strings.HasPrefix(file, "examples/") {
		return fmt.Errorf("%s is not a test, nor in examples/ or config/", file)
	}
	if path.Ext(file) == ".go" {
		if tests, _ := fs.Glob(repo, path.Dir(file)+"/*_test.go"); len(tests) == 0 {
			return fmt.Errorf("the package of %s has no test", file)
		}
		return nil
	}
	for dir := path.Dir(file); dir != "."; dir = path.Dir(dir) {
		users, _ := fs.Glob(repo, dir+"/*.go")
		for _, user := range users {
			if text, err := fs.ReadFile(repo, user); err == nil && strings.Contains(string(text), strings.TrimPrefix(file, dir+"/")) {
				return nil
			}
		}
	}
	return fmt.Errorf("no Go file beside or above %s names it, so no test runs it", file)
}

// declarations leaves out doc comments, since the page says the same in its own words.
func declarations(text string) (parts []part, _ error) {
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, "", text, parser.SkipObjectResolution)
	if err != nil {
		return nil, err
	}
	between := func(n ast.Node) string { return text[files.Position(n.Pos()).Offset:files.Position(n.End()).Offset] }
	for _, decl := range file.Decls {
		p := part{text: between(decl)}
		switch decl := decl.(type) {
		case *ast.FuncDecl:
			p.names = []string{decl.Name.Name}
			if decl.Recv != nil {
				p.names[0] = strings.TrimPrefix(between(decl.Recv.List[0].Type), "*") + "." + decl.Name.Name
			}
		case *ast.GenDecl:
			for _, spec := range decl.Specs {
				switch spec := spec.(type) {
				case *ast.TypeSpec:
					p.names = append(p.names, spec.Name.Name)
				case *ast.ValueSpec:
					p.names = append(p.names, spec.Names[0].Name)
				}
			}
		}
		parts = append(parts, p)
	}
	return parts, nil
}

var documentSeparator = regexp.MustCompile(`(?m)^---$`)

func documents(text string) (parts []part, _ error) {
	for _, document := range documentSeparator.Split(text, -1) {
		var object struct {
			Kind     string
			Metadata struct{ Name string }
		}
		if err := yaml.Unmarshal([]byte(document), &object); err != nil {
			return nil, err
		}
		parts = append(parts, part{[]string{object.Kind, object.Kind + "/" + object.Metadata.Name}, strings.TrimSpace(document)})
	}
	return parts, nil
}
