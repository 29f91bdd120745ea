package compare

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kjson "k8s.io/apimachinery/pkg/util/json"
)

// Mask hides what may differ between two correct runs: generated names, UIDs, versions, times and allocated addresses.
type Mask struct {
	// UIDs says in words whose each UID is. Any other is left as it is.
	UIDs map[string]string
	// Generated maps each generated name to what stands for it.
	Generated map[string]string
}

var (
	uidPattern  = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)
	timePattern = regexp.MustCompile(`\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d+)?(Z| ?[+-]\d\d:?\d\d)`)
	separators  = strings.NewReplacer("-", "", "_", "")
)

// Apply returns a masked copy of an object.
func (m Mask) Apply(obj *unstructured.Unstructured) map[string]any {
	top := maps.Clone(obj.Object)
	if metadata, ok := top["metadata"].(map[string]any); ok {
		metadata = maps.Clone(metadata)
		for _, name := range []string{"uid", "resourceVersion", "generation", "creationTimestamp", "managedFields"} {
			delete(metadata, name)
		}
		top["metadata"] = metadata
	}
	w := walk{m, obj.GetGeneration(), obj.GetKind() == "Service"}
	return w.value("", top).(map[string]any)
}

// Fields returns a masked copy of decoded JSON that is no Kubernetes object.
func (m Mask) Fields(fields map[string]any) map[string]any {
	return walk{Mask: m}.value("", fields).(map[string]any)
}

type walk struct {
	Mask
	generation int64
	service    bool
}

func (w walk) value(field string, value any) any {
	switch value := value.(type) {
	case map[string]any:
		masked := make(map[string]any, len(value))
		for _, name := range slices.Sorted(maps.Keys(value)) {
			key := w.text(name)
			for masked[key] != nil {
				key += "*"
			}
			masked[key] = w.value(name, value[name])
		}
		return masked
	case []any:
		masked := make([]any, len(value))
		for i, item := range value {
			masked[i] = w.value(field, item)
		}
		if field == "conditions" || field == "finalizers" || field == "ownerReferences" {
			slices.SortFunc(masked, func(a, b any) int { return cmp.Compare(sortKey(a), sortKey(b)) })
		}
		return masked
	case string:
		switch {
		case len(field) >= len("resourceVersion") && strings.HasSuffix(strings.ToLower(separators.Replace(field)), "resourceversion"):
			return "<version>"
		case w.service && strings.HasPrefix(field, "clusterIP") && value != "None":
			return "<address>"
		}
		return w.text(value)
	case int64:
		switch {
		case field == "observedGeneration" && value == w.generation:
			return "<current>"
		case field == "observedGeneration":
			return "<not current>"
		case w.service && (field == "nodePort" || field == "healthCheckNodePort"):
			return "<port>"
		}
	}
	return value
}

func sortKey(item any) string {
	if fields, ok := item.(map[string]any); ok {
		return fmt.Sprint(fields["type"], fields["uid"])
	}
	return fmt.Sprint(item)
}

func (m Mask) text(s string) string {
	if strings.Count(s, "-") >= 2 {
		s = timePattern.ReplaceAllLiteralString(s, "<time>")
		s = uidPattern.ReplaceAllStringFunc(s, func(uid string) string { return cmp.Or(m.UIDs[uid], uid) })
	}
	// One generated name can be the prefix of another, so the longest goes first.
	for {
		longest := ""
		for name := range m.Generated {
			if (len(name) > len(longest) || len(name) == len(longest) && name < longest) && strings.Contains(s, name) {
				longest = name
			}
		}
		if longest == "" {
			return s
		}
		s = strings.ReplaceAll(s, longest, m.Generated[longest])
	}
}

// State is masked objects as JSON, by what they are called. Generated names give one name several.
type State map[string][]string

// Outside starts the name of the state of a system outside Kubernetes.
const Outside = "outside system"

// Add puts a masked object into the state.
func (s State) Add(name string, masked map[string]any) {
	text, _ := json.Marshal(masked) // Decoded JSON always encodes.
	s[name] = append(s[name], string(text))
	slices.Sort(s[name])
}

// Equal reports whether two states are the same.
func (s State) Equal(other State) bool { return maps.EqualFunc(s, other, slices.Equal) }

// String is a YAML stream with a comment that names each object.
func (s State) String() string {
	var out strings.Builder
	for _, name := range slices.Sorted(maps.Keys(s)) {
		for _, text := range s[name] {
			fmt.Fprintf(&out, "--- # %s\n%s", name, YAML(json.RawMessage(text)))
		}
	}
	return out.String()
}

// Differing names what got has differently from s.
func (s State) Differing(got State) []string {
	names := slices.Concat(slices.Collect(maps.Keys(s)), slices.Collect(maps.Keys(got)))
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return slices.Equal(s[name], got[name]) })
}

// Extra names the objects of which got has more than s, and the outside systems in which it has more entries.
func (s State) Extra(got State) []string {
	return slices.DeleteFunc(s.Differing(got), func(name string) bool {
		if strings.HasPrefix(name, Outside) && len(s[name]) == 1 && len(got[name]) == 1 {
			return !hasMore(decode(got[name][0]), decode(s[name][0]))
		}
		return len(got[name]) <= len(s[name])
	})
}

func hasMore(got, want any) bool {
	switch got := got.(type) {
	case []any:
		items, _ := want.([]any)
		return len(got) > len(items)
	case map[string]any:
		fields, _ := want.(map[string]any)
		for name, value := range fields {
			if hasMore(got[name], value) {
				return true
			}
		}
		return len(got) > len(fields)
	}
	return false
}

// Only returns the part of the state that has the given names.
func (s State) Only(names []string) State {
	part := maps.Clone(s)
	maps.DeleteFunc(part, func(name string, _ []string) bool { return !slices.Contains(names, name) })
	return part
}

// Specs returns the state with nothing of each object but its spec.
func (s State) Specs() State {
	specs := State{}
	for name, texts := range s {
		for _, text := range texts {
			specs.Add(name, map[string]any{"spec": decode(text)["spec"]})
		}
	}
	return specs
}

func decode(text string) (fields map[string]any) {
	_ = kjson.Unmarshal([]byte(text), &fields) // Add encoded it.
	return fields
}

// Diff says, object by object, how got differs from s.
func (s State) Diff(got State) string {
	var out []string
	for _, name := range s.Differing(got) {
		switch want, have := s[name], got[name]; {
		case len(have) == 0:
			out = append(out, "- "+name+" is missing")
		case len(want) == 0:
			out = append(out, "+ "+name+" is extra")
		case len(want) != len(have):
			out = append(out, fmt.Sprintf("- %d of %s\n+ %d of %[2]s", len(want), name, len(have)))
		default:
			out = append(out, name+":\n"+Text(State{name: want}.String(), State{name: have}.String()))
		}
	}
	return strings.Join(out, "\n")
}
