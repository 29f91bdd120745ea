package expect

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/cluster"
)

// checkKind refuses a misspelt kind or version of a known group, whose absence would prove nothing.
func (m Matcher) checkKind(d document) error {
	kind := d.GroupVersionKind()
	if _, served := m.Clusters.Get(d.Cluster).Mapping(kind); served || !m.Kinds.Misspelt(kind.GroupKind()) {
		return nil
	}
	return fmt.Errorf("%w %s in %s, so its absence proves nothing", cluster.ErrNotServed, kind.Kind, kind.GroupVersion())
}

// checkFields refuses a nameless object that nothing could match. Only the server in memory can tell.
func (m Matcher) checkFields(d document) error {
	server := m.Clusters.Get(d.Cluster).Server
	if d.GetName() != "" || server == nil {
		return nil
	}
	given := &object{Object: maps.Clone(d.Given)}
	given.SetGroupVersionKind(d.GroupVersionKind())
	if err := server.CheckFields(given); err != nil {
		return fmt.Errorf("no %s can be as given, so its absence proves nothing: %w", d.GetKind(), err)
	}
	return nil
}

// Reachable reports whether anything leads to a cluster: a request, or one of the row's or the home cluster's objects.
func (m Matcher) Reachable(name string, docs []document) bool {
	server := "https://" + name + cluster.RemoteSuffix
	return m.Clusters.Reached(name) ||
		slices.ContainsFunc(docs, func(d document) bool { return d.Cluster == name || mentions(d.Object.Object, server) }) ||
		slices.ContainsFunc(m.Clusters.Home().Snapshot(), func(obj *object) bool { return mentions(obj.Object, server) })
}

// mentions reports whether any string in decoded JSON holds text, plainly or in base64 as a Secret does.
func mentions(value any, text string) bool {
	var items []any
	switch value := value.(type) {
	case string:
		decoded, _ := base64.StdEncoding.DecodeString(value)
		return strings.Contains(value, text) || bytes.Contains(decoded, []byte(text))
	case map[string]any:
		items = slices.Collect(maps.Values(value))
	case []any:
		items = value
	}
	return slices.ContainsFunc(items, func(item any) bool { return mentions(item, text) })
}
