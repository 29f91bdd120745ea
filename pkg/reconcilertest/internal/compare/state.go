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

// Diff says, object by object, how got differs from s.
func (s State) Diff(got State) string {
	names := slices.Concat(slices.Collect(maps.Keys(s)), slices.Collect(maps.Keys(got)))
	slices.Sort(names)
	var out []string
	for _, name := range slices.Compact(names) {
		switch want, have := s[name], got[name]; {
		case slices.Equal(want, have):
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
