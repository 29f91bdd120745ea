// Package componentkind works out which kind an entry of an app.k8s.io
// Application's componentKinds means.
//
// It answers two questions apart. What the entry means is read generously, but
// never guessed between two kinds. Whether its objects may be adopted follows
// the rule of kubernetes-sigs/application exactly, so that replacing that
// controller never widens what deleting an Application destroys.
package componentkind

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Kind is a kind that entries can mean.
type Kind struct {
	schema.GroupKind
	// Plural is the resource name, such as "deployments". It may be empty.
	Plural     string
	Namespaced bool
}

// Resolution is what an entry means.
type Resolution struct {
	Kind Kind
	// Adoptable is true if the kind is namespaced and the old rule resolved the
	// entry to it. Otherwise the entry is for health only.
	Adoptable bool
}

// The errors of Resolve wrap one of these.
var (
	ErrUnknown   = errors.New("no such kind")
	ErrAmbiguous = errors.New("ambiguous")
)

// Index resolves entries against a fixed set of kinds. It is safe for concurrent use.
type Index struct {
	// byName holds each kind under its name and its plural, in lower case.
	byName map[string][]Kind
}

// NewIndex indexes the kinds. Of repeats, as from several versions, the first counts.
func NewIndex(kinds []Kind) *Index {
	index := &Index{byName: map[string][]Kind{}}
	for _, kind := range kinds {
		for _, name := range []string{strings.ToLower(kind.Kind), kind.Plural} {
			repeat := slices.ContainsFunc(index.byName[name], func(k Kind) bool { return k.GroupKind == kind.GroupKind })
			if name != "" && !repeat {
				index.byName[name] = append(index.byName[name], kind)
			}
		}
	}
	return index
}

// Resolve returns what an entry means, or an error that names it and says why
// it means no one kind. The kind may be in any case, or plural. The group may
// be "core", a bare version, followed by a version, cut short at a dot, or the
// wrong one of Kubernetes' own. A group that could be a custom resource's is
// never swapped for an unrelated one, since its CRD may simply not be installed yet.
func (x *Index) Resolve(group, kind string) (Resolution, error) {
	named := x.byName[strings.ToLower(strings.TrimSpace(kind))]
	meant := Group(group)
	for _, fits := range []func(Kind) bool{
		func(k Kind) bool { return k.Group == meant && k.Kind == kind },
		func(k Kind) bool { return k.Group == meant },
		func(k Kind) bool { return strings.HasPrefix(k.Group, meant+".") },
		func(Kind) bool { return !couldBeCustom(meant) },
		func(k Kind) bool { return k.GroupKind == oldRule(group, kind) },
	} {
		found := slices.DeleteFunc(slices.Clone(named), func(k Kind) bool { return !fits(k) })
		if len(found) == 1 {
			return Resolution{found[0], found[0].Namespaced && found[0].GroupKind == oldRule(group, kind)}, nil
		}
		if len(found) > 1 {
			return Resolution{}, fmt.Errorf("kind %q in group %q: %w: it could be %s", kind, group, ErrAmbiguous, either(found))
		}
	}
	return Resolution{}, fmt.Errorf("kind %q in group %q: %w", kind, group, ErrUnknown)
}

// couldBeCustom reports whether a group could belong to a custom resource. Those always have a dot.
func couldBeCustom(group string) bool {
	_, builtin := builtinKinds[group]
	return strings.Contains(group, ".") && !builtin
}

var (
	version    = regexp.MustCompile(`^v\d+((alpha|beta)\d*)?$`)
	oldVersion = regexp.MustCompile(`^[vV]\d`)
)

// Group returns a group as Kubernetes spells it, as far as that can be told
// without knowing any kind: in lower case, with no version, and empty for core.
func Group(written string) string {
	group, _, _ := strings.Cut(strings.ToLower(strings.TrimSpace(written)), "/")
	if group == "core" || version.MatchString(group) {
		return ""
	}
	return group
}

// oldRule returns the kind that kubernetes-sigs/application looks up for an entry.
func oldRule(group, kind string) schema.GroupKind {
	if oldVersion.MatchString(group) {
		return schema.GroupKind{Kind: kind}
	}
	group, _, _ = strings.Cut(group, "/")
	return schema.GroupKind{Group: group, Kind: kind}
}

func either(kinds []Kind) string {
	names := make([]string, len(kinds))
	for i, kind := range kinds {
		names[i] = kind.String()
	}
	slices.Sort(names)
	return strings.Join(names, " or ")
}
