package scaffold

import (
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
)

// unresolved matches the faults that come of leaving imports unresolved.
var unresolved = regexp.MustCompile(`^(could not import|missing type in composite literal)`)

// findClash type-checks each package by itself, and so finds a name that collides with, or hides, one that the
// templates use. Imports stay unresolved, which needs no toolchain and makes go/types pass whatever uses them.
func findClash(rendered files) error {
	positions := token.NewFileSet()
	packages := map[string][]*ast.File{}
	for _, name := range slices.Sorted(maps.Keys(rendered)) {
		if path.Ext(name) != ".go" {
			continue
		}
		file, err := parser.ParseFile(positions, name, rendered[name], parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		packages[path.Dir(name)] = append(packages[path.Dir(name)], file)
	}
	for _, dir := range slices.Sorted(maps.Keys(packages)) {
		var clash error
		config := types.Config{Error: func(err error) {
			var fault types.Error
			if clash == nil && errors.As(err, &fault) && !unresolved.MatchString(fault.Msg) {
				message, _, _ := strings.Cut(fault.Msg, "\n")
				clash = fmt.Errorf("%s: %s", positions.Position(fault.Pos).Filename, message)
			}
		}}
		_, _ = config.Check(dir, positions, packages[dir], nil) // Error has seen every fault.
		if clash != nil {
			return clash
		}
	}
	return nil
}

// declarations lists the names that a Go file declares in its package.
func declarations(name string, source []byte) ([]string, error) {
	file, err := parser.ParseFile(token.NewFileSet(), name, source, parser.SkipObjectResolution)
	if err != nil {
		return nil, err
	}
	var names []string
	ast.Inspect(file, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.FuncDecl:
			if node.Recv == nil && node.Name.Name != "init" {
				names = append(names, node.Name.Name)
			}
		case *ast.TypeSpec:
			names = append(names, node.Name.Name)
		case *ast.ValueSpec:
			for _, ident := range node.Names {
				names = append(names, ident.Name)
			}
		default:
			return true
		}
		return false
	})
	return names, nil
}

// renderWhole renders a repository of one kind. It fails if the names do not make sound Go.
func (p project) renderWhole() (files, error) {
	rendered, err := p.render(repositoryTemplates, apiTemplates, kindTemplates, generatedTemplates)
	if err != nil {
		return nil, err
	}
	return rendered, findClash(rendered)
}

// choosePackage settles on the first of the names for the group's package that works, and renders with it.
func (p *project) choosePackage(candidates []string) (files, error) {
	err := errors.New("no name is left for its package")
	for _, p.Package = range candidates {
		var rendered files
		if rendered, err = p.renderWhole(); err == nil {
			return rendered, nil
		}
	}
	return nil, fmt.Errorf("--kind %q of %s clashes with the code that is generated for it (%w): choose another name", p.Kind, p.Group, err)
}
