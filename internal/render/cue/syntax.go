package cue

import (
	"slices"

	"cuelang.org/go/cue/ast"
	"cuelang.org/go/cue/ast/astutil"
	"cuelang.org/go/cue/token"

	"github.com/trimtab-dev/trimtab/internal/render/data"
)

// facts are what a template's text shows.
type facts struct {
	// declares has the top-level fields.
	declares map[string]bool
	// probed has the names of the fields that are compared with _|_, and so may be absent.
	probed map[string]bool
	// selected has the names of the fields that are read from anything.
	selected map[string]bool
	// context has the fields selected from the context, and wholeContext is set if it is used in any other way.
	context      map[string]bool
	wholeContext bool
	// readsParameter is whether anything refers to the properties.
	readsParameter bool
	// undeclared has the properties that are read though no schema has a field of that name. Every index is 0.
	undeclared map[data.Path]bool
}

func study(file *ast.File) facts {
	f := facts{
		declares: map[string]bool{}, probed: map[string]bool{}, selected: map[string]bool{}, context: map[string]bool{},
		undeclared: undeclared(file),
	}
	declared(file.Decls, f.declares)
	// Labels, and the names on either side of a dot, are not uses of a whole value.
	accounted := map[ast.Node]bool{}
	ast.Walk(file, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.Field:
			accounted[node.Label] = true
		case *ast.SelectorExpr:
			accounted[node.Sel], f.selected[lastName(node)] = true, true
			if root, ok := node.X.(*ast.Ident); ok && root.Name == "context" {
				accounted[root] = true
				f.context[lastName(node)] = true
			}
		case *ast.IndexExpr:
			f.selected[lastName(node)] = true
			if root, ok := node.X.(*ast.Ident); ok && root.Name == "context" && lastName(node) != "" {
				accounted[root] = true
				f.context[lastName(node)] = true
			}
		case *ast.BinaryExpr:
			if _, ok := node.Y.(*ast.BottomLit); ok && (node.Op == token.EQL || node.Op == token.NEQ) {
				f.probed[lastName(node.X)] = true
			}
		case *ast.Ident:
			f.wholeContext = f.wholeContext || node.Name == "context" && !accounted[node]
			f.readsParameter = f.readsParameter || node.Name == "parameter" && !accounted[node]
		}
		return true
	}, nil)
	return f
}

func declared(decls []ast.Decl, names map[string]bool) {
	for _, decl := range decls {
		var inner ast.Expr
		switch decl := decl.(type) {
		case *ast.Field:
			name, _, _ := ast.LabelName(decl.Label)
			names[name] = true
		case *ast.Comprehension:
			inner = decl.Value
		case *ast.EmbedDecl:
			inner = decl.Expr
		}
		if inner, ok := inner.(*ast.StructLit); ok {
			declared(inner.Elts, names)
		}
	}
}

// lastName returns the c of c, a.b.c or a.b["c"].
func lastName(expr ast.Expr) string {
	var name string
	switch expr := expr.(type) {
	case *ast.Ident:
		name = expr.Name
	case *ast.SelectorExpr:
		name, _, _ = ast.LabelName(expr.Sel)
	case *ast.IndexExpr:
		if literal, ok := expr.Index.(*ast.BasicLit); ok {
			name, _, _ = ast.LabelName(literal)
		}
	}
	return name
}

// modernize rewrites file in place. It turns the list arithmetic that CUE dropped in v0.11 into calls, and spells out
// each "..." as a pattern, which unlike "..." can be looked up in a struct that is not closed.
func modernize(file *ast.File) *ast.File {
	const alias = "trimtabList"
	lists := newListGuesser(file)
	var spec *ast.ImportSpec
	call := func(name string, args ...ast.Expr) ast.Expr {
		if spec == nil {
			spec = ast.NewImport(ast.NewIdent(alias), "list")
		}
		return ast.NewCall(ast.NewSel(&ast.Ident{Name: alias, Node: spec}, name), args...)
	}
	astutil.Apply(file, nil, func(cursor astutil.Cursor) bool {
		switch node := cursor.Node().(type) {
		case *ast.StructLit:
			if i := slices.IndexFunc(node.Elts, func(d ast.Decl) bool { _, ok := d.(*ast.Ellipsis); return ok }); i >= 0 {
				pattern := &ast.Field{Label: ast.NewList(ast.NewIdent("__string")), Value: ast.NewIdent("_")}
				node.Elts = slices.Insert(node.Elts, i, ast.Decl(pattern))
			}
		case *ast.BinaryExpr:
			switch {
			case node.Op == token.ADD && lists.guess(node) == isList:
				cursor.Replace(call("Concat", ast.NewList(node.X, node.Y)))
			case node.Op == token.MUL && lists.guess(node.X) == isList:
				cursor.Replace(call("Repeat", node.X, node.Y))
			case node.Op == token.MUL && lists.guess(node.Y) == isList:
				cursor.Replace(call("Repeat", node.Y, node.X))
			}
		}
		return true
	})
	if spec != nil {
		file.Decls = slices.Insert(file.Decls, len(file.Preamble()), ast.Decl(&ast.ImportDecl{Specs: []*ast.ImportSpec{spec}}))
	}
	return file
}
