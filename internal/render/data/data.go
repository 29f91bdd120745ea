// Package data moves JSON in and out of CUE.
//
//   - Whole numbers stay exact at any size, however they are written: 1.0 is 1.
//   - Text stays text: nothing is parsed as CUE.
//   - Fields reach CUE in the order of their names, so what a template makes of a map is the same every time.
package data

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"cuelang.org/go/cue"
	"cuelang.org/go/cue/ast"
	"cuelang.org/go/cue/token"
)

// Decode reads one JSON value. A number becomes an int64 if it is one, a json.Number if it is whole and larger, and
// otherwise a float64. The error quotes nothing.
func Decode(text []byte) (any, error) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	var value any
	if decoder.Decode(&value) != nil {
		return nil, errors.New("not valid JSON")
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return nil, errors.New("more than one JSON value")
	}
	return Normal(value), nil
}

// Normal gives the numbers in value the types that [Decode] does, in place.
func Normal(value any) any {
	switch value := value.(type) {
	case map[string]any:
		for name, field := range value {
			value[name] = Normal(field)
		}
	case []any:
		for i, item := range value {
			value[i] = Normal(item)
		}
	case int:
		return int64(value)
	case float64:
		if value == math.Trunc(value) && math.Abs(value) < 1<<63 {
			return int64(value)
		}
	case json.Number:
		whole, fraction, _ := strings.Cut(string(value), ".")
		if strings.Trim(fraction, "0") == "" && !strings.ContainsAny(whole, "eE") {
			if i, err := strconv.ParseInt(whole, 10, 64); err == nil {
				return i
			}
			return json.Number(whole)
		}
		if f, err := value.Float64(); err == nil {
			return Normal(f)
		}
	}
	return value
}

// Any stands for a value that is not known: CUE's _.
type Any struct{}

// Encode returns decoded JSON as a CUE value. A float64 is a float, even if it is whole.
func Encode(ctx *cue.Context, value any) cue.Value { return ctx.BuildExpr(expression(value)) }

func expression(value any) ast.Expr {
	switch value := value.(type) {
	case nil:
		return ast.NewNull()
	case Any:
		return ast.NewIdent("_")
	case bool:
		return ast.NewBool(value)
	case string:
		return ast.NewString(value)
	case float64:
		text := strconv.FormatFloat(value, 'f', -1, 64)
		if !strings.Contains(text, ".") {
			text += ".0"
		}
		return number(text)
	case int, int32, int64, json.Number:
		return number(fmt.Sprint(value))
	case []any:
		out := &ast.ListLit{Elts: make([]ast.Expr, len(value))}
		for i, item := range value {
			out.Elts[i] = expression(item)
		}
		return out
	case map[string]any:
		return structure(value)
	case map[string]string:
		return structure(value)
	}
	return &ast.BottomLit{}
}

func structure[T any](fields map[string]T) ast.Expr {
	out := &ast.StructLit{Elts: make([]ast.Decl, 0, len(fields))}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		out.Elts = append(out.Elts, &ast.Field{Label: ast.NewString(name), Value: expression(fields[name])})
	}
	return out
}

func number(text string) ast.Expr {
	if digits, negative := strings.CutPrefix(text, "-"); negative {
		return &ast.UnaryExpr{Op: token.SUB, X: number(digits)}
	}
	if strings.ContainsAny(text, ".eE") {
		return ast.NewLit(token.FLOAT, text)
	}
	return ast.NewLit(token.INT, text)
}

// Path is a place in JSON, such as spec.ports[0].name. The empty one is the whole.
type Path string

// Field returns the path of a field of p.
func (p Path) Field(name string) Path {
	if name == "" || strings.ContainsFunc(name, func(r rune) bool { return r <= ' ' || strings.ContainsRune(`.[]"`, r) }) {
		return p + Path("["+strconv.Quote(name)+"]")
	}
	return p.Join(Path(name))
}

// Index returns the path of an item of p.
func (p Path) Index(i int) Path { return p + Path("["+strconv.Itoa(i)+"]") }

// Join returns the path of what is at below, within p.
func (p Path) Join(below Path) Path {
	if p == "" || below == "" || below[0] == '[' {
		return p + below
	}
	return p + "." + below
}
