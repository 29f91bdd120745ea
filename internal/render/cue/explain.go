package cue

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"cuelang.org/go/cue"
	cueerrors "cuelang.org/go/cue/errors"

	"github.com/trimtab-dev/trimtab/pkg/message"
)

const (
	filename = "template"
	// maxProblems and maxProblemLength keep a message fit for a condition.
	maxProblems      = 8
	maxProblemLength = 400
)

// hidden stands in a message for a value, under any verb.
type hidden struct{}

func (hidden) Format(state fmt.State, _ rune) { _, _ = state.Write([]byte("(value)")) }

// Explain words a CUE error with only those of its operands that are written in source.
func Explain(err error, source string) string {
	return describe(err, func(e cueerrors.Error) string { return redact(e, source) })
}

func redact(e cueerrors.Error, source string) string {
	format, args := e.Msg()
	if format == "" {
		return "cannot be evaluated"
	}
	args = slices.Clone(args)
	for i, arg := range args {
		text := fmt.Sprint(arg)
		if i == 0 && strings.HasPrefix(format, "error in call to") {
			text = path.Base(text) // encoding/yaml.Unmarshal
		}
		if _, isKind := arg.(cue.Kind); !isKind && !strings.Contains(source, text) {
			args[i] = hidden{}
		}
	}
	return fmt.Sprintf(format, args...)
}

// verbatim words an error that arose before the template was given any data.
func verbatim(err error) string {
	return describe(err, func(e cueerrors.Error) string {
		return strings.TrimPrefix(e.Error(), strings.Join(e.Path(), ".")+": ")
	})
}

func describe(err error, word func(cueerrors.Error) string) string {
	var problems []string
	for _, e := range cueerrors.Errors(err) {
		text := strings.TrimSuffix(word(e), ":")
		if names := e.Path(); len(names) > 0 {
			text = strings.Join(names, ".") + ": " + text
		}
		for _, position := range cueerrors.Positions(e) {
			if position.Filename() == filename {
				text += fmt.Sprintf(" (line %d)", position.Line())
				break
			}
		}
		problems = append(problems, text)
	}
	return summarize(slices.Compact(problems))
}

func summarize(problems []string) string {
	shown := make([]string, len(problems))
	for i, text := range problems {
		shown[i] = message.Truncate(text, maxProblemLength)
	}
	return message.Join(shown, "; ", maxProblems)
}

// expected words what a schema accepts. Bounds and choices that came from other properties are left out.
func (t *Template) expected(schema cue.Value) string {
	kind := schema.IncompleteKind()
	switch kind {
	case cue.TopKind, cue.BottomKind:
		return "a value"
	case cue.ListKind:
		if item := schema.LookupPath(cue.MakePath(cue.AnyIndex)); item.Exists() && item.IncompleteKind() != cue.TopKind {
			return "a list of " + kindName(item.IncompleteKind())
		}
	}
	if kind&(cue.StructKind|cue.ListKind) != 0 {
		return kindName(kind)
	}
	var terms []string
	for term := range strings.FieldsSeq(fmt.Sprint(schema.Eval())) {
		term = strings.TrimPrefix(term, "*")
		if !strings.Contains(t.source, strings.TrimLeft(term, "<>=!~")) && !slices.Contains([]string{"&", "int", "uint"}, term) {
			return kindName(kind) + " within the definition's limits"
		}
		terms = append(terms, term)
	}
	if name := kindName(kind); slices.Contains(terms, name) && !slices.Contains(terms, "&") {
		return name // *1 | int
	}
	return strings.Join(terms, " ")
}

func kindName(kind cue.Kind) string {
	return strings.NewReplacer("struct", "object", "(", "", ")", "", "|", " or ").Replace(kind.String())
}

// nearest returns the name that a misspelt one most likely meant, or "".
func nearest(name string, names []string) string {
	best, bestDistance := "", len(name)/4+2
	for _, candidate := range names {
		if len(name) > 2*len(candidate)+2 {
			continue
		}
		if d := distance(strings.ToLower(name), strings.ToLower(candidate)); d < bestDistance && d < len(candidate) {
			best, bestDistance = candidate, d
		}
	}
	return best
}

// distance is Levenshtein's.
func distance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
