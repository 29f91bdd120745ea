package conversion

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

const stashPrefix = "conversion.trimtab.dev/"

// Stash keeps a value that to's version has no field for, as JSON in its annotation conversion.trimtab.dev/NAME. A zero
// value needs no annotation. The API server limits all of an object's annotations to 256 KiB.
func Stash[V any](to Object, name string, value V) error {
	key, meta := stashPrefix+name, metadataOf(to)
	if problems := validation.IsQualifiedName(key); len(problems) > 0 {
		return fmt.Errorf("cannot stash a value as %q: %s", name, strings.Join(problems, "; "))
	}
	if reflect.ValueOf(&value).Elem().IsZero() {
		delete(meta.Annotations, key)
		return nil
	}
	data, err := json.Marshal(&value)
	if err != nil {
		return fmt.Errorf("stashing %s: %w", name, err)
	}
	if meta.Annotations == nil {
		meta.Annotations = map[string]string{}
	}
	meta.Annotations[key] = string(data)
	return nil
}

// Unstash moves what [Stash] kept from to's annotations into a field, and reports whether there was a value. One that
// does not decode counts as none: anyone who can edit the object can write it, and an error would fail everyone's lists.
func Unstash[V any](to Object, name string, field *V) bool {
	key, meta := stashPrefix+name, metadataOf(to)
	var value V
	if json.Unmarshal([]byte(meta.Annotations[key]), &value) != nil {
		return false
	}
	*field = value
	delete(meta.Annotations, key)
	return true
}
