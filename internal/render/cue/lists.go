package cue

import (
	"slices"

	"cuelang.org/go/cue/ast"
	"cuelang.org/go/cue/token"
)

// evidence is what the text of an expression says about its type. Both bits together say as little as neither.
type evidence int

const (
	isList evidence = 1 << iota
	isScalar
)

// listGuesser tells the + of lists from that of strings and numbers, before any value is known.
type listGuesser struct {
	// values has what each name is declared as, anywhere in the file.
	values map[string][]ast.Expr
	known  map[ast.Expr]evidence
}

func newListGuesser(file *ast.File) *listGuesser {
	g := &listGuesser{values: map[string][]ast.Expr{}, known: map[ast.Expr]evidence{}}
	ast.Walk(file, nil, func(node ast.Node) {
		switch node := node.(type) {
		case *ast.Field:
			if name, _, _ := ast.LabelName(node.Label); name != "" {
				g.values[name] = append(g.values[name], node.Value)
			}
		case *ast.LetClause:
			g.values[node.Ident.Name] = append(g.values[node.Ident.Name], node.Expr)
		}
	})
	return g
}

var listFunctions = []string{
	"Concat", "Drop", "Fields", "FlattenN", "Range", "Repeat", "Reverse", "Slice", "Sort", "SortStrings", "Split", "SplitN", "Take",
}

func (g *listGuesser) guess(expr ast.Expr) evidence {
	if e, ok := g.known[expr]; ok {
		return e
	}
	g.known[expr] = 0 // ends a cycle
	e := g.inspect(expr)
	g.known[expr] = e
	return e
}

func (g *listGuesser) inspect(expr ast.Expr) evidence {
	switch expr := expr.(type) {
	case *ast.ListLit, *ast.SliceExpr:
		return isList
	case *ast.Interpolation:
		return isScalar
	case *ast.BasicLit:
		if expr.Kind == token.NULL {
			return 0
		}
		return isScalar
	case *ast.ParenExpr:
		return g.guess(expr.X)
	case *ast.UnaryExpr:
		return g.guess(expr.X)
	case *ast.BinaryExpr:
		x, y := g.guess(expr.X), g.guess(expr.Y)
		_, literalX := expr.X.(*ast.ListLit)
		_, literalY := expr.Y.(*ast.ListLit)
		switch {
		case expr.Op == token.OR:
			return x | y
		case literalX || literalY, expr.Op == token.MUL && (x == isList || y == isList):
			return isList
		case x&y != 0: // both sides are of one type
			return x & y
		}
		return x | y
	case *ast.CallExpr:
		if function, ok := expr.Fun.(*ast.SelectorExpr); ok {
			if name := lastName(function); slices.Contains(listFunctions, name) && (name != "Repeat" || lastName(function.X) != "strings") {
				return isList
			}
			if from := lastName(function.X); from != "strings" && from != "strconv" {
				return 0
			}
		}
		return isScalar
	case *ast.Ident:
		if expr.Node == nil && slices.Contains([]string{"string", "bytes", "int", "float", "number"}, expr.Name) {
			return isScalar
		}
		if _, isVariable := expr.Scope.(*ast.ForClause); isVariable {
			return 0
		}
	}
	var e evidence
	for _, value := range g.values[lastName(expr)] {
		e |= g.guess(value)
	}
	return e
}
