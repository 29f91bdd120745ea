package children

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"

	kjson "k8s.io/apimachinery/pkg/util/json"
)

// maxDepth ends the writing of a value that contains itself. It leaves room for the 10,000 levels that JSON may have.
const maxDepth = 40_000

// writer writes the fields that an author has set, as JSON with sorted keys. It is encoding/json with two differences:
// it leaves out what is unset, and what it writes means the same as YAML, which is how the server reads an apply.
type writer struct {
	text []byte
	// builtIn is set for Kubernetes' own Go types.
	builtIn bool
	// dropNulls drops them from maps too. Templates leave them behind, and only in a custom resource can one be a value.
	dropNulls bool

	depth int
	err   error
}

// write takes any Go value, as an Unstructured may hold. If it is an object, the members named by skip are left out.
func (w *writer) write(value any, skip ...string) {
	w.descend()
	switch value := value.(type) {
	case nil:
		w.text = append(w.text, "null"...)
	case string:
		w.string(value)
	case object:
		writeMap(w, value, skip, func(item any) { w.write(item) })
	case map[string]string:
		writeMap(w, value, skip, w.string)
	default:
		v := reflect.ValueOf(value)
		w.value(v, layoutOf(v.Type()), skip)
	}
	w.depth--
}

func (w *writer) descend() {
	if w.depth++; w.depth > maxDepth {
		w.fail(errors.New("it nests too deeply, or contains itself"))
	}
}

func (w *writer) fail(err error) {
	if w.err == nil {
		w.err = fmt.Errorf("it cannot be written as JSON: %w", err)
	}
}

func (w *writer) value(v reflect.Value, l *layout, skip []string) {
	w.descend()
	switch kind := v.Kind(); {
	case w.err != nil:
	case l.custom:
		w.foreign(pointerTo(v).Interface(), skip)
	case kind == reflect.String:
		w.string(v.String())
	case kind == reflect.Struct:
		w.fields(v, l, skip)
	case kind == reflect.Bool:
		w.text = strconv.AppendBool(w.text, v.Bool())
	case v.CanInt():
		w.text = strconv.AppendInt(w.text, v.Int(), 10)
	case kind == reflect.Interface:
		w.write(v.Interface())
	case (kind == reflect.Pointer || kind == reflect.Slice || kind == reflect.Map) && v.IsNil():
		w.write(nil)
	case kind == reflect.Pointer:
		w.value(v.Elem(), l.elem(), skip)
	case isBytes(v, l):
		w.text = append(base64.StdEncoding.AppendEncode(append(w.text, '"'), v.Bytes()), '"')
	case kind == reflect.Slice || kind == reflect.Array:
		w.list(v, l.elem())
	case kind == reflect.Map && v.Type().Key().Kind() == reflect.String:
		w.entries(v, l.elem())
	default:
		w.foreign(v.Interface(), skip)
	}
	w.depth--
}

func isBytes(v reflect.Value, l *layout) bool {
	return v.Kind() == reflect.Slice && !l.custom && v.Type().Elem().Kind() == reflect.Uint8 && !l.elem().custom
}

// foreign leaves a value to encoding/json.
func (w *writer) foreign(value any, skip []string) {
	var decoded any
	text, err := json.Marshal(value)
	if err != nil {
		w.fail(err)
	} else if text[0] != '{' && text[0] != '[' && text[0] != '"' {
		w.text = append(w.text, text...)
	} else if err = kjson.Unmarshal(text, &decoded); err != nil {
		w.fail(err)
	} else {
		w.write(decoded, skip...)
	}
}

func (w *writer) list(v reflect.Value, elem *layout) {
	w.text = append(w.text, '[')
	for i := range v.Len() {
		if i > 0 {
			w.text = append(w.text, ',')
		}
		w.value(v.Index(i), elem, nil)
	}
	w.text = append(w.text, ']')
}

func (w *writer) fields(v reflect.Value, l *layout, skip []string) {
	w.text = append(w.text, '{')
	for i := range l.fields {
		f := &l.fields[i]
		field, err := v.FieldByIndexErr(f.index)
		if err != nil || slices.Contains(skip, f.name) || f.unset(field, w.builtIn) {
			continue
		}
		start := w.key(f.name)
		if f.quoted && reflect.Indirect(field).IsValid() {
			w.quote(field)
		} else {
			w.value(field, f.layout(), nil)
		}
		w.dropIfNull(start)
	}
	w.text = append(w.text, '}')
}

func (w *writer) quote(v reflect.Value) {
	text, err := json.Marshal(v.Interface())
	if w.string(string(text)); err != nil {
		w.fail(err)
	}
}

func (w *writer) entries(v reflect.Value, elem *layout) {
	if plain, ok := reflect.TypeAssert[map[string]string](v); ok {
		writeMap(w, plain, nil, w.string)
		return
	}
	items := make(map[string]reflect.Value, v.Len())
	for key, item := range v.Seq2() {
		items[key.String()] = item
	}
	writeMap(w, items, nil, func(item reflect.Value) {
		if isBytes(item, elem) && item.IsNil() {
			w.string("") // A key with no bytes is still a key.
		} else {
			w.value(item, elem, nil)
		}
	})
}

func writeMap[V any](w *writer, items map[string]V, skip []string, write func(V)) {
	if items == nil || w.err != nil {
		w.text = append(w.text, "null"...)
		return
	}
	keys := make([]string, 0, 16)
	for key := range items {
		if !slices.Contains(skip, key) {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	w.text = append(w.text, '{')
	for _, key := range keys {
		start := w.key(key)
		if write(items[key]); w.dropNulls {
			w.dropIfNull(start)
		}
	}
	w.text = append(w.text, '}')
}

// key begins a member of an object, and returns where.
func (w *writer) key(name string) (start int) {
	if start = len(w.text); w.text[start-1] != '{' {
		w.text = append(w.text, ',')
	}
	w.string(name)
	w.text = append(w.text, ':')
	return start
}

func (w *writer) dropIfNull(start int) {
	if bytes.HasSuffix(w.text, []byte(":null")) {
		w.text = w.text[:start]
	}
}

// string also escapes the characters that JSON allows and YAML refuses or takes for a line break.
func (w *writer) string(s string) {
	w.text = append(w.text, '"')
	plain := 0
	for plain < len(s) && s[plain] >= ' ' && s[plain] <= '~' && s[plain] != '"' && s[plain] != '\\' {
		plain++
	}
	w.text = append(w.text, s[:plain]...)
	for _, r := range s[plain:] {
		switch {
		case r == '"' || r == '\\':
			w.text = append(w.text, '\\', byte(r))
		case r == '\n':
			w.text = append(w.text, `\n`...)
		case r < ' ', 0x7f <= r && r <= 0x9f, r == 0x2028, r == 0x2029, r == 0xfeff, r == 0xfffe, r == 0xffff:
			w.text = fmt.Appendf(w.text, `\u%04x`, r)
		default:
			w.text = append(w.text, string(r)...)
		}
	}
	w.text = append(w.text, '"')
}
