package cue

import (
	"regexp"
	"strings"

	"cuelang.org/go/cue/ast"

	"github.com/trimtab-dev/trimtab/internal/render/data"
)

// undeclared finds the properties that a template reads and forgot to declare. KubeVela lets those through.
func undeclared(file *ast.File) map[data.Path]bool {
	inSchema := map[string]bool{}
	ast.Walk(file, func(node ast.Node) bool {
		if name := fieldName(node); name != "parameter" && !strings.HasPrefix(name, "#") {
			return true
		}
		ast.Walk(node, nil, func(inner ast.Node) { inSchema[fieldName(inner)] = true })
		return false
	}, nil)
	paths := map[data.Path]bool{}
	ast.Walk(file, nil, func(node ast.Node) {
		if expr, ok := node.(ast.Expr); ok && !inSchema[lastName(expr)] {
			if path, ok := propertyPath(expr); ok {
				paths[path] = true
			}
		}
	})
	return paths
}

func fieldName(node ast.Node) (name string) {
	if field, ok := node.(*ast.Field); ok {
		name, _, _ = ast.LabelName(field.Label)
	}
	return name
}

// propertyPath returns the a[0].b of v.b, within "for v in parameter.a".
func propertyPath(expr ast.Expr) (data.Path, bool) {
	var parent ast.Expr
	switch expr := expr.(type) {
	case *ast.Ident:
		if clause, ok := expr.Scope.(*ast.ForClause); ok {
			path, ok := propertyPath(clause.Source)
			return path.Index(0), ok
		}
		return "", expr.Name == "parameter"
	case *ast.SelectorExpr:
		parent = expr.X
	case *ast.IndexExpr:
		parent = expr.X
	default:
		return "", false
	}
	path, ok := propertyPath(parent)
	return path.Field(lastName(expr)), ok
}

var indexes = regexp.MustCompile(`\[\d+\]`)

func (f facts) readsUndeclared(path data.Path) bool {
	return f.undeclared[data.Path(indexes.ReplaceAllString(string(path), "[0]"))]
}
