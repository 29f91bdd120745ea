package podmeta

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
)

// ConfigMapName is the ConfigMap, in the system namespace, that holds the policy.
const ConfigMapName = "config-podmeta"

// Mode says whether a policy changes pods.
type Mode string

// The modes.
const (
	// ModeReport resolves and warns, and writes nothing. It is the default.
	ModeReport Mode = "report"
	// ModeEnforce also fills in missing keys.
	ModeEnforce Mode = "enforce"
	// ModeOff skips every pod.
	ModeOff Mode = "off"
)

// Policy is a valid set of rules and the pods that they cover. Make one with
// [Parse] or [Preset]. The zero Policy is off and has no rules.
type Policy struct {
	settings         settings
	rules            []rule
	include, exclude labels.Selector
	systemNamespace  string
	version          string
}

// settings are the ConfigMap's keys in canonical form. Their JSON is what the
// version hashes, so a new field must be omitzero.
type settings struct {
	Mode                     Mode
	Preset                   string
	Rules                    []rule
	DefaultQueue             string
	UniqueIDs                bool
	SchedulerNames           []string
	SetSchedulerName         string
	IncludeNamespaces        []string
	ExcludeNamespaces        []string
	IncludeNamespaceSelector string
	ExcludeNamespaceSelector string
	BackfillLabels           bool
	BackfillRate             float64
	WarnLegacyLabels         bool
}

// Mode returns the policy's mode.
func (p *Policy) Mode() Mode { return cmp.Or(p.settings.Mode, ModeOff) }

// Version identifies the settings in 16 hexadecimal digits. It does not depend
// on comments, layout, _example, defaults that are spelled out, or the system
// namespace.
func (p *Policy) Version() string { return p.version }

// BackfillRate is the most pods a second that a backfill may write.
func (p *Policy) BackfillRate() float64 { return p.settings.BackfillRate }

// NeedsNamespace reports whether plans need [Input.NamespaceMeta].
func (p *Policy) NeedsNamespace() bool {
	return p.include != nil || p.exclude != nil || slices.ContainsFunc(p.rules, func(r rule) bool {
		return slices.ContainsFunc(r.Sources, func(s reading) bool { return s.NamespaceAnnotation != "" })
	})
}

// Keys returns, sorted, the pod annotations and labels that the policy reads or
// fills. A cache may drop all others: see [Input.TrimmedAnnotationBytes].
func (p *Policy) Keys() (annotationKeys, labelKeys []string) {
	sources := append([]Source{mirrorKey}, placeholderKeys...)
	for _, r := range p.rules {
		for _, s := range r.Sources {
			sources = append(sources, s.source())
		}
		for _, k := range r.Fill {
			sources = append(sources, k.source())
		}
	}
	keys := map[Origin][]string{}
	for _, s := range sources {
		keys[s.Origin] = append(keys[s.Origin], s.Key)
	}
	return sortedSet(keys[OriginAnnotation]), sortedSet(keys[OriginLabel])
}

func sortedSet(items []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(items)))
}
