package manifest

import (
	"encoding/json"
	"errors"
	"io"
	"math"
	"strings"
)

// jsonParser exists because YAML parsers refuse some JSON: streams of values,
// surrogate pairs and long keys.
type jsonParser struct {
	text    string
	decoder *json.Decoder
	offset  int
	line    int
}

func parseJSON(text string) ([]located, *Error) {
	p := &jsonParser{text: text, decoder: json.NewDecoder(strings.NewReader(text)), line: 1}
	p.decoder.UseNumber()
	var values []located
	for strings.TrimLeft(text[p.offset:], " \t\n") != "" {
		v, err := p.value(0)
		if err != nil {
			return nil, err
		}
		values = append(values, v)
	}
	return values, nil
}

// next returns a token and moves line to it.
func (p *jsonParser) next() (json.Token, *Error) {
	token, err := p.decoder.Token()
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, errorAt(1+strings.Count(strings.TrimSpace(p.text), "\n"), "invalid JSON: the input ends in the middle of a value")
	}
	end := int(p.decoder.InputOffset())
	p.line += strings.Count(p.text[p.offset:end], "\n")
	p.offset = end
	if err != nil {
		return nil, errorAt(p.line, "invalid JSON: %w", err)
	}
	return token, nil
}

func (p *jsonParser) value(depth int) (located, *Error) {
	token, err := p.next()
	if err != nil {
		return located{}, err
	}
	at := &position{line: p.line}
	switch t := token.(type) {
	case json.Delim:
		if depth >= MaxDepth {
			return located{}, tooDeep(p.line)
		}
		if t == '{' {
			return p.object(at, depth+1)
		}
		return p.array(at, depth+1)
	case json.Number:
		if i, err := t.Int64(); err == nil {
			return located{i, at}, nil
		}
		f, err := t.Float64()
		if err != nil {
			return located{}, errorAt(p.line, "the number %.40s is out of range", t)
		}
		return located{number(f), at}, nil
	}
	return located{token, at}, nil
}

func (p *jsonParser) object(at *position, depth int) (located, *Error) {
	object := map[string]any{}
	at.fields = map[string]*position{}
	for p.decoder.More() {
		token, err := p.next()
		if err != nil {
			return located{}, err
		}
		key, _ := token.(string) // the decoder refuses any other key
		line := p.line
		v, err := p.value(depth)
		if err != nil {
			return located{}, err
		}
		if previous := at.fields[key]; previous != nil {
			at.duplicates = append(at.duplicates, Duplicate{Key: key, Line: line, Previous: previous.line})
		}
		object[key] = v.value
		at.addField(key, line, v.at)
	}
	_, err := p.next()
	return located{object, at}, err
}

func (p *jsonParser) array(at *position, depth int) (located, *Error) {
	array := []any{}
	for p.decoder.More() {
		v, err := p.value(depth)
		if err != nil {
			return located{}, err
		}
		array = append(array, v.value)
		at.addItem(v.at)
	}
	_, err := p.next()
	return located{array, at}, err
}

// number makes 2.0 an integer, as it is once kubectl has sent it.
func number(f float64) any {
	if f == math.Trunc(f) && math.Abs(f) < 1<<63 {
		return int64(f)
	}
	return f
}
