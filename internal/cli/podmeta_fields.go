package cli

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/trimtab-dev/trimtab/pkg/manifest"
)

// fieldReader reads typed fields of a document, and keeps the first fault with
// its line. An absent or null field is the zero value.
type fieldReader struct {
	document manifest.Document
	err      error
}

func (r *fieldReader) fail(path []string, problem string) {
	if r.err == nil {
		r.err = r.document.Errorf(path, "%s %s", strings.Join(path, "."), problem)
	}
}

func (r *fieldReader) value(path ...string) any {
	if len(path) == 0 {
		return r.document.Object
	}
	return r.object(path[:len(path)-1]...)[path[len(path)-1]]
}

func (r *fieldReader) object(path ...string) map[string]any {
	value := r.value(path...)
	object, ok := value.(map[string]any)
	if !ok && value != nil {
		r.fail(path, "must be a map")
	}
	return object
}

func (r *fieldReader) text(path ...string) string {
	value := r.value(path...)
	text, ok := value.(string)
	if !ok && value != nil {
		r.fail(path, "must be a string, or the API server refuses it; put the value in quotes")
	}
	return text
}

func (r *fieldReader) textMap(path ...string) map[string]string {
	texts := map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(r.object(path...))) {
		texts[key] = r.text(subpath(path, key)...)
	}
	return texts
}

// decodeField reads a field into an API type.
func decodeField[T any](r *fieldReader, path ...string) T {
	var typed T
	data, err := json.Marshal(r.value(path...))
	if err == nil {
		err = json.Unmarshal(data, &typed)
	}
	if err != nil {
		r.fail(path, "is malformed: "+err.Error())
	}
	return typed
}

func subpath(path []string, steps ...string) []string { return slices.Concat(path, steps) }
