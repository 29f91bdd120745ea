package scaffold

import (
	"bytes"
	"cmp"
	"fmt"
	"go/ast"
	"go/format"
	"go/parser"
	"go/token"
	"path"
	"slices"
	"strconv"
	"strings"
)

// register returns the main file with one of the definitions in the kind's package passed to the call of Main. It only
// inserts, and formats the result only if the file was formatted. A new import keeps clear of the names that the package
// declares.
func register(source []byte, p project, definition string, declared map[string]string) ([]byte, error) {
	positions := token.NewFileSet()
	file, err := parser.ParseFile(positions, mainFile, source, parser.ParseComments|parser.SkipObjectResolution)
	if err != nil {
		return nil, err
	}
	used := map[string]bool{}
	var calls []*ast.CallExpr
	var lastImport *ast.ImportSpec
	var imports *ast.GenDecl
	var importedAs string
	own := p.Module + "/pkg/reconciler/" + p.Singular()
	ast.Inspect(file, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.Ident:
			used[node.Name] = true
		case *ast.GenDecl:
			if node.Tok == token.IMPORT && len(node.Specs) > 0 {
				imports, lastImport = node, node.Specs[len(node.Specs)-1].(*ast.ImportSpec)
			}
		case *ast.ImportSpec:
			imported, _ := strconv.Unquote(node.Path.Value)
			used[path.Base(imported)] = true
			if imported == own {
				importedAs = cmp.Or(node.Name, ast.NewIdent(p.Singular())).Name
			}
		case *ast.CallExpr:
			if callee, ok := node.Fun.(*ast.SelectorExpr); ok && callee.Sel.Name == "Main" && len(node.Args) > 0 {
				calls = append(calls, node)
			}
		}
		return true
	})
	if len(calls) != 1 || calls[0].Ellipsis.IsValid() || imports == nil {
		return nil, fmt.Errorf("%s must list the controllers in one call of sharedmain.Main, for the new one to join them", mainFile)
	}

	name, spec := p.Singular(), strconv.Quote(own)
	for used[name] || declared[name] != "" {
		name += "controller"
	}
	if name != p.Singular() {
		spec = name + " " + spec
	}
	offset := func(pos token.Pos) int { return positions.PositionFor(pos, false).Offset }
	newline := "\n"
	if bytes.Contains(source, []byte("\r\n")) {
		newline = "\r\n"
	}
	// insert adds an item to a list in parentheses: on its own line if the closing one has its own.
	insert := func(text []byte, last ast.Node, closing token.Pos, ownLine, sameLine string) []byte {
		at, addition := offset(last.End()), sameLine
		if start := bytes.LastIndexByte(source[:offset(closing)], '\n') + 1; closing.IsValid() && len(bytes.TrimSpace(source[start:offset(closing)])) == 0 {
			at, addition = start, string(source[start:offset(closing)])+"\t"+ownLine+"\n"
		}
		return slices.Concat(text[:at], []byte(strings.ReplaceAll(addition, "\n", newline)), text[at:])
	}
	// The later insertion comes first, so that the offsets hold.
	call, entry := calls[0], cmp.Or(importedAs, name)+"."+definition
	edited := insert(source, call.Args[len(call.Args)-1], call.Rparen, entry+",", ", "+entry)
	switch {
	case importedAs != "":
	case imports.Rparen.IsValid():
		edited = insert(edited, lastImport, imports.Rparen, spec, "; "+spec)
	default:
		edited = insert(edited, lastImport, token.NoPos, "", "\nimport "+spec)
	}

	formatted, err := format.Source(edited)
	if err != nil {
		return nil, fmt.Errorf("%s cannot take the new controller: %w", mainFile, err)
	}
	if before, _ := format.Source(source); bytes.Equal(before, source) {
		return formatted, nil
	}
	return edited, nil
}
