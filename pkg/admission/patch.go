package admission

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

// operation is one step of a JSON patch (RFC 6902). Value is a pointer so that a null can be sent.
type operation struct {
	Op    string `json:"op"`
	From  string `json:"from,omitempty"`
	Path  string `json:"path"`
	Value *any   `json:"value,omitempty"`
}

var pointerEscaper = strings.NewReplacer("~", "~0", "/", "~1")

// makePatch returns a JSON patch that does to raw what turned before into after, or nil if that is nothing.
//
// Before is raw after a round trip through the Go type, which drops the fields it does not know and adds zero values.
// So a two-way diff will not do: one from raw would undo the first and send the second, and one from before would
// name parents that raw lacks, and hand one list element's unknown fields to another.
func makePatch(raw, before, after []byte) ([]byte, error) {
	if bytes.Equal(before, after) {
		return nil, nil
	}
	trees, err := decodeChanged([3]string{string(raw), string(before), string(after)}, true)
	if err != nil {
		return nil, fmt.Errorf("making the patch: %w", err)
	}
	var p patcher
	p.object("", trees[0], trees[1], trees[2])
	if len(p.operations) == 0 {
		return nil, nil
	}
	return json.Marshal(p.operations)
}

// decodeChanged decodes, of raw, before and after, only the members in which the last two differ. At the top it does
// the same within the metadata, whose managedFields are often half of an object.
func decodeChanged(texts [3]string, top bool) (trees [3]map[string]any, err error) {
	var members [3]map[string]string
	for i, text := range texts {
		trees[i], members[i] = map[string]any{}, map[string]string{}
		// The texts are known to be valid, and encoding/json would take several times as long to skip through them.
		for name, value := range gjson.Parse(text).ForEach {
			members[i][name.Str] = value.Raw
		}
	}
	names := slices.AppendSeq(slices.Collect(maps.Keys(members[1])), maps.Keys(members[2]))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		parts := [3]string{members[0][name], members[1][name], members[2][name]}
		if parts[1] == parts[2] {
			continue
		}
		if top && name == "metadata" && !slices.ContainsFunc(parts[:], func(part string) bool { return !strings.HasPrefix(part, "{") }) {
			inner, err := decodeChanged(parts, false)
			if err != nil {
				return trees, err
			}
			trees[0][name], trees[1][name], trees[2][name] = inner[0], inner[1], inner[2]
			continue
		}
		for i, part := range parts {
			if part != "" {
				if trees[i][name], err = decodeValue(part); err != nil {
					return trees, err
				}
			}
		}
	}
	return trees, nil
}

func decodeValue(text string) (value any, err error) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	err = decoder.Decode(&value)
	return value, err
}

type patcher struct{ operations []operation }

func (p *patcher) set(op, path string, value any) {
	p.operations = append(p.operations, operation{Op: op, Path: path, Value: &value})
}

func (p *patcher) remove(path string) {
	p.operations = append(p.operations, operation{Op: "remove", Path: path})
}

// value patches a place that exists in raw.
func (p *patcher) value(path string, raw, before, after any) {
	switch after := after.(type) {
	case map[string]any:
		if raw, ok := raw.(map[string]any); ok {
			before, _ := before.(map[string]any)
			p.object(path, raw, before, after)
			return
		}
	case []any:
		raw, isList := raw.([]any)
		if before, _ := before.([]any); isList && len(raw) == len(before) {
			p.list(path, raw, before, after)
			return
		}
	}
	if !reflect.DeepEqual(before, after) {
		p.set("replace", path, changes(before, after))
	}
}

func (p *patcher) object(path string, raw, before, after map[string]any) {
	for _, key := range slices.Sorted(maps.Keys(before)) {
		_, stored := raw[key]
		if _, kept := after[key]; stored && !kept {
			p.remove(path + "/" + pointerEscaper.Replace(key))
		}
	}
	for _, key := range slices.Sorted(maps.Keys(after)) {
		if old, had := before[key]; had && reflect.DeepEqual(old, after[key]) {
			continue
		}
		if child := path + "/" + pointerEscaper.Replace(key); raw[key] == nil {
			p.set("add", child, changes(before[key], after[key]))
		} else {
			p.value(child, raw[key], before[key], after[key])
		}
	}
}

// list removes, moves and adds whole elements, so that each keeps its unknown fields wherever it ends up.
func (p *patcher) list(path string, raw, before, after []any) {
	at := func(i int) string { return path + "/" + strconv.Itoa(i) }
	pairs := pairElements(before, after)
	for i := len(before) - 1; i >= 0; i-- {
		if !pairs.kept[i] {
			p.remove(at(i))
		}
	}
	// The elements still to be placed, which follow the placed ones in their old order.
	var waiting []int
	for i, kept := range pairs.kept {
		if kept {
			waiting = append(waiting, i)
		}
	}
	for j, i := range pairs.origin {
		if i == added {
			p.set("add", at(j), after[j])
			continue
		}
		if offset := slices.Index(waiting, i); offset == 0 {
			waiting = waiting[1:]
		} else {
			p.operations = append(p.operations, operation{Op: "move", From: at(j + offset), Path: at(j)})
			waiting = slices.Delete(waiting, offset, offset+1)
		}
		p.value(at(j), raw[i], before[i], after[j])
	}
}

// changes is after, less what the round trip had already put in before.
func changes(before, after any) any {
	old, wasObject := before.(map[string]any)
	object, isObject := after.(map[string]any)
	if !wasObject || !isObject {
		return after
	}
	changed := map[string]any{}
	for key, value := range object {
		if was, had := old[key]; !had || !reflect.DeepEqual(was, value) {
			changed[key] = changes(was, value)
		}
	}
	return changed
}
