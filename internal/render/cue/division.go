package cue

import (
	"regexp"

	"cuelang.org/go/cue/ast"
	"cuelang.org/go/cue/ast/astutil"
	cueerrors "cuelang.org/go/cue/errors"
	"cuelang.org/go/cue/parser"
)

var division = regexp.MustCompile(`^(div|mod|quo|rem)\b`)

// maxDivisions bounds the parses of one template.
const maxDivisions = 64

// parseWithDivision also accepts "a div b" and its kin, which CUE now has only as functions. Where the parser stops at
// one, it is read as *, which has the same precedence and keeps every position, and then turned into a call.
func parseWithDivision(source []byte) (*ast.File, error) {
	operators := map[int]string{}
	file, err := parser.ParseFile(filename, source, parser.ParseComments)
	for err != nil {
		offset := min(cueerrors.Errors(err)[0].Position().Offset(), len(source))
		operator := division.Find(source[offset:])
		if operator == nil || len(operators) == maxDivisions {
			return nil, err
		}
		operators[offset] = string(operator)
		copy(operator, "*  ")
		file, err = parser.ParseFile(filename, source, parser.ParseComments)
	}
	if len(operators) > 0 {
		astutil.Apply(file, nil, func(cursor astutil.Cursor) bool {
			if node, ok := cursor.Node().(*ast.BinaryExpr); ok && operators[node.OpPos.Offset()] != "" {
				cursor.Replace(ast.NewCall(ast.NewIdent("__"+operators[node.OpPos.Offset()]), node.X, node.Y))
			}
			return true
		})
	}
	return file, nil
}
