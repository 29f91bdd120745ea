package podmeta

// Origin is the kind of place that a value comes from.
type Origin string

// The origins. The first three have a key.
const (
	OriginAnnotation          Origin = "annotation"
	OriginLabel               Origin = "label"
	OriginNamespaceAnnotation Origin = "namespaceAnnotation"
	OriginGenerated           Origin = "generated"
	OriginDefault             Origin = "default"
)

// Source is where a value comes from. The zero Source means nowhere.
type Source struct {
	Origin Origin
	Key    string
	// Owner is true if the key is on a placeholder's owning Pod.
	Owner bool
}

// String gives, for example, "label queue", "owner label queue" or "generated".
func (s Source) String() string {
	text := string(s.Origin)
	if s.Key != "" {
		text += " " + s.Key
	}
	if s.Owner {
		text = "owner " + text
	}
	return text
}

// onPod reports whether the pod itself carries the value.
func (s Source) onPod() bool {
	return !s.Owner && (s.Origin == OriginAnnotation || s.Origin == OriginLabel)
}
