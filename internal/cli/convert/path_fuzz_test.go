package convert

import (
	"maps"
	"strconv"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/trimtab-dev/trimtab/pkg/manifest"
)

// FuzzFieldPath checks that a path means the same in brackets, and that it sets the one place that it names.
func FuzzFieldPath(f *testing.F) {
	const workload = `{"metadata": {"labels": {"a.b/c": "x"}}, "spec": {"containers": [{"image": "web", "args": ["a", null]}], "0": 1}}`
	for _, path := range []string{
		"spec.containers[0].image", ".spec.containers.0.args[1]", "metadata.labels[a.b/c]", `metadata.labels['a.b/c']`, `metadata["new"].key`,
		"spec.containers[1].image", "spec.containers[-1]", "spec.0", "spec.new[0]", "spec..image", "spec.containers[0", "spec.containers[]", "",
	} {
		f.Add(workload, path, true)
		f.Add(workload, path, false)
	}
	f.Fuzz(func(t *testing.T, text, path string, create bool) {
		steps := splitPath(path)
		var object map[string]any
		if json.Unmarshal([]byte(text), &object) != nil || object == nil || len(steps) == 0 || len(steps) >= manifest.MaxDepth {
			return
		}
		if !strings.ContainsAny(strings.Join(steps, ""), `'"`) {
			check(t, "the steps of the same path in brackets", steps, splitPath(`["`+strings.Join(steps, `"]["`)+`"]`))
		}

		before, s := runtime.DeepCopyJSON(object), &site{}
		planted, ok := s.plant(object, steps, create)
		check(t, "the workload that was given", before, object)
		if !ok {
			if follow(object, steps) != nil {
				t.Fatalf("%q names a value, and cannot be set", steps)
			}
			return
		}
		if follow(planted, steps) != any(s) {
			t.Fatalf("%q does not lead to the parameter", steps)
		}
		check(t, "the fallback", follow(before, steps), s.fallback)
		if _, again := new(site).plant(planted, steps, create); again {
			t.Fatalf("two parameters set %q", steps)
		}
		if !create && follow(before, steps[:len(steps)-1]) == nil {
			t.Fatalf("the parent of %q was created", steps)
		}
		// Along the path, whatever is beside it stays.
		for i, step := range steps {
			old, now := fieldsOf(follow(before, steps[:i])), fieldsOf(follow(planted, steps[:i]))
			step = keyIn(follow(before, steps[:i]), step)
			delete(old, step)
			delete(now, step)
			check(t, "the fields beside "+step, old, now)
		}
	})
}

func follow(value any, steps []string) any {
	for _, step := range steps {
		value = fieldsOf(value)[keyIn(value, step)]
	}
	return value
}

// fieldsOf copies a map, or a list by its indexes.
func fieldsOf(value any) map[string]any {
	fields := map[string]any{}
	switch value := value.(type) {
	case map[string]any:
		maps.Copy(fields, value)
	case []any:
		for i, item := range value {
			fields[strconv.Itoa(i)] = item
		}
	}
	return fields
}

// keyIn is the key in fieldsOf that a step names. An index may be written 01 or +1.
func keyIn(value any, step string) string {
	_, isList := value.([]any)
	if n, err := strconv.Atoi(step); isList && err == nil {
		return strconv.Itoa(n)
	}
	return step
}
