package manifest

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"slices"

	kyaml "k8s.io/apimachinery/pkg/util/yaml"
)

// piece is text that is parsed by itself: a document, or an item of a large List.
type piece struct {
	text []byte
	// line is where the text starts.
	line int
	json bool
}

var (
	jsonStart = regexp.MustCompile(`^\s*[\[{]`)
	bareKey   = regexp.MustCompile(`^[\s\[]{0,64}\{\s*[^"\s]`)
)

// split returns the documents of a stream.
func split(text []byte) ([]piece, *Error) {
	if jsonStart.Match(text) {
		pieces, err := splitJSON(text)
		// YAML's flow style starts like JSON.
		if err == nil || !bareKey.Match(text) && !bytes.Contains(text, []byte("\n---")) && !isYAML(text) {
			return pieces, err
		}
	}
	return splitYAML(text)
}

func isYAML(text []byte) bool {
	_, err := (&converter{}).parse(piece{text: text, line: 1})
	return err == nil
}

// splitYAML uses kubectl's reader.
func splitYAML(text []byte) (pieces []piece, _ *Error) {
	// The reader drops an unterminated last line that exactly fills its buffer.
	stream := kyaml.NewYAMLReader(bufio.NewReaderSize(bytes.NewReader(text), len(text)+1))
	for line := 1; ; {
		document, err := stream.Read()
		if errors.Is(err, io.EOF) {
			return pieces, nil
		} else if err != nil {
			return nil, errorAt(line, "%w", err)
		}
		pieces = append(pieces, piece{text: document, line: line})
		line += bytes.Count(document, newline) + 1 // and the separator
	}
}

func splitJSON(text []byte) (pieces []piece, _ *Error) {
	values := jsonValues{Decoder: json.NewDecoder(bytes.NewReader(text)), within: piece{text: text, line: 1}}
	for {
		p, err := values.next()
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			return nil, errorAt(lineAt(text, int(syntax.Offset)), "invalid JSON: %w", err)
		} else if errors.Is(err, io.EOF) {
			return pieces, nil
		} else if err != nil {
			return nil, errorAt(lineAt(text, len(bytes.TrimSpace(text))), "invalid JSON: the input ends in the middle of a value")
		}
		pieces = append(pieces, p)
	}
}

// jsonValues tells where the values that a decoder reads are.
type jsonValues struct {
	*json.Decoder
	within piece
	// lines is how many end before offset.
	offset, lines int
}

func (v *jsonValues) next() (piece, error) {
	var raw json.RawMessage
	if err := v.Decode(&raw); err != nil {
		return piece{}, err
	}
	end := int(v.InputOffset())
	start := end - len(raw)
	v.lines += bytes.Count(v.within.text[v.offset:start], newline)
	v.offset = start
	return piece{v.within.text[start:end], v.within.line + v.lines, true}, nil
}

var (
	// blockItems matches the start of a List's items as kubectl prints them, and captures the start of each.
	blockItems = regexp.MustCompile(`(?m)^items: *\n( *- )`)
	anchor     = regexp.MustCompile(`[:-] &\w`)
)

// cutItems takes the field items out of a document, so that each item can be parsed alone. A YAML item keeps its dash.
// There are no items if the document is not written in a way that allows it.
func (p piece) cutItems() (rest piece, items []piece) {
	var start, end int
	if p.json {
		start, end, items = p.jsonItems()
	} else if match := blockItems.FindSubmatchIndex(p.text); match != nil && !anchor.Match(p.text) {
		start = match[2]
		end, items = p.blockItems(start, p.text[start:match[3]])
	}
	// The lines stay, for the fields that follow.
	p.text = slices.Concat(p.text[:start], bytes.Repeat(newline, bytes.Count(p.text[start:end], newline)), p.text[end:])
	return p, items
}

func (p piece) blockItems(start int, dash []byte) (end int, items []piece) {
	end, line := start, p.line+lineAt(p.text, start)-1
	for text := range bytes.Lines(p.text[start:]) {
		if bytes.HasPrefix(text, dash) {
			items, start = append(items, piece{line: line}), end
		} else if !bytes.ContainsAny(text[:1], " #-\n") {
			break
		}
		end += len(text)
		line++
		items[len(items)-1].text = p.text[start:end]
	}
	return end, items
}

// jsonItems relies on the text being valid JSON.
func (p piece) jsonItems() (start, end int, items []piece) {
	values := jsonValues{Decoder: json.NewDecoder(bytes.NewReader(p.text)), within: p}
	if open, _ := values.Token(); open != json.Delim('{') {
		return 0, 0, nil
	}
	for values.More() {
		if key, _ := values.Token(); key != "items" {
			_, _ = values.next()
			continue
		}
		if open, _ := values.Token(); open != json.Delim('[') {
			break
		}
		for start = int(values.InputOffset()); values.More(); {
			item, _ := values.next()
			items = append(items, item)
		}
		return start, int(values.InputOffset()), items
	}
	return 0, 0, nil
}

// countValues estimates how many nodes the parser would allocate, since it cannot be stopped at a limit. A map counts
// for more, as it costs more.
func countValues(text []byte) (n int) {
	for i, b := range text {
		spaced := i+1 == len(text) || text[i+1] <= ' '
		switch {
		case b == '{':
			n += 4
		case spaced && (b == ':' || b == '?' || b == '-'):
			n += 2
		case b == ',', b == '[', b == ':':
			n++
		}
	}
	return n
}
